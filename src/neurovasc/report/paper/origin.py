"""Which method, model and version made a table's masks, and what kind of measure it holds."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from neurovasc.io.output import digest
from neurovasc.methods import METHODS
from neurovasc.pretrained.shipped import shipped_model
from neurovasc.report.paper.references import cite_by_name
from neurovasc.tables.table import column_key, optional_column


def describe_origin(
    table: pd.DataFrame, files: Iterable[Path | None] = (), measures: Sequence[str] = ()
) -> str:
    """Sentences from the ``result.json`` beside each row's ``prediction``; none without any.

    Its path may be relative to any of the ``files``. With ``measures``, a result counts only if it
    holds one of them.
    """
    column = optional_column(table, "prediction")
    folders = [file.parent for file in files if file] or [Path()]
    wanted = {column_key(name).replace("prediction", "volume") for name in measures}
    origins: Counter[tuple[str, str, str]] = Counter()
    for cell in table[column].dropna() if column else ():
        masks = [folder / cell for folder in folders if Path(cell).name == "mask.nii.gz"]
        found = [file for mask in masks if (file := mask.with_name("result.json")).is_file()]
        result = json.loads(found[0].read_bytes()) if found else {}
        if result.get("method") in METHODS and (not wanted or wanted & set(result)):
            version = result["software"]["versions"]["neurovasc"]
            origins[result["method"], version, result["made_from"]["model_sha256"]] += 1
    sentences = []
    for (name, version, model), count in origins.most_common():
        method = METHODS[name]
        shipped = model == digest(shipped_model(name) / "model.json")
        scans = "" if count == len(table) else f" for {count:,} of {len(table):,} scans"
        sentences.append(
            f"The masks of the {method.title.lower()} were made{scans} by neurovasc {version}, "
            f"which implements the method of {cite_by_name(method.paper)}, with "
            f"{'its shipped model' if shipped else 'the model'} (SHA-256 {model[:12]})."
        )
    if 0 < origins.total() < len(table):
        sentences.append("The other masks were corrected, or came from elsewhere.")
    return " ".join(sentences)


def are_calcium_volumes(names: Sequence[str], table: pd.DataFrame) -> bool:
    """Whether these columns are volumes of calcium, so that the paper's values bear on them.

    Either a column's own name says so, or the table is one that a calcium job wrote.
    """
    if any(re.search(r"icac|calci.*(vol|mm)", name, re.IGNORECASE) for name in names):
        return True
    ours = any(optional_column(table, name) for name in ("left_mm3", "agatston", "tp_mm3"))
    return ours and any(column_key(name).endswith("_mm3") for name in names)
