import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fairtune.folders import write_folder
from tests.support import ROOT

OLD = {"model/a": b"old", "model/gone": b"old", "result.json": b"old"}
NEW = {"model/a": b"new", "model/added": b"new", "result.json": b"new"}
MINE = {"notes.txt": b"mine", "plots/one.png": b"mine"}

#: Folder k is written by a process that is killed at its k-th change to the disk.
KILLED_AT_EVERY_STEP = f"""
import itertools, os, pathlib, signal, sys
from fairtune.folders import write_folder
CHANGES = ("open", "os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "os.mkdir")
for step in itertools.count():
    folder, calls = pathlib.Path(sys.argv[1], str(step)), itertools.count()
    write_folder(folder, {OLD | MINE})
    if not os.fork():
        def kill(event, arguments):
            if event in CHANGES and next(calls) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        write_folder(folder, {NEW}, outdated=lambda: {list(OLD)})
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def visible(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in files if str(path)[0] != "."}


def assert_tidy(folder):
    assert not [path for path in folder.rglob("*") if path.is_symlink() or path.name[0] == "."]


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new_and_the_users_own(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_AT_EVERY_STEP, tmp_path], cwd=ROOT, check=True)
    found = {folder: visible(folder) for folder in tmp_path.iterdir()}
    assert all(files in (OLD | MINE, NEW | MINE) for files in found.values())
    assert min(list(found.values()).count(files | MINE) for files in (OLD, NEW)) > 10
    for folder, files in found.items():
        write_folder(folder, {"other": b"later"})
        assert visible(folder) == files | {"other": b"later"}
        assert_tidy(folder)


def test_writers_at_once_leave_the_files_of_one(tmp_path):
    def write(number):
        names = ("model/a", f"model/{number}", "report.html", "result.json")
        write_folder(
            tmp_path, dict.fromkeys(names, bytes([number])), outdated=lambda: visible(tmp_path)
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(24)))
    assert (len(visible(tmp_path)), len(set(visible(tmp_path).values()))) == (4, 1)
    assert_tidy(tmp_path)


@pytest.mark.parametrize("lacking", [None, "symlink_to", "hardlink_to"])
def test_outdated_files_go_on_any_file_system(tmp_path, monkeypatch, lacking):
    def refuse(*_):
        raise PermissionError

    if lacking:
        monkeypatch.setattr(Path, lacking, refuse)
    write_folder(tmp_path, OLD | MINE)
    write_folder(tmp_path, NEW, outdated=lambda: OLD)
    assert visible(tmp_path) == NEW | MINE
    write_folder(tmp_path, {"result.json": b"no model"}, outdated=lambda: NEW)
    assert set(os.listdir(tmp_path)) == {"notes.txt", "plots", "result.json"}  # noqa: PTH208
