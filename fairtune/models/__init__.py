"""Model families, their training, and the saved model."""
