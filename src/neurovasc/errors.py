"""The errors that a user can act on. Commands print them without a traceback."""

from collections.abc import Mapping
from pathlib import Path

#: How a message names an input: by its path, or in words if it is in memory.
Name = Path | str


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the way out."""


class RefusedError(InputError):
    """A readable scan that lies outside what the method or model can answer for."""


def describe_failure(error: BaseException, row: Mapping[str, object]) -> str:
    """Why a row failed, with its paths replaced by their columns: folders hold patients' names."""
    text = str(error) if isinstance(error, InputError) else repr(error)
    paths = [(column, cell) for column, cell in row.items() if isinstance(cell, Path)]
    names = {str(cell.parent): "its folder" for _, cell in paths if cell.parent.name}
    names |= {str(cell): column for column, cell in paths}
    # A file beside it may be named after it, as dcm2niix's corrected copies are.
    names |= {f"{cell.parent / cell.name.partition('.nii')[0]}_": f"{c}_" for c, cell in paths}
    for path in sorted(names, key=len, reverse=True):
        text = text.replace(path, names[path])
    return text
