"""A comparison's result as a page, as CSV and for the terminal."""
