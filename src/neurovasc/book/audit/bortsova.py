"""Arithmetic on the printed numbers of Bortsova et al. (2021)."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

from neurovasc.book.audit.check import (
    Check,
    entry_share,
    implied,
    overlap,
    share,
    span,
    total,
    verdict,
)
from neurovasc.manifest.published import Published, published, published_table
from neurovasc.stats.paired import wilcoxon_grades

_Z = 1.96


def audit_bortsova() -> list[Check]:
    """Every check of the calcium paper."""
    return [
        *check_cohort(),
        *check_segmentation(),
        *check_external(),
        *check_correlations(),
        *check_review(),
        *check_hazards(),
    ]


def _entry(name: str) -> Published:
    return published(f"bortsova.{name}")


def _sizes() -> tuple[int, int]:
    everyone, twice = published_table("bortsova.table2", 0).loc["n"].iloc[:2]
    return int(everyone), int(twice)


def check_cohort() -> Iterator[Check]:
    """The participants' counts against their percentages and totals."""
    everyone, twice = _sizes()
    table = published_table("bortsova.table1")["Value"]
    analysed = int(table["Sample size"])
    from_table1 = (
        f"The count is that of Table 1, which describes the {analysed} in the stroke analysis. "
        "No result uses it."
    )
    for name, n, meaning in (
        ("women", everyone, from_table1),
        ("scanner64", everyone, from_table1),
        ("subset_women", twice, ""),
        ("subset_scanner64", twice, "Describes the subset; no result uses it."),
        ("without_icac", everyone, ""),
    ):
        yield entry_share(_entry(name), n, meaning)
    first, second = _entry("age_abstract"), _entry("age_results")
    yield Check(
        second.place,
        second.what,
        second.text,
        f"{second.text} against {first.text} in the abstract",
        verdict(first.value == second.value),
        "One cohort with two mean ages, perhaps one mean rounded two ways. No result uses it.",
        inputs=(first.key, second.key),
    )
    parts = _entry("with_icac").value, _entry("without_icac").value
    yield replace(
        total("Table 2", "Participants with and without calcium", everyone, *parts),
        inputs=("bortsova.with_icac",),
    )
    for row, text in table[table.str.contains("%")].items():
        yield share("Table 1", str(row), text, analysed)


def _precision(recall: float, volume: float, false: float, false_free: float = 0) -> float:
    """Precision in %, from mean volumes for each participant with calcium."""
    found = recall / 100 * volume
    return 100 * found / (found + false + false_free)


def _matches(place: str, claim: str, text: str, ends: tuple[float, float]) -> Check:
    return Check(place, claim, text, f"{sum(ends) / 2:.2f}", verdict(overlap(span(text), ends)))


def check_segmentation() -> Iterator[Check]:
    """F1 and precision against the other cells of Tables 2 and E1."""
    table = published_table("bortsova.table2")
    volume = span(table.at["Volume with ICAC, mm³", "Model"])
    free = _entry("without_icac").value / _entry("with_icac").value
    for name, row in published_table("bortsova.table_e1").iterrows():
        recall, precision = span(row["Recall, %"]), span(row["Precision, %"])
        f1 = implied(lambda r, p: 2 * r * p / (r + p), recall, precision)
        yield _matches("Table E1", f"{name}: F1 from recall and precision", row["F1, %"], f1)
        false = span(row["FPV with ICAC, mm³"]), span(row["FPV without ICAC, mm³"])
        ends = implied(lambda r, v, a, b: _precision(r, v, a, b * free), recall, volume, *false)
        yield _matches(
            "Table E1", f"{name}: precision from mean volumes", row["Precision, %"], ends
        )
    model, observer = table["Model on 47"], table["Observer 2 on 47"]
    rows = "Recall, %", "Volume with ICAC, mm³", "FPV with ICAC, mm³"
    ends = implied(_precision, *(span(observer[row]) for row in rows))
    claim = "Second observer: precision from mean volumes"
    yield _matches("Table 2", claim, observer["Precision, %"], ends)
    yield Check(
        "Key points",
        "Recall and precision of the model against the second observer's",
        f"{_entry('recall')} and {_entry('precision')} against "
        f"{observer['Recall, %']} and {observer['Precision, %']}",
        f"{model['Recall, %']} and {model['Precision, %']} on the observer's own scans",
        "remark",
        "The key points compare all scans with the few read twice. On the same scans the model "
        "still leads over all voxels, by less in recall. In recall per participant it trails, "
        f"{model['Recall with ICAC, %']} against {observer['Recall with ICAC, %']}.",
    )


def check_external() -> Iterator[Check]:
    """The counts and precisions of the trauma scans."""
    failures, table = _entry("external_failures"), published_table("bortsova.table_e2")
    failed, scans, _ = failures.numbers
    yield entry_share(failures, scans)
    tested, tuning = int(table.at["Trauma", "n"]), _entry("external_tuning").value
    yield total("Table E2", "Scans tested", tested, scans, -failed, -tuning)
    for name, row in table.iloc[1:].iterrows():
        columns = "Recall, %", "Volume with ICAC, mm³", "FPV with ICAC, mm³"
        most = implied(_precision, *(span(row[column]) for column in columns))[1]
        holds = span(row["Precision, %"])[0] <= most
        yield Check(
            "Table E2",
            f"{name}: precision from mean volumes",
            row["Precision, %"],
            f"at most {most:.1f}",
            "agrees" if holds else "remark",
            ""
            if holds
            else "The table averages ten ensembles, and a mean of ratios can exceed the ratio of "
            "means if they differ widely. Either way, unsmoothed sharp scans fail.",
        )


def fisher_interval(r: float, n: int, ranks: bool = False) -> tuple[float, float]:
    """An approximate 95% interval of a correlation, by Fisher's z. For ranks its variance is
    raised by the factor 1 + r²/2."""
    half = _Z * math.sqrt((1 + ranks * r**2 / 2) / (n - 3))
    return math.tanh(math.atanh(r) - half), math.tanh(math.atanh(r) + half)


def check_correlations() -> Iterator[Check]:
    """The intervals of the correlations against Fisher's approximation."""
    everyone, twice = _sizes()
    for name, n in (
        ("icc", everyone),
        ("observer_icc", twice),
        ("spearman", everyone),
        ("observer_spearman", twice),
    ):
        entry = _entry(name)
        low, high = fisher_interval(entry.value, n, ranks="spearman" in name)
        # The approximation is rough for skewed data, so only a gross gap counts.
        holds = np.allclose(entry.numbers[1:], [low, high], rtol=0, atol=0.03)
        meaning = (
            f"Far too wide for {n} scans, and it starts where the observers' ICC interval does: "
            "probably a slip in one digit. The correlation itself is not in question."
        )
        claim, recomputed = f"Interval of {entry.what}", f"about {low:.3f} to {high:.3f}"
        yield Check(
            entry.place, claim, entry.text, recomputed, verdict(holds), "" if holds else meaning
        )


def review_p_values() -> dict[str, float]:
    """Wilcoxon's P for each column of Table 3, from its printed counts."""
    counts = published_table("bortsova.table3", 0).iloc[1:6].astype(int)
    return {name: wilcoxon_grades(np.repeat([2, 1, 0, -1, -2], n)) for name, n in counts.items()}


def check_review() -> Iterator[Check]:
    """The visual review's tests and percentages, from the grades of Table 3."""
    table, p_values = published_table("bortsova.table3"), review_p_values()
    counts = published_table("bortsova.table3", 0).iloc[1:6]
    abstract = _entry("review_p")
    for name, p in p_values.items():
        n, printed = int(table.at["n", name]), table.at["P value", name]
        holds = p < sum(span(printed)) / 2 if "<" in printed else overlap(span(printed), (p, p))
        meaning = f"Still significant, and in line with the abstract's P = {abstract}."
        claim = f"Wilcoxon's P, {name.lower()}"
        yield Check("Table 3", claim, printed, f"{p:.2g}", verdict(holds), "" if holds else meaning)
        yield total("Table 3", f"Regions, {name.lower()}", n, *counts[name])
        for grade in counts.index:
            claim = f"{grade}, {name.lower()}"
            meaning = "The last digit only; as printed, the column adds up to 100."
            yield share("Table 3", claim, table.at[grade, name], n, meaning)
    p = p_values["All"]
    holds = overlap(span(abstract.text), (p, p))
    yield Check(
        abstract.place, abstract.what, abstract.text, f"{p:.2g}", verdict(holds), key=abstract.key
    )
    for name, column, grades in (
        ("review_preferred", "All", slice(0, 2)),
        ("false_regions_automatic", "False positives", slice(0, 2)),
        ("false_regions_manual", "False positives", slice(3, 5)),
        ("missed_regions_automatic", "False negatives", slice(0, 2)),
        ("missed_regions_manual", "False negatives", slice(3, 5)),
    ):
        entry = _entry(name)
        yield total(entry.place, f"{entry.what}, count", entry.value, *counts[column].iloc[grades])
        yield entry_share(entry, entry.numbers[1])


def check_hazards() -> Iterator[Check]:
    """The correlation that each P between two hazard ratios implies."""
    for name, label in (("hr_per_sd", "until 2016"), ("hr_2012", "until 2012")):
        manual, automatic, p = (_entry(f"{name}_{part}") for part in ("manual", "automatic", "p"))
        a, b = (math.log(e.numbers[2] / e.numbers[1]) / (2 * _Z) for e in (manual, automatic))
        error = math.log(manual.value / automatic.value) / stats.norm.isf(p.value / 2)
        correlation = (a**2 + b**2 - error**2) / (2 * a * b)
        yield Check(
            p.place,
            f"P of manual against automatic per SD, follow-up {label}",
            f"{manual} against {automatic}, P = {p}",
            f"needs a correlation of {correlation:.2f} between the two estimates",
            "remark" if abs(correlation) <= 1 else "differs",
            "Plausible for two readings of the same scans, so overlapping intervals do not "
            "contradict it. Text and appendix have different P because their follow-up differs.",
        )
