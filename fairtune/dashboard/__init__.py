"""optuna-dashboard on the storage, behind a guard, with each finished study's report."""

from fairtune.dashboard.server import PASSWORD_VARIABLE, Address, listening

__all__ = ["PASSWORD_VARIABLE", "Address", "listening"]
