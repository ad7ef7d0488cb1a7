"""The metrics that a target can limit. Each is one file, and one line of ``registry``."""
