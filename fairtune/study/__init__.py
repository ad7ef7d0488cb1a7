"""A study from its stages to its verdict. It knows nothing of SQL or HTML."""
