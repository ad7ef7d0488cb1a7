from tests.support.pool import background, spawn, store, toy_kind  # noqa: F401
from tests.support.postgres import postgres, postgres_url, storage_url  # noqa: F401
