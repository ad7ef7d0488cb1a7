"""The blobs of jobs that earlier releases stored."""

from fairtune.types import Json


def upgraded_about(about: Json) -> Json:
    """Return a job's ``about.json``. In a comparison of release 0.2, the summary was ``data``."""
    return {"summary": about.get("data"), **about}
