"""Results as HTML and as sentences."""

from fairtune.report.study.page import render_report

__all__ = ["render_report"]
