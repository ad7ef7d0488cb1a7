"""What earlier releases stored, upgraded as it is loaded. No other package knows of them."""
