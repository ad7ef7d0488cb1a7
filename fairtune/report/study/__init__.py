"""A study's report, its summary in the terminal and its ``trials.csv``."""
