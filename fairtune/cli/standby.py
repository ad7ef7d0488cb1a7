"""A worker process that makes its imports while the parent reads the table. See workers.local."""

import gc
import json
import os
import sys
from importlib import import_module

from fairtune.cli import main

if __name__ == "__main__":
    gc.disable()
    for module in ("fairtune.api.pool", "fairtune.study.job", "lightgbm", "torch"):
        import_module(module)
    gc.enable()
    if orders := sys.stdin.readline():  # or the parent has died
        sys.argv[1:], environment = json.loads(orders)
        os.environ.update(environment)
        main()
