"""The base of every method's settings."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from neurovasc.errors import InputError

T = TypeVar("T")


class Settings(BaseModel):
    """Frozen, typed settings that reject unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def choose(what: str, name: str, choices: Mapping[str, T]) -> T:
    """The choice that a user named. ``what`` is the word for it in the error."""
    if name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
    return choices[name]
