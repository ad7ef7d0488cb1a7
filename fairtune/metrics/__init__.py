"""Group tables, utility, dependence and confidence bounds. NumPy only."""
