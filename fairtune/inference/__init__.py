"""What some rows show of their population: the test of a limit, its power and its forecast."""
