"""Point estimates: outcomes, groups, utility and dependence. NumPy only."""

from fairtune.metrics.dependence import chatterjee_xi
from fairtune.metrics.outcomes import JOIN, Outcomes, Sensitive
from fairtune.metrics.utilities import constant_utility, utility

__all__ = ["JOIN", "Outcomes", "Sensitive", "chatterjee_xi", "constant_utility", "utility"]
