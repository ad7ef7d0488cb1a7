import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest

from fairtune.errors import FairtuneError, InputError
from fairtune.files import replacing, to_json, write_folder


@contextmanager
def room_for(size):
    """Make the operating system refuse to write files beyond ``size``, as a full disk would."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_full_disk_leaves_the_earlier_folder_whole(tmp_path):
    earlier = {"model/a": b"old", "result.json": b"old"}
    write_folder(tmp_path, earlier)
    with pytest.raises(FairtuneError, match="Free some space"), room_for(1000):
        write_folder(tmp_path, {"model/a": b"new", "result.json": bytes(5000)})
    assert contents(tmp_path) == earlier


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path):
    (tmp_path / "out.csv").write_bytes(b"old")
    with pytest.raises(FairtuneError), room_for(1000), replacing(tmp_path / "out.csv") as stream:
        stream.write(bytes(5000))
    assert contents(tmp_path) == {"out.csv": b"old"}


def test_a_subfolder_is_replaced_whole_and_other_files_stay(tmp_path):
    write_folder(tmp_path, {"model/a": b"1", "model/b": b"1", "mine.txt": b"1"})
    write_folder(tmp_path, {"model/a": b"2"})
    assert contents(tmp_path) == {"model/a": b"2", "mine.txt": b"1"}
    write_folder(tmp_path, {}, remove=("model",))
    assert contents(tmp_path) == {"mine.txt": b"1"}


def test_a_place_that_is_not_a_folder_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="another place"):
        write_folder(tmp_path / "file" / "runs", {"a": b""})


def test_json_is_strict():
    figures = {"a": np.float32("nan"), "b": np.array([1.5, np.inf]), "c": (np.int64(2),)}
    assert to_json(figures, indent=None) == '{"a": null, "b": [1.5, null], "c": [2]}'
