import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from neurovasc.book.single_page import render_page


def showing(html):
    return new_code_cell("the_code()", outputs=[new_output("display_data", {"text/html": html})])


def test_a_result_page_has_its_results_and_their_references_alone():
    cells = [
        new_markdown_cell("## Done\n\nAs {cite:t}`gray1988` did; see [Tables](../book/tables.md)."),
        showing("<p>a result</p>"),
        new_markdown_cell("## Empty\n\nAfter {cite:p}`shrout1979`."),
        showing('<p class="nv-absent">It needs two.</p>'),
        new_markdown_cell("## Usage", metadata={"tags": ["book-only"]}),
    ]
    page = render_page(nbformat.v4.new_notebook(cells=cells, metadata={"result_page": True}), "x")
    for text in ("As Gray (1988) did", "Annals of Statistics 1988;16:1141–1154", "It needs two."):
        assert text in page
    for text in ("Empty", "Shrout", "Usage", "the_code", "tables.md"):
        assert text not in page
    assert "the_code" in render_page(nbformat.v4.new_notebook(cells=cells), "x")
