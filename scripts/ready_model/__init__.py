"""Building and validating the model that ships with Lobule."""
