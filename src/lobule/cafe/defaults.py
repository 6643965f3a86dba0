"""Default settings, apart so that the command line can show them without loading the models."""

ACTIVE_FEATURES = 28  # as in the paper
SEEDS = 25  # the paper has 1000
REPEATS = 5  # of the 10-fold cross-validation; the paper has 1000
TREES = 200  # for each seed; the paper has 10,000
