"""From a table to the rows of a study: labels, groups, features and the split."""
