"""What can be wrong with a table: copies, leaks, placeholders and repeated people."""
