"""What a notebook of results adds to its run: the answer first, and a Word report last."""

from collections.abc import Sequence
from datetime import date
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from neurovasc.book.run import Run
from neurovasc.io.output import digest
from neurovasc.manifest.published import published, published_table
from neurovasc.provenance import software
from neurovasc.report.paper.document import Document
from neurovasc.report.paper.references import cite_by_name, references_in
from neurovasc.report.words import FORMS

#: The class of the note that stands in for a section's result.
ABSENT = "nv-absent"
_PRINT_DPI = 300
_SIMULATED = "All data in this run are simulated. It reproduces no published result."


class ResultPage:
    """The opening and the ending that all pages of results share."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._answer: list[str] = []
        self._settings: dict[str, str] = {}
        self._version = software()["versions"]["neurovasc"]
        self._stamp = f"Run on {date.today()} with neurovasc {self._version}"
        run.dpi = _PRINT_DPI

    def open(self, answer: Sequence[str], **used: Any) -> None:
        """Show the paragraphs of the answer, then the date, the version and the settings.

        ``used`` gives the values that the notebook chose for parameters that were left empty.
        """
        self._answer = [paragraph for paragraph in answer if paragraph]
        given = self._run.parameters | used
        self._settings = {
            name: _setting(name, value)
            for name, value in given.items()
            if value not in (None, "", [])
        }
        settings = "; ".join(
            f"<code>{name}</code> {escape(value)}" for name, value in self._settings.items()
        )
        stamp = f"{self._stamp}. Settings: {settings}." if settings else f"{self._stamp}."
        self._run.html(
            f'<div class="nv-answer">{_paragraphs(self._answer)}</div>'
            f'<p class="nv-caption">{stamp}</p>'
        )

    def say(self, *paragraphs: str) -> None:
        """Show plain text."""
        if any(paragraphs):
            self._run.html(_paragraphs(paragraphs))

    def absent(self, reason: str) -> None:
        """Say why a section has no result. ``neurovasc run`` leaves that section out."""
        self._run.html(f'<p class="{ABSENT}">{escape(reason)}</p>')

    def published_table(self, name: str, key: str, transpose: bool = False) -> None:
        """Show one of a paper's tables, as printed."""
        entry, table = published(key), published_table(key)
        caption = f"{entry.what}: {entry.place} of {cite_by_name(entry.paper)}."
        table = (table.T if transpose else table).rename_axis("measure")
        self._run.table(name, table, caption, kind="published")

    def published_values(self, name: str, *keys: str) -> None:
        """Show single values of one paper, as printed."""
        entries = [published(key) for key in keys]
        table = pd.DataFrame(
            [(entry.what, entry.text) for entry in entries], columns=["quantity", "published"]
        )
        caption = f"From {cite_by_name(entries[0].paper)}."
        self._run.table(name, table, caption, kind="published")

    def report(
        self, title: str, methods: Sequence[str], tables: Sequence[str], figures: Sequence[str]
    ) -> None:
        """Show the methods, and write ``report.docx`` with those tables and figures that exist."""
        run = self._run
        methods = [text for text in [_SIMULATED * run.simulated, *methods] if text]
        self.say(*methods)
        document = Document(f"{title} (simulated data)" if run.simulated else title)
        document.paragraph(f"{self._stamp}.")
        for heading, paragraphs in (("Methods", methods), ("Results", self._answer)):
            document.heading(heading)
            for paragraph in paragraphs:
                document.paragraph(paragraph)
        for name in filter(run.tables.__contains__, tables):
            document.table(*run.tables[name])
        for name in filter(run.figures.__contains__, figures):
            document.figure(run.folder / f"{name}.png", *run.figures[name])
        document.heading("References")
        ours = f"The neurovasc authors. neurovasc, version {self._version} (software)."
        for reference in [*references_in(" ".join(methods)), ours]:
            document.paragraph(reference)
        if settings := [f"{name}: {value}" for name, value in self._settings.items()]:
            document.heading("Settings of this run")
            document.paragraph("; ".join(settings))
        document.save(run.folder / "report.docx")


def _paragraphs(texts: Sequence[str]) -> str:
    return "".join(f"<p>{escape(text, quote=False)}</p>" for text in texts if text)


def _setting(name: str, value: Any) -> str:
    if isinstance(value, Path):  # its name may be a patient's
        return f"SHA-256 {digest(value)[:12]}"
    if isinstance(value, list | tuple):
        return ", ".join(FORMS[item] if name == "forms" else _setting(name, item) for item in value)
    if name == "covariates":  # a semicolon starts the next model
        return str(value).replace(";", ", then ")
    return f"{value:g}" if isinstance(value, float) else str(value)
