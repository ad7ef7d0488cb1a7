"""A delivered model at work on new rows."""
