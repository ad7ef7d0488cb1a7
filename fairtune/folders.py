"""Replacing several files of a folder in one step, and leaving its other files alone.

A file system can switch only one name at a time. So each file first becomes a symbolic link to a
copy of itself, by way of one shared link. Switching that link to the new copies changes every file
at once, and the links then become ordinary files again. Wherever the process is killed, the folder
reads as wholly old or wholly new, and the next writer clears up.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fairtune.files import durable, explained

_DRAFT = ".fairtune-draft"
_OLD, _NEW, _CURRENT = "old", "new", "current"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread is writing ``folder``, and keep them out."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # some systems can't lock a folder
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def write_folder(
    folder: Path, files: Mapping[str, bytes], *, outdated: Callable[[], Iterable[str]] = tuple
) -> None:
    """Write all of ``files`` (relative path → content) into ``folder``, or none.

    ``outdated`` names earlier files that go in the same step. It is called once it is this
    writer's turn, and may raise an error to refuse the folder.
    """
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _settle(folder)
            names = list(dict.fromkeys([*outdated(), *files]))
            try:
                _replace(folder, names, files)
            finally:
                _settle(folder)
                for subfolder in {Path(name).parent for name in names} - {Path()}:
                    with suppress(OSError):  # it still has files
                        (folder / subfolder).rmdir()


def _replace(folder: Path, names: list[str], files: Mapping[str, bytes]) -> None:
    draft = folder / _DRAFT
    draft.mkdir()
    for name, content in files.items():
        with durable(draft / _NEW / name) as stream:
            stream.write(content)
    try:
        (draft / _CURRENT).symlink_to(_OLD)
        (draft / "probe").hardlink_to(draft / _NEW / next(iter(files)))
    except OSError:
        _replace_without_links(folder, names, files)
        return
    for name in names:
        if (folder / name).exists():
            with durable(draft / _OLD / name) as stream:
                stream.write((folder / name).read_bytes())
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        _link(folder / name, _target(folder, name), draft)
    _link(draft / _CURRENT, _NEW, draft)


def _replace_without_links(folder: Path, names: list[str], files: Mapping[str, bytes]) -> None:
    """All old files go before a new one comes, so a kill can leave gaps, but never a mixture."""
    for name in reversed(names):
        (folder / name).unlink(missing_ok=True)
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / _DRAFT / _NEW / name).replace(folder / name)


def _target(folder: Path, name: str) -> str:
    shared = folder.resolve() / _DRAFT / _CURRENT
    return os.path.relpath(shared / name, (folder / name).parent.resolve())


def _link(path: Path, target: str, draft: Path) -> None:
    (draft / "link").symlink_to(target)
    (draft / "link").replace(path)


def _settle(folder: Path) -> None:
    """Make each link into the draft the file that it shows, and remove the draft."""
    draft = folder / _DRAFT
    if not draft.exists():
        return
    names = {
        str(copy.relative_to(side))
        for side in (draft / _OLD, draft / _NEW)
        for copy in side.rglob("*")
    }
    for name in names:
        path = folder / name
        if not path.is_symlink() or str(path.readlink()) != _target(folder, name):
            continue
        if path.exists():
            # The copy keeps its name too, so that a reader who has followed the link finds it.
            (draft / "file").unlink(missing_ok=True)
            (draft / "file").hardlink_to(path.resolve())
            (draft / "file").replace(path)
        else:
            path.unlink()
    shutil.rmtree(draft)
