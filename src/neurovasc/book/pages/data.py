"""The book's lists of data sets and of input limits, written from the manifest and the code."""

from pathlib import Path

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.io import limits
from neurovasc.io.dicom.storage import MAX_INFLATED_BYTES, MAX_INFLATION
from neurovasc.manifest.fetch import read_datasets, read_manifest


def data_tables() -> dict[str, str]:
    """MyST text by file name, for ``book/data.md`` and ``book/inputs.md`` to include."""
    sets = [
        [
            f"`{name}`<br><small>{entry.about} {entry.use}</small>",
            f"{entry.credit} *Terms:* {entry.licence}",
            f"{entry.source} Saved in `{Path(entry.file).parent}/`.",
        ]
        for name, entry in read_datasets().items()
    ]
    public = markdown_table(["set", "credit and terms", "source"], sets)
    private = "".join(
        f"{entry['name']} {{cite:p}}`{entry['paper']}`\n: {entry['about']} {entry['scans']}\n"
        f": {entry['labels']}\n\n"
        for entry in read_manifest()["private"].values()
    )
    rows = {
        "Voxels in one volume": f"{limits.MAX_VOXELS:,}",
        "Time points": f"{limits.MAX_TIME_POINTS:,}",
        "Voxels in all time points together": f"{limits.MAX_SERIES_VOXELS:,}",
        "Files in one folder or zip": f"{limits.MAX_FILES:,}",
        "Unzipped size of one zip": f"{limits.MAX_UNZIPPED_BYTES / 1e9:g} GB",
        "Inflated size of a deflated DICOM file": (
            f"{MAX_INFLATED_BYTES / 1e6:g} MB, or {MAX_INFLATION} times its size if that is more"
        ),
        "Side of a voxel": "{:g} to {:g} mm".format(*limits.SPACING_MM),
    }
    table = markdown_table(["what", "limit"], rows.items())
    return {"public_data.txt": public, "private_data.txt": private, "input_limits.txt": table}
