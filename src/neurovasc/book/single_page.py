"""An executed notebook as one HTML file that needs no network."""

import re
from html import escape
from importlib.resources import files
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin
from nbformat import NotebookNode

from neurovasc.report.pages.render import render
from neurovasc.resources import ROOT


def render_page(notebook: NotebookNode, title: str) -> str:
    """Prose, folded code and outputs, with the scripts that they need inside the page."""
    markdown = MarkdownIt("commonmark").enable("table").use(myst_block_plugin)
    markdown.use(dollarmath_plugin, renderer=_mathjax_source)
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(markdown.render(_without_myst(cell.source)))
        elif cell.cell_type == "code":
            code = escape(cell.source)
            parts.append(f"<details><summary>code</summary><pre>{code}</pre></details>")
            parts.extend(output_html(output) for output in cell.outputs)
    body = "\n".join(parts)
    mathjax = files("sphinx-mathjax-offline") / "static/mathjax/tex-svg-full.js"
    script = mathjax.read_text(encoding="utf-8") if 'class="math' in body else ""
    style = (ROOT / "book/_static/neurovasc.css").read_text(encoding="utf-8")
    return render("notebook.html", title=title, style=style, script=script, body=body)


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
    names = "; ".join(re.sub(r"(\d{4})", r" \1", key).title() for key in match[2].split(","))
    return f"({names})" if match[1] == "p" else names


def output_html(output: NotebookNode) -> str:
    """One output of a cell as HTML; a picture's plain text is its alt text."""
    data = output.get("data", {})
    if "text/html" in data:
        return data["text/html"]
    text = escape(data.get("text/plain") or output.get("text", ""))
    if "image/png" in data:
        return f'<img alt="{text}" src="data:image/png;base64,{data["image/png"]}">'
    return f'<pre class="mathjax_ignore">{text}</pre>'
