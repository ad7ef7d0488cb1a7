"""From sensitive columns to the groups that are compared."""
