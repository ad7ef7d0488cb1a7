"""Models that a user brings: scikit-learn estimators, and torch modules with their own loop."""
