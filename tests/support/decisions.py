"""Tables of decisions with exact counts, for audits."""

import pandas as pd

HIRED = {"sensitive": "sex", "decision": "hired", "favourable": "yes"}


def decisions(groups):
    """Return a table for groups that are given as name → (hired, rows)."""
    rows = [
        (name, "yes" if row < hired else "no")
        for name, (hired, count) in groups.items()
        for row in range(count)
    ]
    return pd.DataFrame(rows, columns=["sex", "hired"])
