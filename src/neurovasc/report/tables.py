"""Lay summary rows out as the papers print them, with the published values underneath."""

from collections.abc import Mapping

import pandas as pd


def as_printed(summary: pd.DataFrame, published: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each measure and a column for each group, as ``mean ± SD``.

    ``summary`` is from ``summary_table``; a ``p`` below .05 adds a dagger.
    ``published`` has the same layout as the result, and gives a row under each measure it has.
    """
    groups = list(dict.fromkeys(summary["group"]))
    sizes = (summary["n"] + summary["missing"]).groupby(summary["group"]).first()
    ours: dict[str, Mapping[str, str]] = {"n": sizes.astype(str).to_dict()}
    for measure, part in summary.groupby("measure", sort=False):
        ours[str(measure)] = {row["group"]: _cell(row) for _, row in part.iterrows()}
    rows = []
    for measure, cells in ours.items():
        rows.append([measure, "this run", *(cells.get(group, "") for group in groups)])
        if published is not None and measure in published.index:
            theirs = [published.loc[measure].get(group, "") for group in groups]
            rows += [[measure, "published", *theirs]] * any(theirs)
    table = pd.DataFrame(rows, columns=["measure", "source", *groups])
    return table.drop(columns="source") if published is None else table


def _cell(row: pd.Series) -> str:
    if pd.isna(row["value"]):
        text = "none" if not row["missing"] else ""
    else:
        measure = row["measure"]
        digits = 1 if measure.endswith(("%", "mm³")) else 2 if measure.endswith((")", "DSC")) else 3
        text = f"{row['value']:.{digits}f}"
        text += f" ± {row['sd']:.{digits}f}" if pd.notna(row["sd"]) else ""
        text += "†" if row.get("p", 1) < 0.05 else ""
    return f"{text} ({row['missing']} missing)".strip() if row["missing"] else text
