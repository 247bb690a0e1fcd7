"""The reviewer's ledger: each table, figure and number of the papers, and where ours is."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping

import yaml
from nbformat import NotebookNode

from neurovasc.book.chapter import Result, results_of
from neurovasc.book.pages.markdown import badge, markdown_table
from neurovasc.book.source import find_definition
from neurovasc.manifest.published import (
    is_published_table,
    published,
    published_keys,
    published_table,
)
from neurovasc.resources import MANIFEST, ROOT
from neurovasc.settings import Settings

#: The executed notebooks by name.
Executed = Mapping[str, NotebookNode]

_PAPERS = {"meijs2017": "Cerebral vessels", "bortsova2021": "Carotid calcium"}

_INTRODUCTION = """\
# What was reproduced?

Every table, figure and headline number of both papers, beside what this book has in its place.
Each result links to its place in the notebook that is named beside it, and each function
to the lines that compute it.

Neither paper's scans are public, and without them the {private} of {total} entries that are marked
**private** cannot be reproduced. The notebooks do the same analyses on {simulated} data, or on
yours, and a match with the published value proves nothing. For {checked} entries, a {recomputed}
value checks the printed number against the paper's others.

The simulated scores are those of small demonstrations. They are not
[the accuracy of the shipped models](../notebooks/real_scans.ipynb).
"""


class Entry(Settings):
    """One line of ``data_manifest/ledger.yml``."""

    notebook: str = ""
    #: Its dotted name inside the package.
    function: str = ""
    #: The function further down that holds the arithmetic, if it is another one.
    formula: str = ""
    #: The notebook's tables or figures. Without any, the notebook must record a value.
    shows: tuple[str, ...] = ()
    #: The published value only enters a check of another one.
    input: bool = False
    private: bool = True
    #: How ours differs; or, without a notebook, why there is none.
    note: str = ""


def read_ledger() -> dict[str, Entry]:
    """The entries by the key of their published value."""
    entries = yaml.safe_load((MANIFEST / "ledger.yml").read_text(encoding="utf-8"))
    return {key: Entry(**entry) for key, entry in entries.items()}


def notes_on(notebook: str) -> dict[str, str]:
    """How a notebook's values differ from the published ones, by their key."""
    return {key: entry.note for key, entry in read_ledger().items() if entry.notebook == notebook}


def dead_ends(ledger: dict[str, Entry], executed: Executed | None = None) -> list[str]:
    """The entries that lead nowhere. Without ``executed``, outputs are sought in the code."""
    problems = [f"{key}: is in only one of the ledger and the published values"
                for key in sorted(set(ledger) ^ set(published_keys()))]  # fmt: skip
    for key, entry in ledger.items():
        problems += [f"{key}: {problem}" for problem in _problems(key, entry, executed)]
    return problems


def _problems(key: str, entry: Entry, executed: Executed | None) -> Iterable[str]:
    if not entry.notebook:
        yield from [] if entry.note else ["has neither a notebook nor a note"]
        return
    file = ROOT / "notebooks" / f"{entry.notebook}.ipynb"
    if not file.is_file() or (executed is not None and entry.notebook not in executed):
        yield f"notebook {entry.notebook} does not exist, or has not run"
    elif executed is None:
        cells = json.loads(file.read_text(encoding="utf-8"))["cells"]
        code = "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        named = re.findall(r'"(\w+)["{]', code)  # a brace begins the suffix of an f-string
        yield from (f"no output {name}" for name in entry.shows if name not in named)
    else:
        made = {result.name for result, _ in results_of(executed[entry.notebook])}
        yield from (f"no output {name}" for name in entry.shows if name not in made)
        if not (entry.shows or key in made):
            yield f"{entry.notebook} recorded no value"
    for name in {entry.function, entry.formula or entry.function}:
        if find_definition(name) is None:
            yield f"no function {name} is defined in that module"


def ledger_page(executed: Executed) -> str:
    """The page in MyST, from the results that the notebooks showed."""
    ledger = read_ledger()
    if problems := dead_ends(ledger, executed):
        raise ValueError("data_manifest/ledger.yml leads nowhere:\n" + "\n".join(problems))
    shown = [(name, result) for name in executed for result, _ in results_of(executed[name])]
    recomputed = {result.name for _, result in shown if result.kind == "recomputed"}
    page = _INTRODUCTION.format(
        simulated=badge("simulated"),
        recomputed=badge("recomputed"),
        total=len(ledger),
        private=sum(entry.private for entry in ledger.values()),
        checked=sum(key in recomputed and not entry.input for key, entry in ledger.items()),
    )

    def row(key: str) -> list[str]:
        entry, value = ledger[key], published(key)
        ours, counterparts = [], _counterparts(key, entry, shown)
        for name in dict.fromkeys(name for name, _ in counterparts):
            ours += [_link(name, each, entry.input) for at, each in counterparts if at == name]
            ours[-1] += f" <small>in {_text(name)}.ipynb</small>"
            ours += [entry.note] if name == entry.notebook else []
        private = ", **private**" if entry.private else ""
        return [
            f"{_text(value.what)}<br><small>{_text(value.place)}{private}</small>",
            _text(value.text),
            "<br>".join(filter(None, ours or [entry.note])),
            "<br>".join(map(_code_link, filter(None, [entry.function, entry.formula]))),
        ]

    for paper, title in _PAPERS.items():
        keys = [key for key in published_keys() if published(key).paper == paper]
        page += f"\n## {title}\n\nFrom {{cite:t}}`{paper}`.\n"
        for heading, numbers in (("Numbers", True), ("Tables and figures", False)):
            rows = [row(key) for key in keys if bool(published(key).text) == numbers]
            header = ["In the paper", "Published", "Ours", "Code"]
            # A whole table or figure has no published value to show.
            header, *rows = (line if numbers else [line[0], *line[2:]] for line in [header, *rows])
            table = markdown_table(header, rows)
            page += f"\n### {heading}\n\n:::{{div}} nv-ledger\n{table}:::\n"
        page += "\n### The tables as printed\n" + "".join(
            map(_printed, filter(is_published_table, keys))
        )
    return page


def _counterparts(
    key: str, entry: Entry, shown: list[tuple[str, Result]]
) -> list[tuple[str, Result]]:
    """The entry's results, each with its notebook. Those of the entry's own notebook come first."""
    numbers = [(name, result) for name, result in shown if result.name == key]
    own = [(name, result) for name, result in numbers if name == entry.notebook]
    own = own or [(n, r) for n, r in shown if n == entry.notebook and r.name in entry.shows]
    return own + [(name, result) for name, result in numbers if name != entry.notebook]


def _link(notebook: str, result: Result, is_input: bool) -> str:
    if result.form == "number":
        text = result.text or "not defined"
    else:
        first_sentence = re.split(r"(?<=\.) (?=[A-Z])", result.text)[0].rstrip(".")
        gist = re.sub(r" \(.*?\)", "", first_sentence).partition(";")[0]
        text = f"{result.form.title()}: {textwrap.shorten(gist, 130, placeholder=' …')}"
    link = f'<a href="../notebooks/{notebook}.html#{result.anchor}">{_text(text)}</a>'
    return f"{'Used to check' if is_input else badge(result.kind)} {link}"


def _code_link(dotted: str) -> str:
    found = find_definition(dotted)
    assert found is not None  # dead_ends has looked
    lines = f"{found.file}, lines {found.first} to {found.last}"
    return f'<a href="{found.page}" title="{lines}">`{found.name}`</a>'


def _printed(key: str) -> str:
    entry, table = published(key), published_table(key)
    rows = [[_text(cell) for cell in row] for row in table.itertuples()]
    body = markdown_table(["", *map(_text, table.columns)], rows)
    return f"\n:::{{dropdown}} {entry.place}: {entry.what}\n{badge('published')}\n\n{body}:::\n"


def _text(value: object) -> str:
    return re.sub(r"([\\`*_|<>\[\]{}$])", r"\\\1", str(value))
