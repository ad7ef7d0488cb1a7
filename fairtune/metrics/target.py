"""The fairness target: a metric, its limit, and how sure the test must be."""

from dataclasses import dataclass

from fairtune.types import MetricName

_LABELS: dict[MetricName, tuple[int, ...]] = {"eo_gap": (1,), "eodds_gap": (1, 0)}


def labels_seen(metric: MetricName) -> tuple[int | None, ...]:
    """Return the true labels within which ``metric`` compares groups; ``None`` is all rows."""
    return _LABELS.get(metric, (None,))


def as_gap(metric: MetricName, value: float) -> float:
    """Return ``value`` on a scale where 0 is parity and larger is worse. Its own inverse."""
    return 1.0 - value if metric == "impact_ratio" else value


@dataclass(frozen=True)
class Target:
    """``limit`` is a floor for ``impact_ratio`` and a ceiling for the other metrics."""

    metric: MetricName
    limit: float
    confidence: float = 0.95

    def gap(self, value: float) -> float:
        return as_gap(self.metric, value)

    def allows(self, value: float | None) -> bool:
        """Tell whether ``value`` is within the limit. An undefined figure never is."""
        if value is None:
            return False
        return value >= self.limit if self.metric == "impact_ratio" else value <= self.limit
