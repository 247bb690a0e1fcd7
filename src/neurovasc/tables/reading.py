"""The options that settle a table with two readings, and the one message that asks for them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict

from neurovasc.errors import InputError
from neurovasc.settings import Settings, choose

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def split_names(names: object) -> list[str]:
    """Names from a list, or from a text such as ``"age,sex"``."""
    parts = names if isinstance(names, Iterable) and not isinstance(names, str) else None
    texts = map(str, str(names).split(",") if parts is None else parts)
    return [name for text in texts if (name := text.strip())]


#: A list of names, or one text with commas between them.
Names = Annotated[Sequence[str], BeforeValidator(split_names)]


class Reading(Settings):
    """How to read the tables of an analysis where they do not show it themselves."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    #: Codes for a missing value, as ``"999"`` or ``"sbp=888|999"``. ``"none"`` or
    #: ``"volume=none"`` says that whatever else looks like a code is a real value.
    missing: Names = ()
    #: ``"point"`` or ``"comma"``: the decimal mark in a number such as 1,234.
    decimal: str = ""
    #: The line of the file that holds the columns' names, counted from 1.
    header_row: int | None = None
    #: In a join, ``"ignore"`` takes the ids 007 and 7 as one, and ``"keep"`` as two.
    leading_zeros: str = ""

    @property
    def decimal_mark(self) -> str:
        """The mark that ``decimal`` names, or ``""`` if it is not set."""
        return self.decimal and choose("decimal", self.decimal, _MARKS)


class Doubts:
    """Gathers what is wrong with a table, so that the user is stopped once."""

    def __init__(self, found: Iterable[str] = ()) -> None:
        self.found = list(found)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Note an ``InputError`` in the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.found.append(str(error))

    def stop(self) -> None:
        """Raise one error that lists every doubt, if there is any."""
        found = list(dict.fromkeys(self.found))
        if len(found) > 1:
            raise InputError("\n- ".join([f"There are {len(found)} things to settle:", *found]))
        if found:
            raise InputError(found[0])
