"""An explanation, as a section of a page and in the terminal."""
