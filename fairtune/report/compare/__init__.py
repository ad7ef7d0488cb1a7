"""A comparison's result as a page, as CSV and as text."""

from fairtune.report.compare.page import render
from fairtune.report.compare.text import failure_lines, flat_runs, plain_table, runs_csv, table_note

__all__ = ["failure_lines", "flat_runs", "plain_table", "render", "runs_csv", "table_note"]
