"""Citations and references outside the book, from the book's own bibliography."""

from functools import cache

from pybtex.backends import plaintext
from pybtex.database import Entry, parse_file
from pybtex.richtext import Text

from neurovasc.resources import ROOT


@cache
def _entries() -> dict[str, Entry]:
    files = sorted((ROOT / "book").rglob("*.bib"))
    return {k: v for file in files for k, v in parse_file(file, encoding="utf-8").entries.items()}


def _plain(latex: str) -> str:
    # Given the name of the backend, pybtex would search the installed packages on every call.
    return Text.from_latex(latex).render(plaintext.Backend())


def _authors_and_year(key: str) -> tuple[str, str]:
    if key not in _entries():  # a user's own notebook may cite anything
        return key, "n.d."
    entry = _entries()[key]
    names = [_plain(" ".join(p.prelast_names + p.last_names)) for p in entry.persons["author"]]
    return " and ".join(names) if len(names) < 3 else f"{names[0]} et al.", entry.fields["year"]


def cite(*keys: str) -> str:
    """As ``(Shrout and Fleiss 1979; Gray 1988)``."""
    return "({})".format("; ".join(" ".join(_authors_and_year(key)) for key in keys))


def cite_by_name(key: str) -> str:
    """As ``Gray (1988)``."""
    return "{} ({})".format(*_authors_and_year(key))


def references_in(text: str) -> list[str]:
    """The full reference of every work that the text cites in either way, by first author."""
    return sorted(
        _reference(entry)
        for key, entry in _entries().items()
        if cite_by_name(key) in text or cite(key).strip("()") in text
    )


def _reference(entry: Entry) -> str:
    authors = ", ".join(
        _plain(" ".join(person.prelast_names + person.last_names))
        + " "
        + "".join(_plain(name)[0] for name in person.bibtex_first_names)
        for person in entry.persons["author"]
    )
    field = {name: _plain(value) for name, value in entry.fields.items()}
    place = f"{field.get('journal', field.get('booktitle', ''))} {field['year']}".strip()
    for name, joint in (("volume", ";"), ("pages", ":"), ("doi", ". doi:")):
        place += joint + field[name] if name in field else ""
    return f"{authors}. {field['title']}. {place}."
