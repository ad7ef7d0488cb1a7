"""What a pool costs and gains, on a throw-away Postgres with default settings.

Run as ``python -m benchmarks.pool PART``, on an otherwise idle machine:

- ``speedup``: a whole study with one worker and with two (Adult, from ``$FAIRTUNE_DATA``).
- ``coordination``: the storage's cost of a trial, and the pool size at which it is the limit.
- ``busy``: how busy many workers are on trials that only wait.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from fairtune.jobs import Stage
from fairtune.store import Store
from fairtune.workers.worker import Worker
from tests.support import FAIRTUNE, ROOT, toy
from tests.support.postgres import Cluster

#: About the size of a saved model.
MODEL_BYTES = 200_000
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'fairtune'"


def speedup(cluster: Cluster, options: argparse.Namespace) -> None:
    seconds = {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            command = [*FAIRTUNE, "run", options.study, "--device=cpu", f"--workers={workers}"]
            env = {**os.environ, "FAIRTUNE_STORAGE": cluster.new_database(), "OMP_NUM_THREADS": "1"}
            started = time.perf_counter()
            done = subprocess.run([*command, "--out", folder], env=env, capture_output=True)
            seconds[workers] = time.perf_counter() - started
        if done.returncode not in (0, 3):
            raise SystemExit(done.stderr.decode())
        print(f"{workers} worker(s): {seconds[workers]:.1f} s, exit status {done.returncode}")
    print(f"Two workers are {seconds[1] / seconds[2]:.2f} times as fast (goal: at least 1.6).")


@contextmanager
def timing_the_lock() -> Iterator[list[float]]:
    """Yield the seconds of each hold of Postgres's lock, up to the end of its commit."""
    holds: list[float] = []

    def taken(connection, cursor, statement, *rest) -> None:
        if "pg_advisory_xact_lock" in statement:
            connection.info.setdefault("locked_at", time.perf_counter())

    def released(connection, record) -> None:
        if "locked_at" in record.info:
            holds.append(time.perf_counter() - record.info.pop("locked_at"))

    listeners = [(sa.Engine, "after_cursor_execute", taken), (sa.Pool, "checkin", released)]
    with ExitStack() as stack:
        for listener in listeners:
            sa.event.listen(*listener)
            stack.callback(sa.event.remove, *listener)
        yield holds


def cost_of_a_trial(url: str, sampler: str, trials: int) -> tuple[float, float]:
    """Return the seconds that an empty trial takes, and those of them under Postgres's lock."""
    with Store.open(url) as store:
        stages = (Stage("only", trials),)
        store.submit(toy.submission(sampler, stages, sampler=sampler, model_bytes=MODEL_BYTES))
        worker = Worker(store, ["cpu"], kinds={"toy": toy.ToyJob})
        with timing_the_lock() as holds:
            started = time.perf_counter()
            worker.run(exit_when_idle=True)
            seconds = time.perf_counter() - started
        assert store.job_status(sampler).stages["only"].finished == trials
    return seconds / trials, sum(holds) / trials


def coordination(cluster: Cluster, options: argparse.Namespace) -> None:
    trials = options.trials or 100
    print(
        f"{trials} trials with {toy.PARAMS} parameters, {toy.ATTRS} attributes and a 200 kB model"
    )
    with tempfile.TemporaryDirectory() as folder:
        for sampler in ("random", "tpe"):
            on_sqlite, _ = cost_of_a_trial(f"sqlite:///{folder}/a.db", sampler, trials)
            on_postgres, locked = cost_of_a_trial(cluster.new_database(), sampler, trials)
            print(
                f"{sampler} sampler: SQLite {1000 * on_sqlite:.0f} ms a trial, Postgres "
                f"{1000 * on_postgres:.0f} ms (goal: under 200), {1000 * locked:.0f} under the lock"
            )
            limits = (f"{length / locked:,.0f} for {length:g} s" for length in (1.5, 5, 60))
            print(f"  Workers that saturate the lock, by length of trial: {', '.join(limits)}")


def busy(cluster: Cluster, options: argparse.Namespace) -> None:
    trials, count = options.trials or 320, options.workers
    with Store.open(cluster.new_database()) as store, ExitStack() as stack:
        env = {**os.environ, **store.environment()}
        for _ in range(count):
            command = [*toy.COMMAND, "worker", "--device=cpu"]
            worker = subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.terminate)
        deadline = time.monotonic() + 600
        while len(store.status().workers) < count:
            assert time.monotonic() < deadline, "the workers did not start"
            time.sleep(1)
        settings = {"seconds": options.seconds, "sampler": options.sampler}
        store.submit(
            toy.submission("toy", (Stage("only", trials),), model_bytes=MODEL_BYTES, **settings)
        )
        most = 0
        while not store.job_status("toy").ended:
            most = max(most, cluster.query(CONNECTIONS)[0][0])
            time.sleep(0.5)
        spans = [
            t.details for t in store.job_storage("toy").trials("only") if t.state == "COMPLETE"
        ]
    assert len(spans) == trials
    wall = max(span["ended"] for span in spans) - min(span["started"] for span in spans)
    share = trials * options.seconds / (count * wall)
    print(
        f"{count} workers, {trials} trials of {options.seconds:g} s, {options.sampler} sampler: "
        f"{wall:.1f} s from the first trial to the last, {share:.1%} busy (goal: at least 80%), "
        f"at most {most} connections seen (Postgres allows 100)."
    )


def main() -> None:
    parts = {part.__name__: part for part in (speedup, coordination, busy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--study", type=Path, default=ROOT / "studies" / "adult.toml")
    parser.add_argument("--trials", type=int, help="default: 100 for coordination, 320 for busy")
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=5.0)
    parser.add_argument("--sampler", choices=["tpe", "random"], default="tpe")
    options = parser.parse_args()
    cluster = Cluster(durable=True)
    try:
        parts[options.part](cluster, options)
    finally:
        cluster.destroy()


if __name__ == "__main__":
    main()
