"""Training one model, and the stored rows that it trains on. Studies and comparisons share it."""
