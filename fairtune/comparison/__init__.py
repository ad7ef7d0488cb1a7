"""A comparison of methods over repeated splits, as a job for the same pool as a study."""

from fairtune.comparison.design import Design, design_of
from fairtune.comparison.job import KIND, ComparisonJob, submission

__all__ = ["KIND", "ComparisonJob", "Design", "design_of", "submission"]
