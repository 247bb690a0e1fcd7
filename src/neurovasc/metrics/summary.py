"""Rows of a summary table. A value that does not exist is counted, never dropped in silence."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Summary(NamedTuple):
    """One measure of one group. A pooled measure has no ``sd``."""

    measure: str
    #: The scans behind the value, and those for which the measure does not exist.
    n: int
    missing: int
    value: float
    sd: float = np.nan


def mean_of(measure: str, values: pd.Series) -> Summary:
    """The mean and sample SD of the values that exist."""
    values = values.astype(float)
    return Summary(measure, values.count(), values.isna().sum(), values.mean(), values.std())


def summary_table(groups: dict[str, list[Summary]]) -> pd.DataFrame:
    """One row for each group and measure."""
    rows = [(name, *summary) for name, summaries in groups.items() for summary in summaries]
    return pd.DataFrame(rows, columns=["group", *Summary._fields])
