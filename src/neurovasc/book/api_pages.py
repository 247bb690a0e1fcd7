"""A Sphinx extension for the book's pages of the Python API."""

import re
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    """Sphinx calls this once. The priority puts our step before that of Napoleon."""
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", _keep_sentences_whole, priority=400)
    app.connect("autodoc-process-signature", _plain_defaults)
    return {"parallel_read_safe": True}


def _keep_sentences_whole(
    app: Any, what: str, name: str, member: Any, options: Any, lines: list[str]
) -> None:
    """Napoleon takes what precedes an attribute's first colon for its type, so let that be none."""
    if what in ("attribute", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def _plain_defaults(
    app: Any, what: str, name: str, member: Any, options: Any, signature: str | None, result: Any
) -> tuple[str | None, Any]:
    """Write a default that is made anew, or that is a class, as a reader would."""
    if signature:
        signature = re.sub(r"<class '(\w+)'>", r"\1", signature.replace("<factory>", "..."))
    return signature, result
