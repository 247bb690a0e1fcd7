"""Arithmetic on the printed numbers of Meijs et al. (2017)."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

from neurovasc.book.audit.check import Check, entry_share, implied, overlap, span, total, verdict
from neurovasc.manifest.published import published, published_table


def audit_meijs() -> list[Check]:
    """Every check of the vessel paper."""
    return [*check_counts(), *check_sizes(), *check_daggers(), *check_subvolumes()]


def _value(name: str) -> float:
    return published(f"meijs.{name}").value


def check_counts() -> Iterator[Check]:
    """The numbers of patients against each other."""
    patients, tested, annotated = map(_value, ("patients", "tested", "annotated"))
    men, failures = published("meijs.men"), published("meijs.failures")
    scored, *parts = published_table("meijs.table3", 0).loc["n"]
    yield entry_share(men, patients, "Describes the cohort; no result uses it.")
    left_out = -_value("excluded"), -_value("training")
    yield replace(
        total("Patient Data", "Patients tested", tested, patients, *left_out, key="meijs.tested"),
        inputs=("meijs.patients", "meijs.excluded", "meijs.training"),
    )
    yield total("Table 3", "Patients in the five subvolumes", scored, *parts)
    percent = 100 * failures.value / tested
    recomputed = f"{failures.value:.0f} / {tested:.0f} = {percent:.1f}%"
    yield Check(
        failures.place,
        "Failures",
        failures.text,
        recomputed,
        verdict(percent < failures.numbers[1]),
        key=failures.key,
    )
    yield Check(
        "Table 3",
        "Annotated patients who were not scored",
        f"{annotated:.0f} annotated, {scored:.0f} scored, {failures.value:.0f} failed",
        f"{annotated:.0f} − {scored:.0f} = {annotated - scored:.0f}, "
        f"or {1 - scored / annotated:.1%} of the annotated",
        "remark",
        "The gap equals the number of failures, which suggests that all were among the annotated; "
        "the text does not say. As the paper states, Table 3 describes the successes alone.",
        inputs=("meijs.annotated",),
    )


def check_sizes() -> Iterator[Check]:
    """Sizes and distances against the size of a voxel."""
    voxel, volume = published("meijs.voxel").numbers, published("meijs.component_volume")
    found = _value("component_voxels") * math.prod(voxel)
    holds = overlap(span(volume.text), (found, found))
    yield Check(
        volume.place,
        volume.what,
        volume.text,
        f"{_value('component_voxels'):g} × {published('meijs.voxel')} = {found:.2f}",
        verdict(holds),
        key=volume.key,
        inputs=("meijs.voxel", "meijs.component_voxels"),
    )
    distance = published_table("meijs.table2", 0).at["95% HD (mm)", "Inter-observer"]
    yield Check(
        "Discussion",
        "95% HD between the observers",
        f"{distance} mm, “a few voxels”",
        f"{distance / max(voxel):.0f} to {distance / min(voxel):.0f} voxels",
        verdict(distance / max(voxel) < 10),
        "So far apart, the observers more likely differed on which small branches to mark than on "
        "a vessel's border. The measured distance is not in question.",
    )
    largest = published_table("meijs.table3", 0).loc["MHD (mm)"].max()
    claim, printed = "MHD within a voxel in every subvolume", f"≤ {min(voxel)} mm"
    yield Check("Discussion", claim, printed, f"≤ {largest} mm", verdict(largest <= min(voxel)))


def paired_p_range(first: str, second: str, n: int, allowance: bool = True) -> tuple[float, float]:
    """The least and greatest P of a paired t-test between two printed ``mean ± SD``.

    Whatever the pairing, the SD of the differences lies between the difference and the sum of the
    two SDs. With ``allowance``, each number may be anywhere that rounds to it, and the SDs may
    have been divided by n, as those of Table 3 seem to be.
    """
    spans = [span(text, number) for number in (0, 1) for text in (first, second)]
    mean1, mean2, sd1, sd2 = spans if allowance else [(sum(ends) / 2,) * 2 for ends in spans]

    def gap(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
        low, high = implied(lambda x, y: abs(x - y), a, b)
        return 0.0 if overlap(a, b) else low, high

    shift, least_sd = gap(mean1, mean2), gap(sd1, sd2)[0]
    t = np.array([shift[1] / least_sd if least_sd else np.inf, shift[0] / (sd1[1] + sd2[1])])
    low, high = 2 * stats.t.sf(t * np.sqrt([n, n - allowance]), n - 1)
    return float(low), float(high)


def check_daggers() -> Iterator[Check]:
    """Table 2's marks of significance against the range that P can have."""
    table = published_table("meijs.table2")
    n, rows = int(table.at["n", "Inter-observer"]), table.drop("n")
    for column in ("Method vs. observer 1", "Method vs. observer 2"):
        for measure, text in rows[column].items():
            between = rows.at[measure, "Inter-observer"]
            low, high = paired_p_range(text, between, n)
            holds = low < 0.05 if "†" in text else high >= 0.05
            recomputed = f"P from {low:.3f} to {high:.3f}".replace("from 0.000", "up")
            meaning = ""
            if not holds and "†" not in text:
                as_printed = paired_p_range(text, between, n, allowance=False)[1]
                better = (span(text) > span(between)) == (measure == "DSC")
                meaning = (
                    f"Significant whatever the pairing (P ≤ {as_printed:.3f} with the numbers as "
                    "printed), so a dagger seems to be missing. The difference favours the "
                    f"{'method' if better else 'observers'}."
                )
            claim = f"{measure}, {column.lower()}, against the observers' {between}"
            printed = text if "†" in text else f"{text}, no dagger"
            yield Check("Table 2", claim, printed, recomputed, verdict(holds), meaning)


def check_subvolumes() -> Iterator[Check]:
    """Table 3's overall column against its five subvolumes."""
    table = published_table("meijs.table3")
    n = table.loc["n"].iloc[1:].astype(int).to_numpy()

    def mean(*means: float) -> float:
        return float(np.average(means, weights=n))

    def sd(*numbers: float) -> float:
        means, sds = np.split(np.array(numbers), 2)
        # The printed SDs fit together with divisor n, and not with n - 1.
        return math.sqrt(mean(*(sds**2 + (means - mean(*means)) ** 2)))

    for measure, (overall, *parts) in table.drop("n").iterrows():
        means = [span(part) for part in parts]
        if "±" in overall:
            pooled = implied(mean, *means), implied(sd, *means, *(span(part, 1) for part in parts))
            holds = overlap(span(overall), pooled[0]) and overlap(span(overall, 1), pooled[1])
            recomputed = " ± ".join(f"{sum(ends) / 2:.3f}" for ends in pooled)
            claim = f"{measure} overall, pooled from the subvolumes (SDs with divisor n)"
        else:  # pooled over voxels, whose numbers are not printed
            holds = overlap(span(overall), (min(means)[0], max(means)[1]))
            recomputed, claim = (
                f"{min(parts)} to {max(parts)}",
                f"{measure} overall lies within the subvolumes' range",
            )
        yield Check("Table 3", claim, overall, recomputed, verdict(holds))
