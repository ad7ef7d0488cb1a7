"""Differentiable measures of dependence, for any torch training loop."""
