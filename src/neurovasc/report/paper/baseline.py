"""Table 1 of a survival study: who the participants are, overall and by group of a measure."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from neurovasc.report.paper.risk_words import PER_YEAR, RiskWords
from neurovasc.report.words import decimals_for, decimals_of_spread, number
from neurovasc.tables.table import find_column, optional_column, texts

#: How the scans were made, as the calcium method records it.
PROTOCOL = ("slice_mm", "kvp", "kernel")
_MOST_PROTOCOLS = 6

#: A label; the cell for the chosen participants, or None for a heading; and how many lack it.
_Row = tuple[str, Callable[[np.ndarray], str] | None, int | None]


def baseline_table(words: RiskWords) -> pd.DataFrame:
    """Text cells for everyone (``value``) and for each group of the first measure.

    ``missing`` counts those who were left out for lacking a variable of the models; for a
    protocol, those of the analysed who lack it.
    """
    measure, groups = next(iter(words.risk.groups.items()))
    columns = {"value": groups.codes >= 0}
    columns |= {name: groups.codes == code for code, name in enumerate(words.groups(measure))}
    rows: list[_Row] = [("Participants, n", lambda chosen: f"{chosen.sum():,}", None)]
    rows += [*_measures(words), *_covariates(words), *_follow_up(words), *_protocols(words)]
    cells = [
        [
            label,
            *(cell(chosen) if cell else "" for chosen in columns.values()),
            "" if missing is None else f"{missing:,}",
        ]
        for label, cell, missing in rows
    ]
    return pd.DataFrame(cells, columns=["characteristic", *columns, "missing"])


def _measures(words: RiskWords) -> Iterator[_Row]:
    data = words.risk.data
    for name, column in data.measures.items():
        values, missing = column.to_numpy(float), data.missing[find_column(data.rows, name)]
        label, present = words.labels(name), data.presence[name].to_numpy(bool)
        yield f"{label}, median (IQR)", _quartiles(values, words.decimals(name)), missing
        if values.min() >= 0 and not present.all():
            yield "· present, n (%)", _count(present), None


def _covariates(words: RiskWords) -> Iterator[_Row]:
    data = words.risk.data
    for name, values in data.variables.items():
        label, missing = words.labels(name), data.missing[name]
        if values.dtype == object:
            yield from _levels(label, values, data.levels[name], missing)
        elif set(values) <= {0, 1}:
            yield f"{label}, n (%)", _count(values.to_numpy() == 1), missing
        else:
            yield f"{label}, mean ± SD", _mean(values.to_numpy(float)), missing


def _follow_up(words: RiskWords) -> Iterator[_Row]:
    data = words.risk.data
    time, event = data.follow_up.duration, data.follow_up.event
    # The durations and the events are the first two columns that were checked for gaps.
    no_time, no_event, *_ = data.missing.values()
    decimals = min(decimals_for(time), decimals_of_spread(time))
    yield f"{words.time_axis}, median (IQR)", _quartiles(time, decimals), no_time
    years = time / PER_YEAR.get(words.time_unit, 1)
    total = "Person-years" if words.time_unit else "Person-time"
    yield total, lambda chosen: number(years[chosen].sum(), 0 if years.sum() > 100 else 1), None
    yield "Events, n (%)", _count(event), no_event
    if words.time_unit:
        yield (
            "Events per 1,000 person-years",
            lambda chosen: number(1000 * event[chosen].sum() / (years[chosen].sum() or np.nan), 1),
            None,
        )
    if data.follow_up.competing is not None:
        yield "Competing events, n (%)", _count(data.follow_up.competing), None


def _protocols(words: RiskWords) -> Iterator[_Row]:
    data = words.risk.data
    for name in PROTOCOL:
        column = optional_column(data.rows, name)
        if column is None or column in data.variables:
            continue
        cells = texts(data.rows, column)
        amounts = pd.to_numeric(cells, errors="coerce").round(2)
        cells = cells.mask(amounts.notna(), amounts.map("{:g}".format))
        counts = cells[cells != ""].value_counts()
        common = counts.index[: _MOST_PROTOCOLS - (len(counts) > _MOST_PROTOCOLS)]
        levels = sorted(common, key=lambda level: (amounts[cells == level].fillna(0).max(), level))
        if len(common) < len(counts):
            cells = cells.where(cells.isin([*common, ""]), "other")
            levels.append("other")
        if levels:
            yield from _levels(words.labels(column), cells, levels, int((cells == "").sum()))


def _levels(label: str, values: pd.Series, levels: Sequence[str], missing: int) -> Iterator[_Row]:
    yield f"{label}, n (%)", None, missing
    for level in levels:
        yield f"· {level}", _count(values.to_numpy() == level), None


def _count(marked: np.ndarray) -> Callable[[np.ndarray], str]:
    return lambda chosen: f"{marked[chosen].sum():,} ({100 * marked[chosen].mean():.1f})"


def _mean(values: np.ndarray) -> Callable[[np.ndarray], str]:
    decimals = decimals_of_spread(values)

    def cell(chosen: np.ndarray) -> str:
        own = pd.Series(values[chosen])
        return " ± ".join(filter(None, (number(own.mean(), decimals), number(own.std(), decimals))))

    return cell


def _quartiles(values: np.ndarray, decimals: int) -> Callable[[np.ndarray], str]:
    def cell(chosen: np.ndarray) -> str:
        quartiles = np.quantile(values[chosen], [0.5, 0.25, 0.75])
        return "{} ({}, {})".format(*(number(value, decimals) for value in quartiles))

    return cell
