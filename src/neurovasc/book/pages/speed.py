"""The book's tables of stored timings, written from ``data_manifest/measured``."""

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.resources import MANIFEST, read_measured

_SCALING = {
    "scans": "{scans}",
    "seconds for each": "{seconds_per_scan:.2f}",
    "peak GB, all processes": "{peak_gb:.2f}",
}
_EVERYDAY = {"job": "{job}", "size": "{size}", "seconds": "{seconds:.2f}"}
_FORMS = {
    "form": "{form}",
    "GB": "{size_gb:.1f}",
    "seconds": "{seconds:.1f}",
    "times the `.nii`": "{of_nii:.2f}",
    "decoding alone": "{decoding}",
    "peak GB": "{peak_gb:.1f}",
}
_STARTS = {
    "scan": "{scan}",
    "seconds": "{seconds:.1f}",
    "importing TensorFlow alone": "{import_s:.1f}",
    "ratio": "{ratio:.2f}",
    "peak GB": "{peak_gb:.1f}",
}
_CLICKS = {
    "method": "{method}",
    "tool": "{tool}",
    "median s": "{median_s:.2f}",
    "slowest s": "{slowest_s:.2f}",
}


def measured_tables() -> dict[str, str]:
    """MyST text by file name, for ``book/speed.md`` to include."""
    paths = sorted((MANIFEST / "measured").glob("speed_*.json"), reverse=True)
    records = [read_measured(path.stem) for path in paths]
    summary, details = [], ""
    for record in records:
        for row in record["results"].get("ratios", ()):
            seconds = row["baseline_s"], row["neurovasc_s"]
            cells = [f"{each:.3g} s" for each in seconds]
            summary.append([row["job"], *cells, f"**{seconds[0] / seconds[1]:.1f}x**"])
            details += (
                f"{row['job']}\n: Baseline: {row['baseline']}.\n: Results: {row['agreement']}.\n"
                f": `{record['command']}` on {record['machine']}.\n\n"
            )
    return {
        "speed_ratios.txt": markdown_table(["job", "baseline", "neurovasc", "ratio"], summary),
        "speed_details.txt": details,
        "forms.txt": _table("speed_forms", "forms", _FORMS),
        "cold_start.txt": _table("speed_start", "starts", _STARTS),
        "scaling.txt": _table("scaling", "cohorts", _SCALING),
        "everyday.txt": _table("everyday", "jobs", _EVERYDAY),
        "clicks.txt": _table("speed_annotate", "clicks", _CLICKS),
    }


def _table(name: str, part: str, columns: dict[str, str]) -> str:
    """One list of a stored result; ``columns`` maps each heading to the format of its cells."""
    if not (MANIFEST / "measured" / f"{name}.json").is_file():
        return "No timing is stored for this.\n"
    record = read_measured(name)
    rows = [[cell.format(**row) for cell in columns.values()] for row in record["results"][part]]
    return f"{markdown_table(list(columns), rows)}\n`{record['command']}` on {record['machine']}.\n"
