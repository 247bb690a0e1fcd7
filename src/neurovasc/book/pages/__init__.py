"""The pages that are written from the code and the run, not by hand."""

from pathlib import Path

from neurovasc.book.pages.data import data_tables
from neurovasc.book.pages.ledger import ledger_page
from neurovasc.book.pages.settings import settings_tables
from neurovasc.book.pages.speed import measured_tables


def generated_pages(outputs: Path) -> dict[str, str]:
    """MyST text by file name, for the notebook outputs in ``outputs``."""
    return (
        {"ledger.md": ledger_page(outputs)} | data_tables() | measured_tables() | settings_tables()
    )
