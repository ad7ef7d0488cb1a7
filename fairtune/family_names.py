"""How a study stores a user's own family: as ``LABEL#DIGEST``.

The label is for people, and the digest finds the object among those that a process was given.
Neither is ever imported.
"""

_MARK = "#"


def named(label: str, digest: str) -> str:
    return f"{label}{_MARK}{digest}"


def is_own(name: str) -> bool:
    return _MARK in name


def label(name: str) -> str:
    return name.partition(_MARK)[0]


def digest_in(name: str) -> str:
    return name.partition(_MARK)[2]


def flag(name: str) -> str:
    """Return the option by which a command is given this family."""
    return f"--family {label(name) if ':' in name else 'MODULE:NAME'}"
