"""The fairness metrics, one object for each, and a limit on one."""
