"""An audit's page, and its tables and sentences in the terminal."""
