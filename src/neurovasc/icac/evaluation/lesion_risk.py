"""Appendix E6: what leaving out or adding lesions does to the hazard ratio per SD of volume."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from neurovasc.icac.evaluation.lesions import Edges, lesion_edges, lesion_groups
from neurovasc.stats.bootstrap import Estimate
from neurovasc.stats.cox import fit_covariates, fit_cox
from neurovasc.stats.cox_bootstrap import bootstrap_cox, in_form
from neurovasc.tables.rows import Rows
from neurovasc.tables.survival import FollowUp, SurvivalData, SurvivalSpec, read_survival
from neurovasc.tables.table import find_column

REFERENCE, AUTOMATIC, UNION = "Reference", "Automatic", "Union of reference and automatic"
DENSE_ADDED = "Automatic, with missed lesions from the median attenuation up"
FAINT_ADDED = "Automatic, with missed lesions below the 30th percentile of attenuation"
#: The grids. ``dense_added`` takes missed lesions from the start of a bin up, and ``faint_added``
#: those below its end; the others keep the lesions that reach the start of both bins.
GRIDS = ("reference", "automatic", "false_removed", "dense_added", "faint_added")
# A cell's refit then mostly takes one step from its neighbour's, and is right to four decimals.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class LesionRisk:
    """Hazard ratios per SD, each with its interval and the paired test against reference volume."""

    #: A row for each whole measure, such as the union.
    measures: pd.DataFrame
    #: A row for each cell of each of :data:`GRIDS`. ``difference_same`` and ``p_same`` compare
    #: with the reference volume under the same thresholds.
    grids: pd.DataFrame
    edges: Edges


def follow_up_of(
    rows: Rows, spec: SurvivalSpec, ids: Collection[str]
) -> tuple[SurvivalData, list[str], dict[str, int]]:
    """The follow-up of the rows among ``ids``, their ids in its order, and who left and why."""
    column = find_column(rows.table, "id")
    measured = rows.table[column].isin(ids)
    data = read_survival(rows.table[measured], spec)
    left = rows.excluded | {"without usable masks": int((~measured).sum())} | data.excluded
    return data, list(data.rows[column]), left


def lesion_volumes(lesions: pd.DataFrame, ids: Sequence[str], edges: Edges) -> pd.DataFrame:
    """Each participant's volume under every rule: a column for each measure and each grid cell.

    A cell's name is ``(grid, volume percentile, attenuation percentile)``.
    """
    reference, automatic, _, missed = (
        _Lesions(group, ids) for group in lesion_groups(lesions).values()
    )
    found, hu = automatic.total(), lesion_edges(lesions, [30, 50]).median_hu
    columns: dict[Hashable, np.ndarray] = {
        REFERENCE: reference.total(),
        AUTOMATIC: found,
        UNION: found + reference.total(volumes=reference.volume - reference.shared),
        DENSE_ADDED: found + missed.total(missed.hu >= hu[2]),
        FAINT_ADDED: found + missed.total(missed.hu < hu[1]),
    }
    volume_ends, hu_ends = (np.append(e[1:], np.inf) for e in (edges.volume_mm3, edges.median_hu))
    # Grid by grid, since each Cox fit starts from its neighbour's.
    bins = range(len(edges.percentiles))
    for grid, i, j in product(GRIDS, bins, bins):
        start = edges.volume_mm3[i], edges.median_hu[j]
        if grid in ("reference", "automatic"):
            group = reference if grid == "reference" else automatic
            volume = group.total(group.reach(*start))
        elif grid == "false_removed":
            volume = automatic.total(automatic.reach(*start) | (automatic.shared > 0))
        elif grid == "dense_added":
            volume = found + missed.total(missed.reach(*start))
        else:
            volume = found + missed.total(
                (missed.volume < volume_ends[i]) & (missed.hu < hu_ends[j])
            )
        columns[grid, edges.percentiles[i], edges.percentiles[j]] = volume
    names = pd.Index(list(columns), tupleize_cols=False)
    return pd.DataFrame(np.column_stack(list(columns.values())), list(ids), names)


def lesion_risk(
    lesions: pd.DataFrame,
    ids: Sequence[str],
    follow_up: FollowUp,
    percentiles: Sequence[float],
    replications: int,
    seed: int = 0,
) -> LesionRisk:
    """Figures E6 and E7 and their variants, all on the same resamples.

    ``ids`` are the participants of ``follow_up``, in its order. The thresholds come from all the
    lesions, as in the paper. lifelines fits the whole measures; the thousands of cells come from
    the bootstrap's own solver.
    """
    fit_covariates(follow_up)  # a covariate without a fit would empty every cell in silence
    edges = lesion_edges(lesions, percentiles)
    volumes = lesion_volumes(lesions, ids, edges)
    fits = bootstrap_cox(follow_up, volumes, "per_sd", replications, seed, _TOLERANCE)
    # A ratio that grows without bound, as when one person has all the volume, is no estimate.
    for name, fit in fits.items():
        if not np.isfinite(fit.value):
            fits[name] = Estimate(np.nan, np.full_like(fit.draws, np.nan))
    measures, cells = [], []
    for name, fit in fits.items():
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([fit.value, fit.low, fit.high])
        row = {"hazard_ratio": ratio, "low": low, "high": high, "failed_fits": fit.failed}
        row["difference"], row["p"] = _against(fit, fits[REFERENCE])
        if isinstance(name, tuple):
            grid, *cell = name
            if grid in ("automatic", "false_removed"):
                row["difference_same"], row["p_same"] = _against(fit, fits["reference", *cell])
            cells.append(
                dict(zip(("grid", "volume_percentile", "hu_percentile"), name, strict=True)) | row
            )
        else:
            if np.isfinite(ratio):
                entered = pd.Series(in_form(volumes[name].to_numpy(), "per_sd"), name=name)
                row["hazard_ratio"] = fit_cox(follow_up, entered).summary()["hazard_ratio"].iloc[-1]
            measures.append({"measure": name} | row)
    return LesionRisk(pd.DataFrame(measures), pd.DataFrame(cells), edges)


def _against(fit: Estimate, other: Estimate) -> tuple[float, float]:
    """The difference of two hazard ratios, and its P; a measure is not tested against itself."""
    with np.errstate(over="ignore", invalid="ignore"):
        difference = float(np.exp(fit.value) - np.exp(other.value))
    return difference, (fit - other).p if difference else np.nan


class _Lesions:
    """Lesions as arrays, to be summed by participant many times."""

    def __init__(self, lesions: pd.DataFrame, ids: Sequence[str]) -> None:
        owner = pd.Index(ids).get_indexer(lesions["id"])
        self._owner, self._count = owner[owner >= 0], len(ids)
        values = lesions.loc[owner >= 0, ["volume_mm3", "median_hu", "shared_mm3"]]
        self.volume, self.hu, self.shared = values.to_numpy(float).T

    def reach(self, volume: float, hu: float) -> np.ndarray:
        return (self.volume >= volume) & (self.hu >= hu)

    def total(
        self, chosen: np.ndarray | bool = True, volumes: np.ndarray | None = None
    ) -> np.ndarray:
        volumes = self.volume if volumes is None else volumes
        return np.bincount(self._owner, volumes * chosen, self._count).astype(float)
