"""From a table and a fairness limit to the most useful model that meets it.

Every name but the errors is imported on first use, so that importing the package is quick.
"""

from typing import TYPE_CHECKING

from fairtune.errors import FairtuneError, InputError
from fairtune.lazy import lazy_exports
from fairtune.version import __version__

if TYPE_CHECKING:
    from fairtune.api.model import Model, load
    from fairtune.api.results import Result, calibrate
    from fairtune.api.studies import tune
    from fairtune.models.networks.family import TorchFamily
    from fairtune.models.space import Setting
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Model": "api.model",
            "Result": "api.results",
            "Setting": "models.space",
            "TorchFamily": "models.networks.family",
            "calibrate": "api.results",
            "load": "api.model",
            "tune": "api.studies",
        },
    )

__all__ = [
    "FairtuneError",
    "InputError",
    "Model",
    "Result",
    "Setting",
    "TorchFamily",
    "__version__",
    "calibrate",
    "load",
    "tune",
]


def __dir__() -> list[str]:
    return __all__
