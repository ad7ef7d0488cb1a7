"""The experiments of the Cauchy–Schwarz and the Cramér–von Mises papers."""
