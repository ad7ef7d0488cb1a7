from tests.support.pool import spawn  # noqa: F401
from tests.support.postgres import postgres  # noqa: F401
