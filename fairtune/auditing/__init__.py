"""Testing decisions or scores that were made elsewhere. Nothing is trained."""
