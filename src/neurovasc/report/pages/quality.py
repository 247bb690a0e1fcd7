"""The page on which a user accepts or rejects each scan of a cohort."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from neurovasc.io.output import digest
from neurovasc.report.pages.render import write_page

_SHOWN = {"volume_mm3": "{:,.1f} mm³", "left_mm3": "left {:,.1f}", "right_mm3": "right {:,.1f}"}
_SHOWN |= {"doubt": "doubt {:.2f}"}


def write_quality_page(folder: Path, results: pd.DataFrame) -> Path:
    """Write ``quality.html``, which shows ``<id>/thumbnail.png`` beside it, most doubtful first.

    ``results`` has ``id``, ``status``, ``reason``, ``doubt`` and the volumes. The page saves a
    file of decisions for :func:`neurovasc.tables.decisions.usable_rows`.
    """
    shown = [name for name in _SHOWN if name in results]
    results = results.assign(**{n: pd.to_numeric(results[n], errors="coerce") for n in shown})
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
            "columns": ["id", "decision", "note", "corrected"],
            "items": [_item(row, folder, shown) for row in rows.to_dict("records")],
        },
    )


def _item(row: dict[str, Any], folder: Path, shown: list[str]) -> dict[str, Any]:
    name = str(row["id"])
    text = " · ".join(_SHOWN[key].format(row[key]) for key in shown if pd.notna(row[key]))
    # The browser remembers a decision for this very result: it survives a rerun that adds scans,
    # and lapses when the mask changes.
    prediction = row.get("prediction")
    thumbnail = (prediction.parent if isinstance(prediction, Path) else folder / name).joinpath(
        "thumbnail.png"
    )
    seen = f"{name}\n{text}\n{digest(thumbnail) if thumbnail.is_file() else ''}"
    stamp = hashlib.sha256(seen.encode()).hexdigest()[:16]
    return {"row": {"id": name}, "stamp": stamp, "folder": quote(name, safe=""), "text": text}
