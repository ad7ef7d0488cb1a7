"""A throw-away PostgreSQL cluster on a free loopback port.

Import the fixtures into a ``conftest.py`` or a test module: ``postgres`` (the session's cluster),
``postgres_url`` (a new, empty database) and ``storage_url`` (SQLite, then Postgres).
"""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import quote

import psycopg2
import pytest

from tests.support.pool import until

#: With the characters that break naive handling of URLs and templates.
PASSWORD = "s3cret{x}%@/:pw"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def find_binaries():
    """Return the folder that holds ``initdb`` and ``pg_ctl``, or ``None``."""
    folders = []
    if pg_config := shutil.which("pg_config"):
        asked = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True, check=False)
        folders.append(Path(asked.stdout.strip()))
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


class Cluster:
    """A server with Postgres's default settings, except that only a ``durable`` one syncs."""

    def __init__(self, *, durable=False):
        self.port = free_port()
        self._binaries = find_binaries()
        self._durable = durable
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to be root
        self._folder = Path(tempfile.mkdtemp(prefix="fairtune-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        options = ["-U", "fairtune", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "-N"]
        self._run("initdb", *options, "--pwfile=password")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' {'' if self._durable else '-F'}"
        self._run("pg_ctl", "start", "-w", "-t", "120", "-l", "log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def destroy(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def url(self, database, password=PASSWORD):
        return f"postgresql://fairtune:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding="UTF8"):
        """Create an empty database and return its URL."""
        name = f"test_{uuid.uuid4().hex}"
        self.query(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return self.url(name)

    def query(self, statement):
        with closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def behind_pgbouncer(self, url, connections=4):
        """Yield ``url`` as reached through a PgBouncer that shares a few connections."""
        port = free_port()
        (self._folder / "users").write_text(f'"fairtune" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nmax_client_conn = 500\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\n"
        )
        command = [find_pgbouncer(), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as process:
            try:
                until(lambda: _is_listening(port))
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                process.kill()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._binaries / program, "-D", self._folder / "data", *arguments],
            cwd=self._folder,
            user=self._user,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def _shared_cluster():
    cluster = Cluster()
    atexit.register(cluster.destroy)
    return cluster


def require_binaries():
    if find_binaries() is None:
        pytest.skip("needs PostgreSQL's initdb and pg_ctl")


def require_cluster():
    """Return this process's one cluster, or skip the test."""
    require_binaries()
    return _shared_cluster()


@pytest.fixture
def postgres():
    return require_cluster()


@pytest.fixture
def postgres_url():
    return require_cluster().new_database()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def storage_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'fairtune.db'}"
    return require_cluster().new_database()
