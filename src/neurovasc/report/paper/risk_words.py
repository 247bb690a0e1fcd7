"""What the tables, figures and sentences of one survival analysis call things."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from neurovasc.report.words import (
    FORMS,
    Labels,
    decimals_for,
    decimals_of_spread,
    listing,
    number,
    p_value,
)
from neurovasc.stats.groups import NONE
from neurovasc.stats.risk import Adjustment, RiskAnalysis

#: How many of each unit of time make a year.
PER_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}


@dataclass(frozen=True)
class RiskWords:
    """An analysis, with the labels of its columns."""

    risk: RiskAnalysis
    labels: Labels

    @property
    def time_unit(self) -> str:
        """A key of ``PER_YEAR`` if the label of the durations names exactly one, else ``""``."""
        label = self.labels(self.risk.data.time_label).lower()
        units = [unit for unit in PER_YEAR if re.search(rf"(?<![a-z]){unit}?(?![a-z])", label)]
        return units[0] if len(units) == 1 else ""

    @property
    def time_axis(self) -> str:
        """As ``Follow-up (years)``."""
        return f"Follow-up ({self.time_unit or self.labels.inline(self.risk.data.time_label)})"

    def duration(self, time: float) -> str:
        """As ``10 years``."""
        text = number(time, decimals_for([time]))
        unit = self.time_unit.removesuffix("s" * (text == "1"))
        return f"{text} {unit or 'units of time'}"

    @property
    def times(self) -> np.ndarray:
        """Round times from zero through the follow-up."""
        end = self.risk.data.follow_up.duration.max()
        steps = [1, 1.2, 2, 2.4, 3, 6, 10] if self.time_unit == "months" else [1, 2, 5, 10]
        ticks = np.array(MaxNLocator(8, steps=steps).tick_values(0, end))
        ticks = ticks[(ticks >= 0) & (ticks <= end)].round(9)
        if end == self.risk.spec.max_duration:  # the time that the user asked about
            ticks = np.append(ticks[ticks < 0.93 * end], end)
        return ticks

    @property
    def test_of_curves(self) -> str:
        """The name of the test between the groups' curves."""
        return "log-rank test" if self.risk.data.follow_up.competing is None else "Gray's test"

    def groups(self, measure: str, ranges: bool = False) -> list[str]:
        """The names of a measure's groups, as ``Tertile 1`` or ``Tertile 1 (0.1 to 23.4)``."""
        groups = self.risk.groups[measure]
        if not groups.are_tertiles:
            return groups.names
        return [
            "None" if name == NONE else f"Tertile {name[1:]}" + f" ({span})" * ranges
            for name, span in zip(groups.names, self.spans(measure), strict=True)
        ]

    def spans(self, measure: str) -> list[str]:
        """Each group's lowest and highest value, as ``0.1 to 23.4``."""
        decimals = self.decimals(measure)
        ends = [[number(end, decimals) for end in own] for own in self.risk.groups[measure].ranges]
        return [" to ".join(dict.fromkeys(pair)) for pair in ends]

    def decimals(self, measure: str) -> int:
        """The decimals that a measure's values are shown with."""
        values = self.risk.data.measures[measure]
        return min(decimals_for(values), max(decimals_of_spread(values.to_numpy()), 1))

    def per(self, row: pd.Series) -> str:
        """The form of a row of hazard ratios, as ``per SD (178.2 mm³)``."""
        if row["form"] != "per_sd":
            return FORMS[row["form"]]
        sd = number(row["sd"], decimals_for([row["sd"]]))
        return "per SD ({})".format(f"{sd} {self.labels.unit(row['measure'])}".strip())

    def bootstrap_p(self, p: float) -> str:
        """A P from the resamples. If none of them fell on the other side, it is only a bound."""
        is_bound = 0.001 <= p < 3 / (self.risk.replications + 1)
        return f"≤{p_value(p)}" if is_bound else p_value(p)

    def adjusted(self, adjustment: Adjustment) -> str:
        """As ``adjusted for age and sex``, or ``not adjusted``."""
        names = listing(map(self.labels.inline, adjustment.covariates))
        return f"adjusted for {names}" if names else "not adjusted"

    @property
    def models(self) -> str:
        """A sentence on the covariates of each model."""
        sets = self.risk.adjustments
        if len(sets) == 1:
            return f"The hazard ratios are {self.adjusted(sets[0])}."
        return " ".join(f"Model {each.number} is {self.adjusted(each)}." for each in sets)
