"""Exposures, times and other facts that come from the user or from a JSON file beside the scan."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

from neurovasc.errors import InputError, Name
from neurovasc.image import ScanSource
from neurovasc.io.formats.dcm2niix import sidecar_of

Exposures = str | Sequence[float] | None

_KEYS = {
    "exposures": ("exposures", "exposure", "exposures_mas", "exposure_mas", "xrayexposure"),
    "times": ("times", "frametimesstart"),
    "kvp": ("kvp",),
    "type": ("imagetype",),
    "description": ("seriesdescription",),
}


def parse_exposures(path: Name, given: Any, count: int) -> tuple[float, ...]:
    """One positive number a time point, from a list, from ``"200,100,..."`` or from ``"equal"``."""
    if isinstance(given, str):
        if given.strip().lower() == "equal":
            return (1.0,) * count
        # With semicolons between the numbers, a comma is a decimal comma.
        text = given.replace(",", ".") if ";" in given else given
        given = re.findall(r"[^\s,;\[\]()]+", text)
    try:
        values = tuple(float(value) for value in given)
    except (TypeError, ValueError):
        values = ()
    if not values or not all(isfinite(value) and value > 0 for value in values):
        raise InputError(
            f"{path}: exposures must be positive numbers such as 200,100,100, or the word 'equal'."
        )
    if len(values) != count:
        raise InputError(
            f"{path}: there are {len(values)} exposures for {count} time points. "
            "Give one for each time point, or 'equal'."
        )
    return values


def sidecar_exposures(path: Path, files: Sequence[Path], count: int) -> tuple[float, ...] | None:
    """The exposures in the JSON files of a 4D file or of a folder of 3D files; None if absent."""
    found = _look_up(path, files, "exposures")
    return None if found is None else parse_exposures(path, found, count)


def sidecar_times(path: Path, files: Sequence[Path], count: int) -> tuple[float, ...] | None:
    """Seconds since the first time point, if the JSON files give one number for each."""
    found = _look_up(path, files, "times")
    if isinstance(found, list) and len(found) == count and all(map(_is_number, found)):
        return tuple(float(time - found[0]) for time in found)
    return None


def sidecar_source(path: Path, file: Path, source: ScanSource) -> ScanSource:
    """The ``source`` with the spectrum that a converter's JSON file records, if there is one."""
    try:
        kvp, *words = (
            _entry(path, sidecar_of(file), key) for key in ("kvp", "type", "description")
        )
    except InputError:  # another program's file of the same name
        return source
    if not (kvp or any(words)):
        return source
    from neurovasc.io.dicom.kinds import name_spectral_kind  # pydicom loads only when needed

    spectral = name_spectral_kind(" ".join(map(str, words)))
    return replace(source, kvp=float(kvp) if _is_number(kvp) else None, spectral=spectral)


def _look_up(path: Path, files: Sequence[Path], name: str) -> Any:
    sidecars = [sidecar_of(file) for file in files]
    shared = [path / "exposures.json", path.parent / f"{path.name}.json"]
    for sidecar in shared + sidecars * (len(files) == 1) if path.is_dir() else sidecars:
        # A lone number, as dcm2niix writes for a 4D file, describes only the first time point.
        if isinstance(value := _entry(path, sidecar, name), list | str):
            return value
    each = [_entry(path, sidecar, name) for sidecar in sidecars]
    return each if len(each) > 1 and all(map(_is_number, each)) else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _entry(path: Path, sidecar: Path, name: str) -> Any:
    if not sidecar.is_file():
        return None
    try:
        content = json.loads(sidecar.read_bytes())
        entries = {key.lower(): value for key, value in content.items()}
    except (ValueError, AttributeError):
        raise InputError(
            f'{path}: its JSON sidecar is not an object such as {{"exposures": [200, 100]}}. '
            "Correct or remove that file."
        ) from None
    return next((entries[key] for key in _KEYS[name] if key in entries), None)
