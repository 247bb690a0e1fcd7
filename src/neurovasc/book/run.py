"""What a notebook calls: :func:`start` first, :meth:`Run.finish` last, and its outputs between."""

import base64
import io
import re
from html import escape
from pathlib import Path
from typing import Any, Literal

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, display
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from neurovasc.book.parameters import read_parameters
from neurovasc.io.output import Staging, digest, write_json
from neurovasc.provenance import software
from neurovasc.report.style import use_style
from neurovasc.report.tables import as_html, for_reading
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

Kind = Literal["published", "recomputed", "simulated", "yours"]

_ROWS_SHOWN = 60
_SCREEN_DPI = 130


def start(name: str, namespace: dict[str, Any], kind: Kind = "simulated") -> "Run":
    """Check the parameters in ``namespace``, convert them in place, and open the run.

    ``kind`` is the kind of data that the notebook shows when it is given no input.
    """
    shell = get_ipython()
    parameters = read_parameters(namespace, ignore={"run", *getattr(shell, "user_ns_hidden", ())})
    namespace.update(parameters)
    use_style()
    run = Run(name, parameters, kind)
    if run.kind == "simulated":
        _show_note(run.kind, "This run uses simulated data. It reproduces no published result.")
    elif run.kind == "yours":
        _show_note(run.kind, "This run uses the files that you named.")
    return run


class Run:
    """Shows a notebook's results, saves them, and records how they were made."""

    def __init__(self, name: str, parameters: dict[str, Any], kind: Kind = "simulated") -> None:
        parameters = dict(parameters)
        target = parameters.pop("output_dir")
        inputs = {key: paths for key, value in parameters.items() if (paths := _paths(value))}
        self.name = name
        #: No input was named.
        self.simulated = not inputs
        self.kind: Kind = kind if self.simulated else "yours"
        self._staging = Staging(target, name, [path for paths in inputs.values() for path in paths])
        #: Where outputs go until :meth:`finish` moves them to ``output_dir``.
        self.folder = self._staging.folder
        # Folder names hold patients' names, so inputs are recorded by digest alone.
        digests: dict[str, Any] = {
            key: {"sha256": [digest(p) for p in paths]} for key, paths in inputs.items()
        }
        if "cohort" in inputs:
            digests["cohort"]["masks_sha256"] = _mask_digests(parameters["cohort"])
        #: The parameters as given, but for ``output_dir``.
        self.parameters = parameters
        #: The resolution of the saved PNG files.
        self.dpi = _SCREEN_DPI
        #: Each table as it was shown, with its caption; and each figure's caption and alt text.
        self.tables: dict[str, tuple[pd.DataFrame, str]] = {}
        self.figures: dict[str, tuple[str, str]] = {}
        self._record: dict[str, Any] = {
            "format": 1,
            "notebook": name,
            "kind": self.kind,
            "parameters": parameters | digests,
            "software": software(),
            "records": {},
            "tables": [],
            "figures": [],
        }

    def say(self, text: str, /, **values: Any) -> None:
        """Show Markdown, with ``{name}`` fields filled in as plain text."""
        html = MarkdownIt("commonmark", {"html": False}).render(text)
        fields = re.compile(r"\{\w+[^{}]*\}")
        if values:
            html = fields.sub(lambda field: escape(field[0].format(**values)), html)
        _show(html)

    def html(self, html: str) -> None:
        """Show HTML in which the user's text is escaped already."""
        _show(html)

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str,
        kind: Kind | None = None,
        shown: pd.DataFrame | None = None,
    ) -> None:
        """Show a table, and save it as ``<name>.csv``. A named or text index becomes a column.

        The page gets headers in words and even decimals, or else the text cells of ``shown``.
        """
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            frame = frame.reset_index(names=[level or "item" for level in frame.index.names])
        write_table(frame, self.folder / f"{name}.csv")
        self._record["tables"].append(name)
        if shown is None:
            if len(frame) > _ROWS_SHOWN:
                caption += f" The first {_ROWS_SHOWN} of {len(frame)} rows; {name}.csv has all."
            head = frame.head(_ROWS_SHOWN)
            shown = for_reading(head.loc[:, [not _paths(list(each)) for _, each in head.items()]])
        self.tables[name] = shown, caption
        html = as_html(shown)
        label = _label("table", name, kind or self.kind, caption)
        _show(f'<div class="nv-table">{html}</div>', label)
        _show_note(kind or self.kind, caption)

    def figure(
        self, name: str, figure: Figure, caption: str, alt: str, kind: Kind | None = None
    ) -> None:
        """Show a figure, and save it as ``<name>.png`` and ``<name>.svg``."""
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=_SCREEN_DPI)
        if self.dpi == _SCREEN_DPI:
            (self.folder / f"{name}.png").write_bytes(png.getvalue())
        else:
            figure.savefig(self.folder / f"{name}.png", dpi=self.dpi)
        figure.savefig(self.folder / f"{name}.svg", metadata={"Date": None})
        plt.close(figure)
        self._record["figures"].append(name)
        self.figures[name] = caption, alt
        bundle = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": alt}
        label = _label("figure", name, kind or self.kind, caption)
        display(bundle, raw=True, metadata={"image/png": {"alt": alt}} | label)
        _show_note(kind or self.kind, caption)

    def json(self, name: str, data: dict[str, Any]) -> None:
        """Save ``<name>.json``."""
        write_json(self.folder / f"{name}.json", data)

    def record(self, key: str, value: Any, kind: Kind | None = None) -> None:
        """Give the ledger this run's value for a published one."""
        self._record["records"][key] = {"value": value, "kind": kind or self.kind}
        label = _label("number", key, kind or self.kind, _cell(value))
        display({"text/html": ""}, raw=True, metadata=label)

    def finish(self) -> None:
        """Write the run's record, and move all outputs to ``output_dir``."""
        self.json(f"run_{self.name}", self._record)
        self._staging.commit()


def _paths(value: Any) -> list[Path]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, Path)]


def _mask_digests(cohort: Path) -> dict[str, dict[str, str]]:
    """The digest of each mask, by id and column. Results and models hold those of the scans."""
    rows = read_cohort(cohort).drop(columns="scan", errors="ignore").to_dict("records")
    return {
        row["id"]: {key: digest(at) for key, at in row.items() if _paths(at) and at.is_file()}
        for row in rows
    }


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)


def _label(form: str, name: str, kind: Kind, text: str) -> dict[str, Any]:
    """An output's metadata, by which the book finds it and links to it."""
    return {"neurovasc": {"form": form, "name": name, "kind": kind, "text": text}}


def _show(html: str, metadata: dict[str, Any] | None = None) -> None:
    # The class keeps MathJax from reading a user's dollar signs as equations.
    output = HTML(f'<div class="nv-output tex2jax_ignore mathjax_ignore">{html}</div>')
    display(output, metadata=metadata)


def _show_note(kind: Kind, text: str) -> None:
    _show(f'<p class="nv-caption"><span class="nv-kind nv-{kind}">{kind}</span> {escape(text)}</p>')
