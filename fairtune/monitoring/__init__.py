"""Holding a delivered model against its own target, period by period."""
