"""How often four-fifths is confirmed where some people's group is unknown.

15% of all rows are unknown at random. In the hidden cases, so are some of the refused women.
"""

import numpy as np

from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess, assess_known
from fairtune.metrics import Outcomes, Sensitive

DRAWS, LIMIT = 1000, Limit("impact_ratio", 0.8)


def drawn(random, rows, ratio, hidden, labelled):
    woman = random.random(rows) < 0.4
    selected = random.random(rows) < np.where(woman, ratio / 2, 0.5)
    unknown = (random.random(rows) < 0.15) | woman & ~selected & (random.random(rows) < hidden)
    sex = Sensitive("sex", ("man", "woman"), np.where(unknown, -1, woman), (True, True))
    labels = (selected ^ (random.random(rows) < 0.2)) * 1.0 if labelled else None
    return Outcomes(selected * 1.0, selected, (sex,), labels)


def main():
    random = np.random.default_rng(0)
    for rows in (4000, 20_000):
        for ratio, hidden in ((0.74, 0.2), (0.8, 0.1), (0.86, 0.0)):
            for labelled in (False, True):
                passed = np.zeros(2)
                for _ in range(DRAWS):
                    one = drawn(random, rows, ratio, hidden, labelled)
                    passed += (
                        assess_known(LIMIT, one).passed,
                        assess(LIMIT, one, planning=False).passed,
                    )
                alone, guarded = passed / DRAWS
                print(
                    f"{rows=} {ratio=} {hidden=} {labelled=}: {guarded:.1%}; known rows {alone:.1%}"
                )


if __name__ == "__main__":
    main()
