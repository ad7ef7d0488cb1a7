"""Explaining a tabular model on some rows. It asks nothing of a family but its margins."""
