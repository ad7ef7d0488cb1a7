"""The stages, calibration and confirmation. It knows nothing of SQL or HTML."""
