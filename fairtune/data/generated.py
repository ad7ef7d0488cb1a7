"""A generated lending table, for the demo and for tests. It describes nobody."""

import numpy as np
import pandas as pd

_SECTORS = ("care", "education", "retail", "office", "technology", "construction")
_SECTOR_SHARES = {
    True: (0.24, 0.20, 0.20, 0.20, 0.11, 0.05),
    False: (0.08, 0.10, 0.17, 0.21, 0.22, 0.22),
}
_SECTOR_PAY = np.array([-0.15, -0.05, -0.2, 0.05, 0.25, 0.05])
_HOMES = ("rents", "mortgage", "owns")
_PURPOSES = ("car", "home improvement", "debt consolidation", "education", "other")


def demo_frame(rows: int = 12_000, seed: int = 0) -> pd.DataFrame:
    """Return loan applications with past decisions in ``approved`` that favour men.

    The decisions lean on income and hours, which differ by ``sex``, and a little on ``sex``
    itself. A model without that column still finds it through those and the sector.

    Args:
        rows: How many applications to make.
        seed: The same seed gives the same table.
    """
    random = np.random.default_rng(seed)
    female = random.random(rows) < 0.48
    sector = np.where(
        female,
        random.choice(len(_SECTORS), rows, p=_SECTOR_SHARES[True]),
        random.choice(len(_SECTORS), rows, p=_SECTOR_SHARES[False]),
    )
    age = np.clip(19 + random.gamma(4, 5.5, rows), 19, 75)
    hours = np.clip(random.normal(41 - 7 * female, 6), 8, 70)
    pay = _SECTOR_PAY[sector] + 0.6 * np.log(hours / 38) + random.normal(-0.04 * female, 0.3)
    years = (age - 18) * random.beta(1.5, 4, rows)
    credit = random.normal(0, 1, rows)
    debt = random.beta(2, 5, rows)
    late = random.poisson(np.exp(-0.7 - 0.6 * credit))
    home = np.digitize(random.normal((age - 40) / 20 + pay, 1), [-0.2, 1.0])
    merit = (
        1.35 * credit
        + 2.0 * pay
        + 0.035 * (hours - 38)
        - 5.0 * (debt - 0.29)
        - 0.35 * late
        + 0.35 * np.log1p(years)
        + 0.2 * home
        - 0.7 * female
    )
    approved = merit + random.logistic(0, 0.8, rows) > 0.2
    frame = pd.DataFrame(
        {
            "age": age.astype(int),
            "sector": np.array(_SECTORS)[sector],
            "hours_per_week": hours.round().astype(int),
            "income": (42_000 * np.exp(pay)).round(-2),
            "years_in_job": years.round(1),
            "home": np.array(_HOMES)[home],
            "credit_score": np.clip(680 + 60 * credit, 300, 850).round().astype(int),
            "debt_to_income": debt.round(2),
            "late_payments": late,
            "purpose": random.choice(_PURPOSES, rows, p=(0.3, 0.2, 0.3, 0.1, 0.1)),
            "sex": np.where(female, "female", "male"),
            "approved": np.where(approved, "yes", "no"),
        }
    )
    for column, share in (("income", 0.03), ("years_in_job", 0.06), ("home", 0.02)):
        frame[column] = frame[column].mask(random.random(rows) < share)
    return frame
