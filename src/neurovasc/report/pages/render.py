"""Fill the HTML templates. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("neurovasc.report.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """The text of ``templates/<template>``, filled in."""
    return _TEMPLATES.get_template(template).render(**values)


def write_page(path: Path, template: str, **values: Any) -> Path:
    """Write a filled template to ``path``, and return that."""
    path.write_text(render(template, **values), encoding="utf-8")
    return path
