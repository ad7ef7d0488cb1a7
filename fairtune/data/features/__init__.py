"""From a table's columns to what a model sees."""
