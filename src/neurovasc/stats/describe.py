"""A cohort's baseline characteristics, laid out as Bortsova's Table 1."""

import pandas as pd

from neurovasc.tables.survival import FollowUp


def _count(chosen: pd.Series) -> str:
    return f"{chosen.sum()} ({chosen.mean():.1%})"


def _quartiles(values: pd.Series) -> str:
    return "{:.4g} ({:.4g}, {:.4g})".format(*values.quantile([0.5, 0.25, 0.75]))


def baseline_table(
    follow_up: FollowUp, variables: pd.DataFrame, measures: pd.DataFrame
) -> pd.DataFrame:
    """Count (%) of categories, mean ± SD of covariates, median (quartiles) of measures."""
    rows = [("Sample size", str(len(follow_up)))]
    for name, values in variables.items():
        if values.dtype == object:
            rows += [(f"{name}: {level}", _count(values == level)) for level in sorted(set(values))]
        elif set(values) <= {0, 1}:
            rows.append((str(name), _count(values == 1)))
        else:
            rows.append((f"{name}, mean ± SD", f"{values.mean():.4g} ± {values.std():.3g}"))
    for name, values in measures.items():
        rows.append((f"{name} above zero", _count(values > 0)))
        rows.append((f"{name}, median (quartiles)", _quartiles(values)))
        rows.append((f"{name}, SD", f"{values.std():.4g}"))
    rows.append(("Follow-up, median (quartiles)", _quartiles(pd.Series(follow_up.duration))))
    rows.append(("Events", _count(pd.Series(follow_up.event))))
    return pd.DataFrame(rows, columns=["characteristic", "value"])
