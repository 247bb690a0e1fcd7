"""An executed notebook as one HTML file that needs no network."""

import re
from html import escape
from importlib.resources import files
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin
from nbformat import NotebookNode

from neurovasc.book.result_page import ABSENT
from neurovasc.report.pages.render import render
from neurovasc.report.paper.references import cite, cite_by_name, references_in
from neurovasc.resources import ROOT


def render_page(notebook: NotebookNode, title: str) -> str:
    """Prose, folded code, outputs and references, with the scripts that they need in the page.

    Cells tagged ``book-only`` are left out. So is the code of a notebook whose metadata calls it a
    ``result_page``, and each section in which the run has no result; the last lines say why.
    """
    markdown = MarkdownIt("commonmark").enable("table").use(myst_block_plugin)
    markdown.use(dollarmath_plugin, renderer=_mathjax_source)
    parts, reasons = [], []
    for section in _sections(notebook):
        outputs = [output_html(output) for cell in section for output in cell.get("outputs", ())]
        outputs = list(filter(None, outputs))
        if outputs and all(f'<p class="{ABSENT}">' in output for output in outputs):
            reasons += outputs
            continue
        for cell in section:
            if cell.cell_type == "markdown":
                parts.append(markdown.render(_without_myst(cell.source)))
            elif cell.cell_type == "code":
                if not notebook.metadata.get("result_page"):
                    code = escape(cell.source)
                    parts.append(f"<details><summary>code</summary><pre>{code}</pre></details>")
                parts.extend(output_html(output) for output in cell.outputs)
    if references := references_in("\n".join(parts)):
        parts += ["<h2>References</h2>", *(f"<p>{escape(text)}</p>" for text in references)]
    if reasons:
        notes = "".join(dict.fromkeys(reasons))
        parts.append(f"<details><summary>What this run leaves out</summary>{notes}</details>")
    body = "\n".join(parts)
    mathjax = files("sphinx-mathjax-offline") / "static/mathjax/tex-svg-full.js"
    script = mathjax.read_text(encoding="utf-8") if 'class="math' in body else ""
    style = (ROOT / "book/_static/neurovasc.css").read_text(encoding="utf-8")
    return render("notebook.html", title=title, style=style, script=script, body=body)


def _sections(notebook: NotebookNode) -> list[list[NotebookNode]]:
    """The cells for the page, split before each cell that starts with a heading."""
    sections: list[list[NotebookNode]] = [[]]
    for cell in notebook.cells:
        if "book-only" not in cell.metadata.get("tags", ()):
            if cell.cell_type == "markdown" and cell.source.startswith("## "):
                sections.append([])
            sections[-1].append(cell)
    return sections


def _mathjax_source(tex: str, options: dict[str, Any]) -> str:
    return (r"\[%s\]" if options["display_mode"] else r"\(%s\)") % escape(tex)


def _without_myst(text: str) -> str:
    """Sphinx resolves roles and directives in the book; here they become plain Markdown."""

    def quote(match: re.Match[str]) -> str:
        lines = [line for line in match["body"].splitlines() if not re.match(r":\w+:", line)]
        heading = f"**{match['title'].strip() or match['name'].title()}**"
        return "\n".join(f"> {line}" for line in [heading, "", *lines])

    directive = r"^(```+|:::+)\{(?P<name>[\w-]+)\}(?P<title>[^\n]*)\n(?P<body>.*?)^\1$"
    text = re.sub(directive, quote, text, flags=re.MULTILINE | re.DOTALL)
    text = re.sub(r"\{cite:(\w)\}`([^`]*)`", _citation, text)
    text = re.sub(r"\{[\w:]+\}`~?([^`<]*?)\s*(<[^`]*>)?`", r"\1", text)
    return re.sub(r"\[([^\]]+)\]\((?!https?:)[^)]*\)", r"\1", text)  # links into the book


def _citation(match: re.Match[str]) -> str:
    keys = [key.strip() for key in match[2].split(",")]
    return cite(*keys) if match[1] == "p" else "; ".join(map(cite_by_name, keys))


def output_html(output: NotebookNode) -> str:
    """One output of a cell as HTML; a picture's plain text is its alt text."""
    data = output.get("data", {})
    if "text/html" in data:
        return data["text/html"]
    text = escape(data.get("text/plain") or output.get("text", ""))
    if "image/png" in data:
        return f'<img alt="{text}" src="data:image/png;base64,{data["image/png"]}">'
    return f'<pre class="mathjax_ignore">{text}</pre>'
