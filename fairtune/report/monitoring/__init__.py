"""What ``monitor`` found, in words and as a page."""
