"""The book's tables of stored timings, written from ``data_manifest/measured``."""

from neurovasc.book.pages.markdown import markdown_table
from neurovasc.resources import read_measured

_RATIOS = ("speed_vessels", "speed_icac", "speed_cox", "speed_metrics", "speed_training")
#: The parts of ``benchmarks/large_jobs.py`` that share a table, in the order of a study.
_LARGE_JOBS = ("inspect", "cohort", "evaluate", "adapt_icac", "adapt_vessels", "risk", "grids")
_WAYS = ("function", "command", "notebook")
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
    "median s": "{median_s:.3f}",
    "slowest s": "{slowest_s:.3f}",
}


def measured_tables() -> dict[str, str]:
    """MyST text by file name, for ``book/speed.md`` to include."""
    summary, details = [], ""
    for record in map(read_measured, _RATIOS):
        for row in record["results"]["ratios"]:
            ours, baseline = row["neurovasc_s"], row["baseline_s"]
            ratio = f"**{baseline / ours:.{0 if baseline > 100 * ours else 1}f}x**"
            summary.append([row["job"], ratio, f"{ours:.3g} s", f"{baseline:.3g} s"])
            details += (
                f"{row['job']}\n: Baseline: {row['baseline']}. Results: {row['agreement']}. "
                f"`{record['command']}` on {record['machine']}.\n\n"
            )
    return {
        "speed_ratios.txt": markdown_table(["job", "faster", "neurovasc", "baseline"], summary),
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
    record = read_measured(name)
    rows = [[cell.format(**row) for cell in columns.values()] for row in record["results"][part]]
    return f"{markdown_table(list(columns), rows)}\n`{record['command']}` on {record['machine']}.\n"


def _large_jobs() -> str:
    """A row for each job and size, with the seconds of each way to run it."""
    records = [read_measured(f"large_{part}") for part in _LARGE_JOBS]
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
