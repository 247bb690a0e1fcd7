"""An executed notebook as a chapter: it opens with a picture, folds its code, and can be linked."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Literal

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output

from neurovasc.book.pages.markdown import badge
from neurovasc.book.single_page import output_html
from neurovasc.manifest.published import published, published_keys

#: A figure stands twice only with this many pixels between, which with the opening picture itself
#: are about two screens of a laptop.
_FAR_APART = 1600


@dataclass(frozen=True)
class Result:
    """A table, figure or number that a notebook showed through its ``Run``."""

    form: Literal["table", "figure", "number"]
    #: The file name of a table or figure; for a number, the key of the published value.
    name: str
    kind: str
    #: The caption, or the number as it is shown.
    text: str

    @property
    def anchor(self) -> str:
        """Its id in the chapter's page."""
        return re.sub(r"\W|_", "-", f"{self.form}-{self.name}")


def results_of(notebook: NotebookNode) -> Iterator[tuple[Result, NotebookNode]]:
    """Each result in the order of the page, with the output that holds it."""
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if label := output.get("metadata", {}).get("neurovasc"):
                yield Result(**label), output


def add_opening_picture(notebook: NotebookNode, names: list[str]) -> None:
    """Show a figure under the chapter's first paragraph: one of ``names``, or else the first.

    Some figures exist only where the public data does. One from far below is repeated. One from
    near the top is moved up if it is named, and else stays where it is.
    """
    figures = {result.name: (result, output) for result, output in results_of(notebook)
               if result.form == "figure"}  # fmt: skip
    if not figures:
        return
    result, output = figures[next(name for name in [*names, *figures] if name in figures)]
    image, caption = output_html(output), f"{badge(result.kind)} {escape(result.text)}"
    if _height_above(output, notebook) >= _FAR_APART:
        caption += f' <a href="#{result.anchor}">See it in its place.</a>'
    elif result.name in names:
        image = f'<div class="nv-figure-place" id="{result.anchor}">{image}</div>'
        _point_to_the_top(result, output, notebook)
    else:
        return
    picture = (
        f'<div class="nv-opener nv-output tex2jax_ignore mathjax_ignore">{image}'
        f'<p class="nv-caption">{caption}</p></div>'
    )
    blocks = notebook.cells[0].source.split("\n\n")
    # A paragraph that ends in a colon stays with what it announces.
    before = len(blocks) if len(blocks) < 2 or blocks[1].endswith(":") else 2
    notebook.cells[0].source = "\n\n".join(blocks[:before])
    notebook.cells.insert(1, new_markdown_cell("\n\n".join([picture, *blocks[before:]])))


def _point_to_the_top(result: Result, figure: NotebookNode, notebook: NotebookNode) -> None:
    """Put a link in the place of a figure and of its caption, which is the next output."""
    link = f'<a href="#{result.anchor}">See the figure at the top of the page.</a>'
    pointer = new_output("display_data", {"text/html": f'<p class="nv-caption">{link}</p>'})
    for cell in notebook.cells:
        if figure in cell.get("outputs", ()):
            place = cell.outputs.index(figure)
            cell.outputs[place : place + 2] = [pointer]


def _height_above(target: NotebookNode, notebook: NotebookNode) -> int:
    """Roughly how many pixels of the page come before an output."""
    word, heading, fold, table_row, picture = 2, 70, 50, 30, 400
    height = 200  # the title
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            height += word * len(cell.source.split()) + heading * cell.source.startswith("##")
        else:
            height += fold
        for output in cell.get("outputs", ()):
            if output is target:
                return height
            html = output_html(output)
            if "<img" in html or "<canvas" in html:
                height += picture
            else:
                height += table_row * html.count("<tr>") or word * len(html.split())
    return height


def arrange_for_reading(notebook: NotebookNode, notes: Mapping[str, str]) -> None:
    """Give every result its anchor, and fold solutions and all code but that of exercises.

    ``notes`` are the ledger's on this notebook's numbers.
    """
    for result, output in results_of(notebook):
        # A picture becomes HTML too: myst-nb would drop its alt text.
        html = _number(result, notes) if result.form == "number" else output_html(output)
        output.data = {"text/html": f'<div class="nv-{result.form}-place" id="{result.anchor}">'
                                    f"{html}</div>"}  # fmt: skip
    has_exercises = any("solution" in cell.metadata.get("tags", ()) for cell in notebook.cells)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for number, cell in enumerate(code):
        tags = cell.metadata.setdefault("tags", [])
        is_set_up = number < 2  # the parameters, and the start of the run
        if "solution" in tags:
            tags.append("hide-cell")
            cell.metadata["mystnb"] = _prompts("solution")
        elif "hide-input" not in tags and (is_set_up or not has_exercises):
            tags.append("hide-input")
        if "parameters" in tags:
            cell.metadata["mystnb"] = _prompts("parameters")
    _join_folds(notebook)


def _prompts(word: str) -> dict[str, str]:
    return {"code_prompt_show": word, "code_prompt_hide": f"hide {word}"}


def _join_folds(notebook: NotebookNode) -> None:
    """Folded code that shows nothing goes into the fold that follows it."""

    def is_folded_code(cell: NotebookNode) -> bool:
        tags = cell.metadata.get("tags", ())
        return cell.cell_type == "code" and "hide-input" in tags and "parameters" not in tags

    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        if cells and is_folded_code(cell) and is_folded_code(cells[-1]) and not cells[-1].outputs:
            cell.source = f"{cells.pop().source}\n\n{cell.source}"
        cells.append(cell)
    notebook.cells = cells


def _number(result: Result, notes: Mapping[str, str]) -> str:
    """The line that appears when a reader comes from the ledger."""
    if result.name not in published_keys():
        return ""
    value = published(result.name)
    return (
        f'<p class="tex2jax_ignore mathjax_ignore">{escape(value.what)}: {badge(result.kind)} '
        f"<strong>{escape(result.text or 'not defined')}</strong>. "
        f"{escape(notes.get(result.name, ''))}<br>The paper, {escape(value.place)}: "
        f"{badge('published')} {escape(value.text)}</p>"
    )
