from tests.support.browser import page  # noqa: F401
from tests.support.pool import spawn, store, toy_kind  # noqa: F401
from tests.support.postgres import storage_url  # noqa: F401
