"""The agreement of raters in a table, and the test between two agreements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.stats.agreement import MIN_ROWS, bland_altman, icc, icc_f_interval, spearman
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate
from neurovasc.tables.reading import Reading
from neurovasc.tables.rows import Rows, read_rows
from neurovasc.tables.table import TableLike, find_column, listed, source_of, split_names
from neurovasc.tables.values import number_columns


@dataclass(frozen=True)
class Agreement:
    """The ICC of all raters, and Spearman's correlation of each with the first."""

    #: The rows that were analysed, with an account of the others.
    rows: Rows
    ratings: pd.DataFrame
    #: Each estimate has a ``value``, and the ``low`` and ``high`` of its 95% bootstrap interval.
    icc: Estimate
    f_interval: tuple[float, float]
    spearman: dict[str, Estimate]
    #: The agreement to compare with, on the same resamples.
    second: "Agreement | None"

    def correlations(self) -> pd.DataFrame:
        """A row for each statistic and kind of interval."""
        first, raters = self.ratings.columns[0], ", ".join(self.ratings.columns)
        n = len(self.ratings.dropna())
        rows = [
            ["ICC(2,1)", raters, n, "bootstrap", *_cells(self.icc)],
            ["ICC(2,1)", raters, n, "F", self.icc.value, *self.f_interval, None],
        ]
        for other, estimate in self.spearman.items():
            n = len(self.ratings[[first, other]].dropna())
            rows.append(["Spearman", f"{first}, {other}", n, "bootstrap", *_cells(estimate)])
        columns = ["statistic", "raters", "n", "interval", "value", "low", "high", "failed_draws"]
        return pd.DataFrame(rows, columns=columns).astype({"failed_draws": "Int64"})

    def limits(self) -> pd.DataFrame:
        """Bland-Altman's numbers for the first rater minus each other, raw and of cube roots."""
        first, *others = self.ratings.columns
        rows = []
        for other in others:
            for scale in ("as measured", "cube roots"):
                result = bland_altman(
                    self.ratings[first], self.ratings[other], scale == "cube roots"
                )
                low, high = result.limits
                inside = np.mean((result.differences >= low) & (result.differences <= high))
                numbers = [len(result.means), result.bias, result.sd, low, high, inside]
                rows.append([f"{first} − {other}", scale, *numbers])
        columns = ["difference", "scale", "n", "bias", "sd", "low", "high", "share_inside"]
        return pd.DataFrame(rows, columns=columns)

    def comparison(self) -> pd.DataFrame:
        """This agreement minus the ``second``, with the bootstrap's P."""
        if self.second is None:
            raise InputError("There is no second agreement. Name its columns with compare.")
        pairs = {"ICC(2,1)": (self.icc, self.second.icc)}
        if len(self.spearman) == len(self.second.spearman) == 1:
            (a,), (b,) = self.spearman.values(), self.second.spearman.values()
            pairs["Spearman"] = a, b
        rows = [
            [name, a.value, b.value, *_cells(a - b), (a - b).p] for name, (a, b) in pairs.items()
        ]
        columns = ["statistic", "first", "second", "difference", "low", "high", "failed_draws", "p"]
        return pd.DataFrame(rows, columns=columns)

    def results(self) -> dict[str, Any]:
        """The main numbers by name. Those of a pair are there if there are exactly two raters."""
        results = {
            "columns": list(self.ratings.columns),
            "n": len(self.ratings.dropna()),
            "missing": {name: int(count) for name, count in self.ratings.isna().sum().items()},
            "icc": self.icc.value,
            "icc_interval": [self.icc.low, self.icc.high],
            "icc_f_interval": list(self.f_interval),
        }
        if len(self.spearman) == 1:
            (rho,) = self.spearman.values()
            raw, root = self.limits().itertuples()
            results |= {"spearman": rho.value, "spearman_interval": [rho.low, rho.high]}
            results |= {"bias": raw.bias, "sd": raw.sd, "limits": [raw.low, raw.high]}
            results |= {"cube_root_bias": root.bias, "cube_root_sd": root.sd}
        if self.second:
            results["second"] = self.second.results()
            results["comparison"] = self.comparison().to_dict("records")
        return results


def _cells(estimate: Estimate) -> list[float]:
    return [estimate.value, estimate.low, estimate.high, estimate.failed]


def measure_agreement(
    table: TableLike,
    columns: str | Sequence[str],
    compare: str | Sequence[str] = (),
    *,
    other_table: TableLike | None = None,
    decisions: TableLike | None = None,
    replications: int = REPLICATIONS,
    seed: int = 0,
    **reading: Any,
) -> Agreement:
    """Measure how well raters agree: ICC(2,1), Spearman's correlation and Bland-Altman limits.

    Parameters
    ----------
    table, other_table
        A file or data frame with a row for each participant, and more columns to join by id.
    columns
        The raters, as a list or ``"a,b"``. Differences are the first minus each other one.
    compare
        The raters of a second agreement, to test against the first.
    decisions
        The file that the quality-control page saved. Failed and rejected scans are left out.
    replications, seed
        The size and seed of the bootstrap.
    **reading
        As in the notebook ``agreement``: ``missing``, ``decimal``, ``header_row`` and
        ``leading_zeros``.

    Returns
    -------
    Agreement

    Examples
    --------
    >>> import neurovasc as nv, pandas as pd
    >>> table = pd.DataFrame({"manual": [10, 52, 200, 0], "automatic": [12, 50, 190, 2]})
    >>> nv.measure_agreement(table, "manual,automatic").results()["bias"]
    2.0
    """
    wanted = list(dict.fromkeys(split_names(columns) + split_names(compare)))
    rows = read_rows(table, other_table, decisions, wanted, reading=Reading(**reading))
    number_columns(rows.table, wanted)  # one message then holds the doubts of all raters

    def measure(names: str | Sequence[str], second: Agreement | None = None) -> Agreement:
        ratings, draws = read_ratings(rows.table, split_names(names)), (replications, seed)
        first, *others = ratings.columns
        ranks = {name: spearman(ratings[first], ratings[name], *draws) for name in others}
        return Agreement(
            rows, ratings, icc(ratings, *draws), icc_f_interval(ratings), ranks, second
        )

    return measure(columns, measure(compare) if compare else None)


def read_ratings(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The raters' columns as numbers, NaN where missing, under the names that were asked for."""
    name, own = source_of(table).name, [find_column(table, column) for column in columns]
    if len(set(own)) < max(2, len(own)):
        raise InputError(
            f"{name}: name two or more different columns to compare, as columns=a,b. "
            f"It has {listed(list(table.columns), 30)}."
        )
    ratings = number_columns(table, own)
    complete = ratings.dropna()
    if len(complete) < MIN_ROWS:
        raise InputError(
            f"{name}: only {len(complete)} rows have a value in each of {listed(own)}, and "
            f"agreement needs {MIN_ROWS}. Leave out the column with the fewest values."
        )
    for column in complete.columns[complete.nunique() == 1]:
        raise InputError(f"{name}, column {column!r}: is constant. Name a column of measurements.")
    return ratings.set_axis(list(columns), axis="columns")
