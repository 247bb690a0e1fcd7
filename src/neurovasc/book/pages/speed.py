"""The book's tables of stored timings, written from ``data_manifest/measured``."""

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.resources import MANIFEST, read_measured

#: The parts of ``benchmarks/large_jobs.py`` that share a table, in the order of a study.
_LARGE_JOBS = ("inspect", "cohort", "evaluate", "adapt_icac", "adapt_vessels", "risk", "grids")
_WAYS = ("function", "command", "notebook")
_NOT_STORED = "No timing is stored for this.\n"
_SECONDS = {"job": "{job}", "size": "{size}", "seconds": "{seconds:.2f}"}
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
        "large_jobs.txt": _large_jobs(),
        "quality_page.txt": _table("large_quality", "timings", _SECONDS),
        "everyday.txt": _table("everyday", "jobs", _SECONDS),
        "clicks.txt": _table("speed_annotate", "clicks", _CLICKS),
    }


def _table(name: str, part: str, columns: dict[str, str]) -> str:
    """One list of a stored result; ``columns`` maps each heading to the format of its cells."""
    if not _is_stored(name):
        return _NOT_STORED
    record = read_measured(name)
    rows = [[cell.format(**row) for cell in columns.values()] for row in record["results"][part]]
    return f"{markdown_table(list(columns), rows)}\n`{record['command']}` on {record['machine']}.\n"


def _large_jobs() -> str:
    """A row for each job and size, with the seconds of each way to run it."""
    records = [read_measured(name) for part in _LARGE_JOBS if _is_stored(name := f"large_{part}")]
    if not records:
        return _NOT_STORED
    timings: dict[tuple[str, str], dict[str, dict]] = {}
    for record in records:
        for timing in record["results"]["timings"]:
            timings.setdefault((timing["job"], timing["size"]), {})[timing["way"]] = timing
    rows = []
    for names, ways in timings.items():
        seconds = [f"{ways[way]['seconds']:.1f}&nbsp;s" if way in ways else "" for way in _WAYS]
        rows.append([*names, *seconds, f"{max(each['peak_gb'] for each in ways.values()):.1f}"])
    machines = " or ".join(dict.fromkeys(record["machine"] for record in records))
    table = markdown_table(["job", "size", *_WAYS, "peak GB"], rows)
    return f"{table}\n`python benchmarks/large_jobs.py` on {machines}.\n"


def _is_stored(name: str) -> bool:
    return (MANIFEST / "measured" / f"{name}.json").is_file()
