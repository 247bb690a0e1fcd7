"""Groups of participants by a measure: tertiles, with those who have none apart."""

from dataclasses import dataclass

import numpy as np

#: The name of the group without any of the measure.
NONE = "zero"
_OWN_GROUP = 0.2  # the share of participants from which those without any are a group


@dataclass(frozen=True)
class Groups:
    """Groups from the lowest values to the highest."""

    #: Each participant's group, from 0.
    codes: np.ndarray
    names: list[str]
    #: Each group's lowest and highest value.
    ranges: list[tuple[float, float]]
    #: False if too few values differ to give tertiles, so that each value is a group.
    are_tertiles: bool


def group_measure(values: np.ndarray, present: np.ndarray) -> Groups:
    """Tertiles; where a fifth or more are not ``present``, those and tertiles of the rest.

    A value on a cut point belongs to the lower group, so equal values always share one.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    names = [f"{value:g}" for value in distinct]
    if len(distinct) > 3:
        apart = present.any() and values.min() >= 0 and np.mean(~present) >= _OWN_GROUP
        none = ~present & apart
        tertile = np.searchsorted(np.quantile(values[~none], [1 / 3, 2 / 3]), values) + 1
        levels, codes = np.unique(np.where(none, 0, tertile), return_inverse=True)
        names = [f"T{level}" if level else NONE for level in levels]
    ranges = [(values[codes == k].min(), values[codes == k].max()) for k in range(len(names))]
    return Groups(codes, names, ranges, len(distinct) > 3)
