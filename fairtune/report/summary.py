"""A result in a few sentences that a non-specialist understands."""

from fairtune.types import Json


def summary(result: Json) -> list[str]:
    """Return paragraphs of plain text."""
    return [f"Verdict: {result['verdict']}."]
