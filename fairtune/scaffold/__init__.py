"""What ``init`` guesses of a table, and the study file that it writes."""
