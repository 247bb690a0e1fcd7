"""The pages that are written from the code and the run, not by hand."""

from pathlib import Path

from neurovasc.book.pages.data import data_tables
from neurovasc.book.pages.ledger import ledger_page
from neurovasc.book.pages.speed import measured_tables
from neurovasc.resources import PACKAGE

_API_SECTIONS = {
    "core": "Images and cohorts",
    "io": "Reading and writing",
    "registration": "Registration",
    "vessels": "Vessels",
    "icac": "Carotid calcium",
    "metrics": "Metrics",
    "stats": "Statistics",
    "simulate": "Simulator",
    "pretrained": "Shipped models",
    "annotate": "Annotation",
    "report": "Figures and reports",
    "book": "Notebooks and the book",
}


def generated_pages(outputs: Path) -> dict[str, str]:
    """MyST text by file name, for the notebook outputs in ``outputs``."""
    pages = {"ledger.md": ledger_page(outputs)} | data_tables() | measured_tables()
    for section, title in _API_SECTIONS.items():
        paths = PACKAGE.glob("*.py") if section == "core" else (PACKAGE / section).rglob("*.py")
        modules = [p.relative_to(PACKAGE.parent) for p in paths if not p.name.startswith("_")]
        names = sorted(".".join(module.with_suffix("").parts) for module in modules)
        pages[f"api/{section}.md"] = f"# {title}\n" + "".join(map(_module_section, names))
    return pages


def _module_section(name: str) -> str:
    return f"\n## {name}\n\n```{{eval-rst}}\n.. automodule:: {name}\n   :members:\n```\n"
