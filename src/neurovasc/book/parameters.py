"""Check a notebook's parameters. Papermill itself only warns of a wrong name, and runs on."""

import ast
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from neurovasc.errors import InputError


def read_parameters(namespace: dict[str, Any], ignore: Collection[str] = ()) -> dict[str, Any]:
    """The annotated variables of a notebook, each converted to its declared type.

    Papermill injects its values without annotations, so any other plain variable is a misspelt
    parameter. Paths become absolute, and all but ``output_dir`` must exist.
    """
    declared = _declared(namespace)
    for name, value in namespace.items():
        is_import = callable(value) or isinstance(value, ModuleType)
        if not (name in declared or name in ignore or name.startswith("_") or is_import):
            close = get_close_matches(name.lower(), declared, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise InputError(f"Unknown parameter {name!r}. {hint}Known: {', '.join(declared)}.")
    return {name: _convert(name, namespace[name], kind) for name, kind in declared.items()}


def _declared(namespace: dict[str, Any]) -> dict[str, Any]:
    """The type of each annotated variable, from the source of the cells that have run.

    Since Python 3.14 a notebook has no ``__annotations__``: each statement replaces the last's.
    """
    declared = {}
    for cell in namespace["_ih"]:  # IPython's history of inputs
        try:
            statements = ast.parse(cell).body
        except SyntaxError:  # a slip in a live session, which never ran
            continue
        for statement in statements:
            match statement:
                case ast.AnnAssign(ast.Name(name), kind) if name in namespace:
                    declared[name] = ast.unparse(kind)
    return {name: eval(kind, namespace) for name, kind in declared.items()}


def _convert(name: str, value: Any, kind: Any) -> Any:
    options = (kind, *get_args(kind))
    if value is not None and not isinstance(value, list | tuple):
        if any(get_origin(option) in (list, tuple) for option in options):
            value = [part.strip() for part in str(value).split(",") if part.strip()]
        elif Path in options or str in options:
            value = str(value)  # papermill reads a column named 2024 as a number
    if Path in options and value == "":
        # An unset shell variable must not turn into a run on simulated data.
        raise InputError(f"Parameter {name!r} is empty. Give a path, or leave the parameter out.")
    try:
        config = ConfigDict(coerce_numbers_to_str=True)
        value = TypeAdapter(kind, config=config).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"Parameter {name!r} cannot be {value!r}. {problem}.") from None
    if isinstance(value, list):
        return [_locate(name, item) for item in value]
    return _locate(name, value)


def _locate(name: str, value: Any) -> Any:
    if not isinstance(value, Path):
        return value
    path = value.expanduser().absolute()
    if name != "output_dir" and not path.exists():
        raise InputError(f"Parameter {name!r} names {path}, which does not exist.")
    return path
