"""The package's source as pages of the book, so that a reader can follow a result to its code."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from neurovasc.resources import PACKAGE

_PAGE = """\
<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{file}</title>
<link rel="stylesheet" href="../_static/pygments.css">
<link rel="stylesheet" href="../_static/source.css">
<script src="../_static/source.js"></script></head><body>
<header><strong>{file}</strong> <a href="../book/ledger.html">The ledger</a>
<small>Underlined names lead to their definitions.</small></header>
<main class="highlight"><pre>{code}</pre></main></body></html>
"""


@dataclass(frozen=True)
class Definition:
    """A function, class or method of the package, and its lines."""

    module: str
    #: Its dotted name inside the module, which is also its anchor.
    name: str
    first: int
    last: int

    @property
    def page(self) -> str:
        """Its address, from any page one folder deep in the book."""
        return f"../source/{self.module}.html#{self.name}"

    @property
    def file(self) -> str:
        """Its file, relative to the package."""
        return _modules()[self.module].relative_to(PACKAGE).as_posix()


def find_definition(dotted: str) -> Definition | None:
    """Where a name such as ``stats.agreement.icc`` is defined. Nothing is imported."""
    parts = dotted.split(".")
    for split in range(len(parts) - 1, 0, -1):
        if (module := ".".join(parts[:split])) in _modules():
            return _definitions(module).get(".".join(parts[split:]))
    return None


def write_source_pages(html: Path) -> None:
    """Write ``source/<module>.html`` into the built book, for every module."""
    (html / "source").mkdir()
    for module in _modules():
        (html / "source" / f"{module}.html").write_text(source_page(module), encoding="utf-8")


def source_page(module: str) -> str:
    """One module, with numbered lines and an anchor round each definition."""
    path, targets = _modules()[module], _names_in(module)

    def link(match: re.Match[str]) -> str:
        target = targets.get(match[1])
        return f'<a href="{target.page}">{match[0]}</a>' if target else match[0]

    text = path.read_text(encoding="utf-8")
    code = highlight(text, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    # After a dot, a name is an attribute and not the module's own.
    code = re.sub(r'(?<!\.</span>)<span class="n">(\w+)</span>', link, code)
    lines = [
        f'<span class="line" id="L{number}" data-line="{number}">{line}\n</span>'
        for number, line in enumerate(code.removesuffix("\n").split("\n"), 1)
    ]
    for found in reversed(_definitions(module).values()):  # methods before their class
        lines[found.first - 1] = f'<span class="part" id="{found.name}">{lines[found.first - 1]}'
        lines[found.last - 1] += "</span>"
    file = f"src/neurovasc/{path.relative_to(PACKAGE).as_posix()}"
    return _PAGE.format(file=escape(file), code="".join(lines))


@cache
def _modules() -> dict[str, Path]:
    files = {path: path.relative_to(PACKAGE).with_suffix("") for path in PACKAGE.rglob("*.py")}
    return {".".join(name.parts).removesuffix(".__init__"): path for path, name in files.items()}


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(_modules()[module].read_bytes())


@cache
def _definitions(module: str) -> dict[str, Definition]:
    def within(parent: ast.Module | ast.ClassDef, prefix: str) -> Iterator[Definition]:
        for node in parent.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(each.lineno for each in [node, *node.decorator_list])
                yield Definition(module, prefix + node.name, first, node.end_lineno or first)
            if isinstance(node, ast.ClassDef):
                yield from within(node, f"{prefix}{node.name}.")

    return {found.name: found for found in within(_tree(module), "")}


def _names_in(module: str) -> dict[str, Definition]:
    """What the module defines, and what it imports from the package, by the name that it uses."""
    names = dict(_definitions(module))
    for node in ast.walk(_tree(module)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("neurovasc."):
            for alias in node.names:
                if found := find_definition(f"{node.module}.{alias.name}".partition(".")[2]):
                    names[alias.asname or alias.name] = found
    return names
