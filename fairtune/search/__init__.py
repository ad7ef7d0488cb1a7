"""The three stages, and the calibration between them. None of it reads the holdout."""
