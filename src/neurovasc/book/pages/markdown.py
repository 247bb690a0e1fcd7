"""Tables and badges in Markdown."""

from collections.abc import Iterable, Sequence


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are Markdown already."""
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *rows])


def badge(kind: str) -> str:
    """The mark of a number's kind: published, recomputed, simulated or yours."""
    return f'<span class="nv-kind nv-{kind}">{kind}</span>'
