"""From a table and a fairness limit to the most useful model that meets it.

Every name but the errors is imported on first use, so that importing the package is quick.
"""

from typing import TYPE_CHECKING

from fairtune.errors import FairtuneError, InputError
from fairtune.lazy import lazy_exports
from fairtune.version import __version__

if TYPE_CHECKING:
    from fairtune.api.auditing import Audit, audit
    from fairtune.api.comparing import compare
    from fairtune.api.estimators import FairClassifier, FairRegressor
    from fairtune.api.explaining import Explanation, explain
    from fairtune.api.model import Model, load
    from fairtune.api.monitoring import Monitoring, monitor
    from fairtune.api.results import Result, calibrate
    from fairtune.api.studies import tune
    from fairtune.models.networks.family import TorchFamily
    from fairtune.models.own.torch_model import TorchModel
    from fairtune.models.space import Setting
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Audit": "api.auditing",
            "Explanation": "api.explaining",
            "FairClassifier": "api.estimators",
            "FairRegressor": "api.estimators",
            "Model": "api.model",
            "Monitoring": "api.monitoring",
            "Result": "api.results",
            "Setting": "models.space",
            "TorchFamily": "models.networks.family",
            "TorchModel": "models.own.torch_model",
            "audit": "api.auditing",
            "calibrate": "api.results",
            "compare": "api.comparing",
            "explain": "api.explaining",
            "load": "api.model",
            "monitor": "api.monitoring",
            "tune": "api.studies",
        },
    )

__all__ = [
    "Audit",
    "Explanation",
    "FairClassifier",
    "FairRegressor",
    "FairtuneError",
    "InputError",
    "Model",
    "Monitoring",
    "Result",
    "Setting",
    "TorchFamily",
    "TorchModel",
    "__version__",
    "audit",
    "calibrate",
    "compare",
    "explain",
    "load",
    "monitor",
    "tune",
]


def __dir__() -> list[str]:
    return __all__
