"""The book's tables of stored timings, written from ``data_manifest/measured``."""

from neurovasc.resources import MANIFEST, read_measured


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
    return {"speed_ratios.txt": summary, "speed_details.txt": details, "scaling.txt": _scaling()}


def _scaling() -> str:
    record = read_measured("scaling")
    rows = "".join(
        f"| {row['scans']} | {row['seconds_per_scan']:.2f} | {row['peak_gb']:.2f} |\n"
        for row in record["results"]["cohorts"]
    )
    head = "| scans | seconds for each | peak GB, all processes |\n|--:|--:|--:|\n"
    return f"{head}{rows}\n`{record['command']}` on {record['machine']}.\n"
