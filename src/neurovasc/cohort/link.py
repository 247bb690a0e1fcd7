"""The one file that ties drafted ids to patients. Nothing else reads their identifiers."""

import re
import warnings
from pathlib import Path

import pandas as pd
import pydicom
from pydicom.config import disable_value_validation

from neurovasc.errors import InputError
from neurovasc.io.dicom.stacks import Study
from neurovasc.tables.table import write_table

_COLUMNS = {
    "patient_id": "PatientID",
    "accession_number": "AccessionNumber",
    "study_date": "StudyDate",
}


class Link:
    """Collects the identifiers of studies, and writes them to a file that the user named."""

    def __init__(self, path: Path) -> None:
        if path.exists() or path.suffix.lower() != ".csv":
            raise InputError(f"--link must name a new .csv file, and {path} is none.")
        self._path = path
        self._rows: list[dict[str, str]] = []

    def add(self, name: str, study: Study | None) -> None:
        """Add a row. An image file has no identifiers, and keeps a row with empty cells."""
        self._rows.append({"id": name, **(_identifiers(study) if study else {})})

    def write(self) -> str:
        """Write the file, for its owner alone to read, and return what the user should know."""
        table = pd.DataFrame(self._rows, columns=["id", *_COLUMNS]).fillna("")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(mode=0o600, exist_ok=False)
        write_table(table, self._path)
        lacking = int((table["patient_id"] == "").sum())
        return (
            "The link file holds patient identifiers: keep it apart from the results, and share it "
            "with no one who may not know them."
        ) + f" {lacking} of its {len(table)} rows have no patient id." * bool(lacking)


def _identifiers(study: Study) -> dict[str, str]:
    # The scanner's own images are surer to have them than a report or a screen capture.
    member = study.stacks[0].first.member if study.stacks else study.members[0]
    # pydicom would quote an invalid value in a warning.
    with (
        member.open() as file,
        disable_value_validation(),
        warnings.catch_warnings(action="ignore"),
    ):
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        found = {name: str(header.get(keyword) or "") for name, keyword in _COLUMNS.items()}
    day = re.sub(r"^(\d{4})\.?(\d\d)\.?(\d\d)$", r"\1-\2-\3", found["study_date"].strip())
    return found | {"study_date": day}
