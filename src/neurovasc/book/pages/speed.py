"""The book's tables of stored timings, written from ``data_manifest/measured``."""

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.resources import MANIFEST, read_measured

_SCALING = {
    "scans": "{scans}",
    "seconds for each": "{seconds_per_scan:.2f}",
    "peak GB, all processes": "{peak_gb:.2f}",
}
_EVERYDAY = {"job": "{job}", "size": "{size}", "seconds": "{seconds:.2f}"}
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
    summary = "| job | baseline | neurovasc | ratio | target |\n|---|--:|--:|--:|--:|\n"
    details = ""
    for record in records:
        for row in record["results"].get("ratios", ()):
            ratio = row["baseline_s"] / row["neurovasc_s"]
            missed = ", **missed**" if ratio < row["target"] else ""
            summary += (
                f"| {row['job']} | {row['baseline_s']:.3g} s | {row['neurovasc_s']:.3g} s "
                f"| **{ratio:.1f}x** | {row['target']:g}x{missed} |\n"
            )
            details += (
                f"{row['job']}\n: Baseline: {row['baseline']}.\n: Results: {row['agreement']}.\n"
                f": `{record['command']}` on {record['machine']}.\n\n"
            )
    return {
        "speed_ratios.txt": summary,
        "speed_details.txt": details,
        "scaling.txt": _table("scaling", "cohorts", _SCALING),
        "everyday.txt": _table("everyday", "jobs", _EVERYDAY),
        "clicks.txt": _table("speed_annotate", "clicks", _CLICKS),
    }


def _table(name: str, part: str, columns: dict[str, str]) -> str:
    """One list of a stored result; ``columns`` maps each heading to the format of its cells."""
    record = read_measured(name)
    rows = [[cell.format(**row) for cell in columns.values()] for row in record["results"][part]]
    return f"{markdown_table(list(columns), rows)}\n`{record['command']}` on {record['machine']}.\n"
