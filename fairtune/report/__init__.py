"""Results as HTML and as sentences."""
