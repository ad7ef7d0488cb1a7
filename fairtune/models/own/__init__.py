"""Models that a user brings: scikit-learn estimators, and torch modules with their own loop."""

#: The file of a model folder that holds a fitted estimator.
ESTIMATOR_FILE = "estimator.skops"
