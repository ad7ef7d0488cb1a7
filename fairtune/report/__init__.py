"""Results as HTML and as sentences."""

from fairtune.report.study import render_report

__all__ = ["render_report"]
