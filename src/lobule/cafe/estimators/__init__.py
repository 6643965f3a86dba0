"""The paper's six models, its active features and its combination, for scikit-learn."""

from lobule.cafe.estimators.active import ActiveFeatures
from lobule.cafe.estimators.combined import Cafe
from lobule.cafe.estimators.conditional import ConditionalForest
from lobule.cafe.estimators.convolutional import ConvolutionalNetwork
from lobule.cafe.estimators.early_stopping import EarlyStoppingLogistic
from lobule.cafe.estimators.lasso import L1Logistic
from lobule.cafe.estimators.median import MedianOverSeeds
from lobule.cafe.estimators.standard import MultilayerPerceptron, RandomForest

__all__ = [
    "ActiveFeatures",
    "Cafe",
    "ConditionalForest",
    "ConvolutionalNetwork",
    "EarlyStoppingLogistic",
    "L1Logistic",
    "MedianOverSeeds",
    "MultilayerPerceptron",
    "RandomForest",
]
