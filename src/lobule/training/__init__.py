"""From a labelled cohort to a model folder."""
