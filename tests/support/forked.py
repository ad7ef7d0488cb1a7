"""What a fork server imports once, and runs in each of its children."""

import gc
import os
import sys
from importlib import import_module

from fairtune.cli import main
from fairtune.pool.workers.kinds import KINDS
from tests.support.toy import ToyJob

for _module in (
    "fairtune.api.studies",
    "fairtune.pool.workers.worker",
    "fairtune.api.pool",
    "lightgbm",
    "torch",
):
    import_module(_module)
gc.freeze()  # or each child would scan and copy what they share


def run(arguments, log, environment):
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv, KINDS["toy"] = arguments, ToyJob
    main()
