"""What the commands do, for Python programs. Each name is imported on first use."""

from typing import TYPE_CHECKING

from fairtune.lazy import lazy_exports

if TYPE_CHECKING:
    from fairtune.api.auditing import audit
    from fairtune.api.comparing import compare
    from fairtune.api.explaining import explain
    from fairtune.api.model import load
    from fairtune.api.monitoring import monitor
    from fairtune.api.results import calibrate, report
    from fairtune.api.studies import tune
    from fairtune.api.study_files import check, init
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "audit": "auditing",
            "calibrate": "results",
            "check": "study_files",
            "compare": "comparing",
            "explain": "explaining",
            "init": "study_files",
            "load": "model",
            "monitor": "monitoring",
            "report": "results",
            "tune": "studies",
        },
    )

__all__ = [
    "audit",
    "calibrate",
    "check",
    "compare",
    "explain",
    "init",
    "load",
    "monitor",
    "report",
    "tune",
]
