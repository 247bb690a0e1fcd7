"""The reviewer's ledger: each table, figure and number of the papers, and where ours is."""

import json
import pkgutil
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

import neurovasc
from neurovasc.book.pages.markdown import markdown_table
from neurovasc.manifest.published import (
    is_published_table,
    published,
    published_keys,
    published_table,
)
from neurovasc.resources import MANIFEST, ROOT
from neurovasc.settings import Settings

_PAPERS = {"meijs2017": "Cerebral vessels", "bortsova2021": "Carotid calcium"}

_INTRODUCTION = """\
# What was reproduced?

Every table, figure and headline number of both papers, beside what this book has in its place.
The page is written from `data_manifest/` and from the run that built the book.

Neither paper's scans are public. An entry marked **private** cannot be reproduced without them:
its notebook does the same analysis on {simulated} data, or on yours, and a match with the published
value proves nothing. A {recomputed} value comes from the paper's own printed numbers.
Of the {total} entries, {private} are private, and {checked} have a recomputed value.
"""


class Entry(Settings):
    """One line of ``data_manifest/ledger.yml``."""

    notebook: str = ""
    #: Its dotted name inside the package.
    function: str = ""
    #: The notebook's tables or figures. Without any, the notebook must record a value.
    shows: tuple[str, ...] = ()
    #: The notebook only uses the published value, and has none of its own.
    input: bool = False
    private: bool = True
    #: How ours differs; or, without a notebook, why there is none.
    note: str = ""


def read_ledger() -> dict[str, Entry]:
    """The entries by the key of their published value."""
    entries = yaml.safe_load((MANIFEST / "ledger.yml").read_text(encoding="utf-8"))
    return {key: Entry(**entry) for key, entry in entries.items()}


def dead_ends(ledger: dict[str, Entry], runs: dict[str, Any] | None = None) -> list[str]:
    """The entries that lead nowhere. Without ``runs``, outputs are sought in the notebooks."""
    problems = [f"{key}: is in only one of the ledger and the published values"
                for key in sorted(set(ledger) ^ set(published_keys()))]  # fmt: skip
    for key, entry in ledger.items():
        problems += [f"{key}: {problem}" for problem in _problems(key, entry, runs)]
    return problems


def _problems(key: str, entry: Entry, runs: dict[str, Any] | None) -> Iterable[str]:
    if not entry.notebook:
        yield from [] if entry.note else ["has neither a notebook nor a note"]
        return
    file = ROOT / "notebooks" / f"{entry.notebook}.ipynb"
    if not file.is_file() or (runs is not None and entry.notebook not in runs):
        yield f"notebook {entry.notebook} does not exist, or has not run"
    elif runs is None:
        cells = json.loads(file.read_text(encoding="utf-8"))["cells"]
        code = "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        yield from (f"no output {name}" for name in entry.shows if f'"{name}"' not in code)
    else:
        run = runs[entry.notebook]
        made = run["tables"] + run["figures"]
        yield from (f"no output {name}" for name in entry.shows if name not in made)
        if not (entry.shows or entry.input or key in run["records"]):
            yield f"{entry.notebook} recorded no value"
    if runs is None:  # importing every function is the test's job: it would load TensorFlow
        name = f"neurovasc.{entry.function}"
        try:
            if not name.startswith(f"{pkgutil.resolve_name(name).__module__}."):
                yield f"{entry.function} is defined in another module"
        except (AttributeError, ImportError, ValueError):
            yield f"no function {entry.function}"


def ledger_page(outputs: Path) -> str:
    """The page in MyST, from the notebooks' records in ``outputs/<notebook>/``."""
    files = sorted(outputs.glob("*/run_*.json"))
    runs = {file.parent.name: json.loads(file.read_text(encoding="utf-8")) for file in files}
    ledger = read_ledger()
    if problems := dead_ends(ledger, runs):
        raise ValueError("data_manifest/ledger.yml leads nowhere:\n" + "\n".join(problems))
    records = [item for run in runs.values() for item in run["records"].items()]
    page = _INTRODUCTION.format(
        simulated=_badge("simulated"),
        recomputed=_badge("recomputed"),
        total=len(ledger),
        private=sum(entry.private for entry in ledger.values()),
        checked=len({key for key, record in records if record["kind"] == "recomputed"}),
    )
    for paper, title in _PAPERS.items():
        keys = [key for key in published_keys() if published(key).paper == paper]
        page += f"\n## {title}\n\nFrom {{cite:t}}`{paper}`.\n"
        for heading, numbers in (("Numbers", True), ("Tables and figures", False)):
            rows = [_row(k, ledger[k], runs) for k in keys if bool(published(k).text) == numbers]
            header = ["In the paper", "Published", "Ours", "Where"]
            # A whole table or figure has no published value to show.
            header, *rows = (line if numbers else [line[0], *line[2:]] for line in [header, *rows])
            page += f"\n### {heading}\n\n{markdown_table(header, rows)}"
        page += "\n### The tables as printed\n" + "".join(
            map(_printed, filter(is_published_table, keys))
        )
    return page


def _row(key: str, entry: Entry, runs: dict[str, Any]) -> list[str]:
    value = published(key)
    private = ", **private**" if entry.private else ""
    recorded = {name: run["records"][key] for name, run in runs.items() if key in run["records"]}
    ours = [f"{_badge(each['kind'])} {_text(each['value'])}" for each in recorded.values()]
    if entry.shows and entry.notebook not in recorded:
        names = ", ".join(f"`{name}`" for name in entry.shows)
        ours.append(f"{_badge(runs[entry.notebook]['kind'])} {names}")
    notebooks = dict.fromkeys(filter(None, [entry.notebook, *recorded]))
    where = [f"[{name}](../notebooks/{name}.ipynb)" for name in notebooks]
    module, _, name = entry.function.rpartition(".")
    if name in neurovasc.__all__:
        where.append(f"{{py:func}}`~neurovasc.{name}`")
    elif name:
        where.append(f"`{name}`<br><small>in {module}</small>")
    return [
        f"{_text(value.what)}<br><small>{_text(value.place)}{private}</small>",
        _text(value.text),
        "<br>".join(filter(None, [*ours, "Enters the checks." * entry.input, entry.note])),
        "<br>".join(where),
    ]


def _printed(key: str) -> str:
    entry, table = published(key), published_table(key)
    rows = [[_text(cell) for cell in row] for row in table.itertuples()]
    body = markdown_table(["", *map(_text, table.columns)], rows)
    return f"\n:::{{dropdown}} {entry.place}: {entry.what}\n{_badge('published')}\n\n{body}:::\n"


def _badge(kind: str) -> str:
    return f'<span class="nv-kind nv-{kind}">{kind}</span>'


def _text(value: Any) -> str:
    text = "not defined" if value is None else f"{value:.3g}" if isinstance(value, float) else value
    return re.sub(r"([\\`*_|<>\[\]{}$])", r"\\\1", str(text))
