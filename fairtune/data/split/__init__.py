"""Dealing the rows into train, validation and holdout."""
