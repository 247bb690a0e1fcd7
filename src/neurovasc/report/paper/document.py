"""A Word document of headings, paragraphs, real tables and figures."""

from datetime import UTC, datetime
from pathlib import Path

import docx
import numpy as np
import pandas as pd
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Length, Pt, RGBColor
from docx.table import Table
from docx.text.paragraph import Paragraph
from PIL import Image

_A4 = Cm(21), Cm(29.7)
_TEXT_WIDTH, _TURNED_WIDTH, _TALLEST_FIGURE = Cm(17), Cm(25.7), Cm(21)
_UPRIGHT_COLUMNS = 6  # a table with more gets a turned page
#: XML cannot hold most control characters, and a user's cell may have one.
_CONTROLS = dict.fromkeys(set(range(32)) - {9, 10}, " ")


class Document:
    """An A4 manuscript that numbers its tables and figures."""

    def __init__(self, title: str) -> None:
        self._file = file = docx.Document()
        page = file.sections[0]
        page.page_width, page.page_height = _A4
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
        for name, size in (("Title", 18), ("Heading 1", 13), ("Caption", 9.5), ("Normal", 10.5)):
            font = file.styles[name].font
            font.size, font.color.rgb, font.bold = Pt(size), RGBColor(0, 0, 0), name == "Heading 1"
        file.styles["Normal"].font.name = "Times New Roman"
        self._cell_style = style = file.styles.add_style("Table text", WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = file.styles["Normal"], Pt(9)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
        style.paragraph_format.line_spacing = 1
        about = file.core_properties
        about.title, about.author, about.last_modified_by, about.comments = title[:255], "", "", ""
        about.created = about.modified = datetime.now(UTC)
        self._counts = {"Table": 0, "Figure": 0}
        self.paragraph(title, "Title")

    def heading(self, text: str) -> None:
        """Start a section."""
        self._turn(False)
        self.paragraph(text, "Heading 1")

    def paragraph(self, text: str, style: str = "Normal") -> Paragraph:
        """Add plain text."""
        return self._file.add_paragraph(text.translate(_CONTROLS), style)

    def table(self, frame: pd.DataFrame, caption: str) -> None:
        """Add a table of text cells. A row with its first cell alone is a heading, and a
        cell that starts with a middle dot is indented.
        """
        turned = frame.shape[1] > _UPRIGHT_COLUMNS
        self._turn(turned)
        self._caption("Table", caption).paragraph_format.keep_with_next = True
        rows = [[str(cell) for cell in row] for row in [frame.columns, *frame.to_numpy()]]
        table = self._file.add_table(0, frame.shape[1])
        table.autofit = False
        widths = _widths(rows, _TURNED_WIDTH if turned else _TEXT_WIDTH)
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        _rule(table)
        for number, texts in enumerate(rows):
            row, is_heading = table.add_row(), not any(texts[1:])
            cells = [row.cells[0].merge(row.cells[-1])] if is_heading else row.cells
            for place, (cell, text) in enumerate(zip(cells, texts, strict=False)):
                paragraph = cell.paragraphs[0]
                run = paragraph.add_run(text.removeprefix("· ").translate(_CONTROLS))
                paragraph.style, run.bold = self._cell_style, is_heading or not number
                layout = paragraph.paragraph_format
                layout.keep_with_next = number < len(rows) - 1
                if text.startswith("· "):
                    layout.left_indent = Cm(0.3)
                if place and len(text) < 45:
                    layout.alignment = WD_ALIGN_PARAGRAPH.CENTER
                if not number:
                    cell._tc.get_or_add_tcPr().append(_borders("tcBorders", "bottom"))
        table.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))

    def figure(self, png: Path, caption: str, alt: str) -> None:
        """Add a picture at its own size, or smaller if the page needs that."""
        self._turn(False)
        with Image.open(png) as image:
            width, height = (Cm(2.54 * side / image.info["dpi"][0]) for side in image.size)
        scale = min(1, _TEXT_WIDTH / width, _TALLEST_FIGURE / height)
        paragraph = self.paragraph("")
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = Pt(14)
        picture = paragraph.add_run().add_picture(str(png), width=int(width * scale))
        picture._inline.docPr.set("descr", alt)
        self._caption("Figure", caption)

    def save(self, path: Path) -> None:
        """Write the file."""
        self._file.save(str(path))

    def _turn(self, turned: bool) -> None:
        """Go on with pages that lie on their side, or with upright ones."""
        orientation = WD_ORIENT.LANDSCAPE if turned else WD_ORIENT.PORTRAIT
        if self._file.sections[-1].orientation != orientation:
            page = self._file.add_section()
            page.orientation = orientation
            page.page_width, page.page_height = reversed(_A4) if turned else _A4

    def _caption(self, kind: str, text: str) -> Paragraph:
        self._counts[kind] += 1
        paragraph = self.paragraph("", "Caption")
        paragraph.paragraph_format.space_before = Pt(16 if kind == "Table" else 0)
        paragraph.paragraph_format.space_after = Pt(4 if kind == "Table" else 16)
        paragraph.add_run(f"{kind} {self._counts[kind]}. ").bold = True
        paragraph.add_run(text.translate(_CONTROLS))
        return paragraph


def _widths(rows: list[list[str]], total: Length) -> list[Length]:
    """No word is broken, and the rest of the page goes to the columns with the longest cells."""
    columns = list(zip(*(row for row in rows if any(row[1:])), strict=True))
    words = np.array([max(map(len, " ".join(cells).split()), default=0) for cells in columns])
    least = Cm(0.45) + Cm(0.21) * words.clip(max=16)
    wishes = np.array([min(max(map(len, cells[1:]), default=0), 45) for cells in columns])
    wishes = (wishes - words).clip(min=1)
    widths = least + max(total - least.sum(), 0) * wishes / wishes.sum()
    return [Length(int(width)) for width in widths * total / widths.sum()]


def _rule(table: Table) -> None:
    """A line above and below the table. Word wants the borders before the layout."""
    layout = table._tbl.tblPr.find(f"{{{table._tbl.nsmap['w']}}}tblLayout")
    layout.addprevious(_borders("tblBorders", "top", "bottom"))


def _borders(tag: str, *sides: str) -> object:
    lines = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
    return parse_xml(f"<w:{tag} {nsdecls('w')}>{lines}</w:{tag}>")
