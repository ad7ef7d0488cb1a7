from tests.support.browser import page  # noqa: F401
from tests.support.pool import spawn, toy_kind  # noqa: F401
