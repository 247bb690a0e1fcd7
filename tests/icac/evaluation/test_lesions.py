import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from support.mask_files import VOXEL, block, scan_with, write_cohort

from neurovasc.errors import InputError
from neurovasc.icac.evaluation import lesion_risk as e6
from neurovasc.icac.evaluation.lesions import (
    cohort_lesions,
    histograms,
    lesion_edges,
    lesion_groups,
    lesion_summary,
)
from neurovasc.simulate.calcium.lesion_tables import simulate_lesion_tables
from neurovasc.tables.survival import FollowUp


@pytest.fixture(scope="module")
def study():
    return simulate_lesion_tables(400, seed=1)


def test_lesions_of_known_masks(tmp_path):
    corners = block(2, 2, 2) | block(3, 3, 3) | block(4, 4, 4)
    missed, false = block(*np.s_[10:12, 10:12, 5]), block(*np.s_[20:25, 20, 8])
    manual, automatic = corners | missed, block(*np.s_[4:6, 4, 4]) | false
    hu = scan_with(manual | automatic)
    hu[2, 2, 2], hu[3, 3, 3] = 140, 150
    rows = {
        "a": {"scan": hu, "reference": manual | block(0, 0, 0), "prediction": automatic},
        "free": {"scan": hu, "reference": block(), "prediction": block()},
    }
    lesions = cohort_lesions(write_cohort(tmp_path, rows))[1]
    groups = lesion_groups(lesions)
    sizes = {name: sorted((g["volume_mm3"] / VOXEL).round()) for name, g in groups.items()}
    assert sizes == {"Reference": [3, 4], "Automatic": [2, 5], "False": [5], "Missed": [4]}
    assert sorted(groups["Reference"]["median_hu"]) == [150, 400]
    volumes = e6.lesion_volumes(lesions, ["free", "a"], lesion_edges(lesions, [0]))
    assert volumes[e6.UNION].tolist() == pytest.approx([0, (manual | automatic).sum() * VOXEL])


def test_edges_are_percentiles_of_volume_and_histograms_lose_nothing(study):
    lesions = study[0]
    edges, manual = lesion_edges(lesions), lesion_groups(lesions)["Reference"]
    share = manual["volume_mm3"] / manual["volume_mm3"].sum()
    for level, hu in zip(edges.percentiles[1:], edges.median_hu[1:], strict=True):
        assert share[manual["median_hu"] < hu].sum() <= level / 100
        assert share[manual["median_hu"] <= hu].sum() >= level / 100
    bins, summary = histograms(lesions, edges), lesion_summary(lesions)
    totals = bins.groupby("lesions")["percent"].sum()
    assert totals[["Reference", "False", "Missed"]].tolist() == pytest.approx([100] * 3)
    volume = summary["volume_mm3"]
    assert totals["Automatic"] == pytest.approx(100 * volume["Automatic"] / volume["Reference"])
    corner = bins.query("lesions == 'False' and volume_percentile >= 10 and hu_percentile >= 10")
    assert corner["percent"].sum() == pytest.approx(summary.at["False", "large_and_dense_percent"])


def test_a_covariate_without_a_solution_stops_the_grids(study):
    lesions, table = study
    covariates = table[["age"]].assign(fatal=table["stroke"])
    follow_up = FollowUp(table["years"].to_numpy(), table["stroke"].to_numpy() == 1, covariates)
    with pytest.raises(InputError, match="'fatal' separates"):
        e6.lesion_risk(lesions, table["id"], follow_up, [50], replications=2)


def test_each_grid_equals_lifelines_on_lesions_filtered_one_by_one(study):
    lesions, table = study
    table = table.iloc[::-1].iloc[:350]
    follow_up = FollowUp(table["years"].to_numpy(), table["stroke"].to_numpy() == 1, table[["age"]])
    risk = e6.lesion_risk(lesions, table["id"], follow_up, [10, 50], replications=20)
    (_, v10, v50), (_, h10, h50) = risk.edges.volume_mm3, risk.edges.median_hu
    assert v10 < v50
    auto, alone = lesions["source"] == "automatic", lesions["shared_mm3"] == 0
    size, hu = lesions["volume_mm3"], lesions["median_hu"]
    reach = (size >= v10) & (hu >= h50)
    rules = {
        "reference": (50, ~auto & reach),
        "automatic": (50, auto & reach),
        "false_removed": (50, auto & (reach | ~alone)),
        "dense_added": (50, auto | (alone & reach)),
        "faint_added": (0, auto | (alone & (size < v50) & (hu < h10))),
    }
    cells = risk.grids.set_index(["grid", "volume_percentile", "hu_percentile"])
    for grid, (level, chosen) in rules.items():
        volume = lesions[chosen].groupby("id")["volume_mm3"].sum().reindex(table["id"]).fillna(0)
        data = table[["years", "stroke", "age"]].assign(x=(volume / volume.std()).to_numpy())
        expected = CoxPHFitter().fit(data, "years", "stroke").hazard_ratios_["x"]
        assert cells.at[(grid, 10, level), "hazard_ratio"] == pytest.approx(expected, rel=1e-3)
    ratio = cells["hazard_ratio"]
    assert cells.at[("automatic", 10, 50), "difference_same"] == pytest.approx(
        ratio["automatic", 10, 50] - ratio["reference", 10, 50]
    )
    assert pd.isna(cells.at[("reference", 0, 0), "p"])
