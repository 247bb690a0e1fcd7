"""Each paper beside its ``paper`` preset and the shipped model, setting by setting."""

from typing import Any

import pandas as pd
import yaml

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.methods import METHODS
from neurovasc.resources import MANIFEST
from neurovasc.settings import Settings


def settings_tables() -> dict[str, str]:
    """MyST text by file name, for ``book/settings.md`` to include."""
    # The base loader keeps every value as the text that was typed.
    papers = yaml.load((MANIFEST / "settings.yml").read_text(encoding="utf-8"), yaml.BaseLoader)
    tables = {}
    for method in papers:
        settings = METHODS[method].load_model(None).settings
        preset, shipped, rows = _flat(settings.preset("paper")), _flat(settings), []
        for name, value in preset.items():
            meaning, printed = papers[method].get(name, ("", "not in the paper"))
            ours = value if shipped[name] == value else f"**{shipped[name]}**"
            rows.append([f"`{name}`<br><small>{meaning}</small>", printed, value, ours])
        header = ["Setting", "The paper", "`paper` preset", "Shipped model"]
        tables[f"settings_{method}.txt"] = markdown_table(header, rows)
    return tables


def _flat(settings: Settings) -> dict[str, str]:
    """The values as text, by dotted name."""
    (values,) = pd.json_normalize(settings.model_dump(mode="json")).to_dict("records")
    return {name: _text(values[name]) for name in sorted(values, key=lambda name: "." not in name)}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.4g}" if isinstance(value, float) else str(value)
