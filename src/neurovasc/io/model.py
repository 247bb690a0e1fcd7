"""Model folders: ``model.json`` and plain arrays, so that loading one runs no code."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.errors import InputError
from neurovasc.io.output import digest, write_json
from neurovasc.provenance import software
from neurovasc.resources import MODELS

FORMAT = 1


@dataclass(frozen=True)
class StoredModel:
    """A checked model folder. ``card`` is its ``model.json``."""

    folder: Path
    card: dict[str, Any]
    #: SHA-256 of ``model.json``, which holds the digest of every other file.
    digest: str

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """The arrays stored under ``name``."""
        with np.load(self.folder / f"{name}.npz", allow_pickle=False) as archive:
            return dict(archive)


def write_model(
    folder: Path | str,
    method: str,
    settings: dict[str, Any],
    arrays: dict[str, dict[str, Any]],
    **facts: Any,
) -> None:
    """Write one ``.npz`` for each key of ``arrays``, then ``model.json`` with the ``facts``."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, group in arrays.items():
        np.savez_compressed(folder / f"{name}.npz", allow_pickle=False, **group)
    files = {f"{name}.npz": digest(folder / f"{name}.npz") for name in arrays}
    card = {"format": FORMAT, "method": method, "settings": settings}
    own = {*card, "software", "files"}  # a card read from another model may be passed as facts
    card |= {name: value for name, value in facts.items() if name not in own}
    write_json(folder / "model.json", card | {"software": software(), "files": files})


def read_model(folder: Path | str | None, method: str) -> StoredModel:
    """Open a model of ``method``, and verify its files. None or "shipped" is the package's own."""
    if not isinstance(folder, str | os.PathLike | None):
        raise InputError(f"Name the folder of a model for {method}, not a {type(folder).__name__}.")
    if not folder or (str(folder) == "shipped" and not Path(folder).is_dir()):
        folder = MODELS / method
    folder = Path(folder).absolute()
    path = folder / "model.json"
    try:
        card = json.loads(path.read_bytes())
        written, found, files = card["format"], card["method"], card["files"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} has no readable model.json. Name the model folder that training wrote."
        ) from None
    if written > FORMAT:
        raise InputError(f"{folder} is a model of the newer format {written}. Upgrade neurovasc.")
    if found != method:
        raise InputError(f"{folder} is a model for {found}, and {method} needs its own.")
    for name, expected in files.items():
        if not (folder / name).is_file() or digest(folder / name) != expected:
            raise InputError(f"{folder / name} is missing or damaged. Copy the model again.")
    return StoredModel(folder, card, digest(path))
