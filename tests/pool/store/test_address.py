import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fairtune.errors import InputError
from fairtune.pool.store import StorageError, Store, address, database, schema
from fairtune.pool.store.timing import Timing
from tests.support import fairtune, toy
from tests.support.pool import until


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_every_postgres_scheme_means_psycopg2(scheme):
    url = address.parse(f"{scheme}://ann:pw@db:5433/studies")
    assert (url.drivername, url.password, url.port) == ("postgresql+psycopg2", "pw", 5433)


def test_the_argument_comes_before_the_environment_and_the_default(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert address.parse(None).database == str(tmp_path / "fairtune.db")
    monkeypatch.setenv("FAIRTUNE_STORAGE", "sqlite:///b.db")
    assert address.parse(None).database == str(tmp_path / "b.db")
    assert address.parse("sqlite:///c.db").database == str(tmp_path / "c.db")


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ann:hunter2@db/x",
        "postgresql://ann:a@hunter2@db/x",
        "postgresql://ann:a/{hunter2}@db/x",
        "postgresql://ann@db/x?password=hunter2&sslmode=require",
        "postgresql://ann@db/x?sslpassword=hunter2",
        "postgresql://ann:pw@db/x?sslpassword=a@hunter2",
        "postgresql://ann:a?b=hunter2@db/x",
    ],
)
def test_no_part_of_a_password_is_shown(text):
    shown = address.shown(address.parse(text))
    assert "hunter2" not in shown
    assert "***" in shown
    assert "db/x" in shown


@pytest.mark.parametrize(
    "text",
    [
        "hunter2",
        "postgres://ann:hunter2/x",
        "postgres://ann:hunter2%00@db/x",
        "postgres://ann:hunter2@/x?port=db",
        "mysql://a:hunter2@db/x",
        "sqlite://",
        "sqlite://x.db",
    ],
)
def test_a_url_that_cannot_work_is_refused_with_the_forms_that_do(text):
    with pytest.raises(InputError, match="sqlite:///") as caught:
        address.parse(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.postgres
def test_a_wrong_password_or_database_is_one_masked_line(postgres):
    for url, cause in [
        (postgres.url("postgres", "hunter2"), "Check the user and the password"),
        (postgres.url("nowhere"), 'database "nowhere" does not exist'),
    ]:
        done = fairtune("status", "--storage", url)
        assert done.returncode == 2
        (line,) = done.stderr.splitlines()
        assert cause in line
        assert "fairtune:***@" in line
        assert "hunter2" not in line
        assert "s3cret" not in line


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "timeout")])
def test_a_server_that_refuses_or_never_answers(listens, cause):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        url = f"postgres://ann:hunter2@127.0.0.1:{mute.getsockname()[1]}/x?connect_timeout=2"
        with pytest.raises(StorageError, match=cause) as caught:
            Store.open(url)
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.postgres
def test_a_slow_creator_of_the_tables_is_waited_for(postgres, postgres_url, monkeypatch):
    monkeypatch.setattr(database, "_ATTEMPT", 0.05)
    url = f"{postgres_url}?connect_timeout=60"
    creator = database.Database(address.parse(url))
    waiters = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with ThreadPoolExecutor() as threads:
        with creator.transaction(locked=True, idle=600):
            opening = threads.submit(Store.open, url)
            until(lambda: postgres.query(waiters) or opening.done())
            time.sleep(0.5)  # for several of its attempts
        with opening.result() as store:
            assert store.submit(toy.submission())
    creator.engine.dispose()


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n" * 100)
    with pytest.raises(InputError, match="not a database"):
        Store.open(f"sqlite:///{tmp_path}/table.csv")
    with pytest.raises(InputError, match="folder exists"):
        Store.open(f"sqlite:///{tmp_path}/no/such.db")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a,b\n" * 100]


def test_reading_creates_nothing(storage_url, tmp_path):
    with Store.open(storage_url, create=False) as store:
        assert store.status().to_json() == {"studies": [], "workers": []}
        with pytest.raises(InputError, match="It holds none"):
            store.result("adult")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["100% {ours}.db", "top%20.db", "50%de.db", "a:b@c@d.db", "a?.db"])
def test_a_closed_sqlite_storage_is_one_file_whatever_its_name(tmp_path, name):
    with Store.open(f"sqlite:///{tmp_path}/{name}") as store:
        store.submit(toy.submission())
        (for_workers,) = store.environment().values()
    with Store.open(for_workers) as store:
        assert len(store.status().studies) == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_older_tables_are_migrated_once_and_newer_ones_refused(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/a.db"
    with Store.open(url):
        pass
    with monkeypatch.context() as later:
        step = lambda connection: connection.exec_driver_sql("CREATE TABLE added (x)")  # noqa: E731
        later.setattr(schema, "STEPS", (*schema.STEPS, step))
        later.setattr(schema, "SCHEMA_VERSION", schema.SCHEMA_VERSION + 1)
        with Store.open(url) as store, closing(sqlite3.connect(tmp_path / "a.db")) as raw:
            store.join(["cpu"])
            store.join(["cpu"])
            assert raw.execute("SELECT count(*) FROM added").fetchone() == (0,)
    with pytest.raises(InputError, match="Upgrade fairtune"):
        Store.open(url)


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "3"])
def test_a_stale_limit_that_cannot_work(value, monkeypatch):
    monkeypatch.setenv("FAIRTUNE_STALE_AFTER", value)
    with pytest.raises(InputError, match="FAIRTUNE_STALE_AFTER"):
        Timing.from_environment()
