"""Byte strings of any size, in chunks: Postgres caps a value at 1 GB."""

from collections.abc import Mapping

import sqlalchemy as sa

from fairtune.pool.store.schema import chunks

_CHUNK = 4 << 20
_INSERT = chunks.insert()
_DELETE = chunks.delete().filter_by(job=sa.bindparam("job"), key=sa.bindparam("key"))


def artifact_key(artifact_id: str) -> str:
    return f"artifact:{artifact_id}"


def write(connection: sa.Connection, job: str, contents: Mapping[str, bytes]) -> None:
    for key, content in contents.items():
        remove(connection, job, key)
        for position, start in enumerate(range(0, max(len(content), 1), _CHUNK)):
            piece = {"position": position, "content": content[start : start + _CHUNK]}
            connection.execute(_INSERT, {"job": job, "key": key, **piece})


def read(connection: sa.Connection, job: str, key: str) -> bytes | None:
    """Return the content, or ``None`` if there is none. One chunk is in transit at a time."""
    where = (chunks.c.job == job, chunks.c.key == key)
    count = connection.execute(sa.select(sa.func.count()).where(*where)).scalar_one()
    pieces = []
    for position in range(count):
        query = sa.select(chunks.c.content).where(*where, chunks.c.position == position)
        if (piece := connection.scalar(query)) is None:  # deleted meanwhile
            return None
        pieces.append(piece)
    return b"".join(pieces) if pieces else None


def remove(connection: sa.Connection, job: str, key: str) -> None:
    connection.execute(_DELETE, {"job": job, "key": key})
