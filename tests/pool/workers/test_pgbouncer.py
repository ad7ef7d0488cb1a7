"""A pool behind a real PgBouncer, in transaction mode, with two connections to share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fairtune.jobs import Stage
from fairtune.pool.store import Store
from tests.support import toy
from tests.support.pool import assert_exact
from tests.support.postgres import find_pgbouncer

pytestmark = pytest.mark.postgres


@pytest.fixture
def url(postgres, postgres_url):
    if find_pgbouncer() is None:
        pytest.skip("needs PgBouncer")
    with postgres.behind_pgbouncer(postgres_url, connections=2) as shared:
        yield shared


def test_four_workers_keep_the_budgets(url, spawn):
    with Store.open(url) as store:
        store.submit(toy.submission(stages=(Stage("a", 20), Stage("b", 6, window=2)), seconds=0.1))
        command = ("fairtune", "worker", "--exit-when-idle")
        for worker in [spawn(*command, env=store.environment()) for _ in range(4)]:
            worker.ends()
        assert assert_exact(store, "toy") == []


def test_many_can_start_at_once_on_an_empty_database(url):
    def studies(_):
        with Store.open(url) as store:
            return store.status().studies

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(studies, range(8))) == [()] * 8


def test_a_reader_that_stalls_holds_no_connection(url, postgres):
    def stall(connection):
        connection.exec_driver_sql("SELECT 1")
        name = url.rpartition("/")[2]
        return postgres.query(f"SELECT state FROM pg_stat_activity WHERE datname = '{name}'")

    with Store.open(url) as store:
        assert set(store._database.read(stall)) == {("idle",)}
