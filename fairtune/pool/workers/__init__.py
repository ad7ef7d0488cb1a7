"""The claim loop, and pools of local processes that run it."""
