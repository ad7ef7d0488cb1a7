"""The claim loop and local pools."""
