"""The page on which a user accepts or rejects each scan of a cohort, and removes false lesions."""

import csv
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from neurovasc.io.results import STAMP
from neurovasc.report.pages.render import write_page
from neurovasc.tables.cohort import ID_PADDING
from neurovasc.tables.decisions import MEASURES, REMOVED, SPELLINGS
from neurovasc.tables.table import MISSING


def write_quality_page(folder: Path, results: pd.DataFrame) -> Path:
    """Write ``quality.html``, which shows ``<id>/thumbnail.png`` beside it, most doubtful first.

    ``results`` has the columns of ``results.csv``. The page saves a file of decisions for
    :func:`neurovasc.tables.decisions.apply_decisions`.
    """
    figures = [name for name in ("volume_mm3", "doubt") if name in results]
    results = results.assign(**{n: pd.to_numeric(results[n], errors="coerce") for n in figures})
    failed = results["status"] == "failed"
    rows = results[~failed].sort_values(
        "doubt", ascending=False, kind="stable", na_position="first"
    )
    return write_page(
        folder / "quality.html",
        "quality.html",
        title="Quality control",
        failures=results.loc[failed, ["id", "reason"]].to_numpy().tolist(),
        data={
            "file": "decisions.csv",
            "columns": ["id", "decision", "note", "corrected", "removed", STAMP],
            "needed": ["id"],
            "stated": [f"corrected_{name}" for name in MEASURES],
            "missing": sorted(MISSING),
            "padding": ID_PADDING,
            "spellings": SPELLINGS,
            "removed": REMOVED,
            "items": [
                _item(row) for row in rows.astype(object).where(rows.notna(), "").to_dict("records")
            ],
        },
    )


def _item(row: dict[str, Any]) -> dict[str, Any]:
    name, volume, corrected = str(row["id"]), row.get("volume_mm3", ""), row.get("corrected")
    result = row.get(STAMP, "")
    return {
        "id": name,
        "result": result,
        # The browser remembers a decision for this very result: it survives a rerun that adds
        # scans, and lapses when the scan or its mask changes.
        "stamp": f"{name} {result or volume}",
        "folder": quote(name, safe=""),
        "volume": "no volume" if volume == "" else f"{volume:,.1f} mm³",
        "doubt": "" if row["doubt"] == "" else f"doubt {row['doubt']:.2f}",
        "notes": row.get("method_notes", ""),
        "corrected": corrected.name if isinstance(corrected, Path) else "",
        "lesions": _lesions(row.get("prediction")),
    }


def _lesions(prediction: object) -> list[dict[str, Any]]:
    """What the page needs of a scan's ``lesions.csv``. For so small a file, pandas is slow."""
    if not isinstance(prediction, Path) or not prediction.with_name("lesions.csv").is_file():
        return []
    lines = prediction.with_name("lesions.csv").read_text(encoding="utf-8").splitlines()
    kinds = {"lesion": int, "side": str, "volume_mm3": float, "agatston": float}
    return [
        {name: kind(row[name]) for name, kind in kinds.items()} for row in csv.DictReader(lines)
    ]
