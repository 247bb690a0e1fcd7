import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support.mask_files import VOXEL, block, save_volume, scan_with, write_cohort

import neurovasc as nv
from neurovasc.icac.evaluation.scores import across_folds, evaluate_icac

LARGE, HALF = block(*np.s_[2:12, 2:12, 2:6]), block(*np.s_[2:7, 2:12, 2:6])
SMALL, BONE = block(*np.s_[20:22, 20:25, 8:9]), block(*np.s_[15:20, 2:6, 9:10])


def values(summary, group):
    return summary[summary["group"] == group].set_index("measure")["value"]


def test_pooled_and_participant_measures_by_hand(tmp_path):
    rows = {
        "a": {"reference": LARGE, "prediction": HALF | BONE, "observer2": LARGE | SMALL, "fold": 1},
        "b": {"reference": SMALL, "prediction": SMALL, "fold": 2, "age": 70},
        "free": {"reference": block(), "prediction": BONE, "fold": 2},
        "failed": {"reference": LARGE, "status": "failed", "scan": "absent.nii", "fold": 1},
    }
    result = evaluate_icac(write_cohort(tmp_path, rows))
    model = values(result.table2(), "Model")
    assert model["Recall, %"] == pytest.approx(100 * 210 / 410)
    assert model["Precision, %"] == pytest.approx(100 * 210 / 250)
    assert model["Recall with ICAC, %"] == pytest.approx(75)
    assert model["FPV with ICAC, mm³"] == pytest.approx(10 * VOXEL)
    assert model["FPV without ICAC, mm³"] == pytest.approx(20 * VOXEL)
    assert values(result.table2(), "Model, with failures")["Recall, %"] == pytest.approx(
        21000 / 810
    )
    assert values(result.table2(), "Model on the scans of observer 2")["Recall, %"] == 50
    assert values(result.table2(), "Observer 2")["Precision, %"] == pytest.approx(40000 / 410)
    assert values(across_folds(result.folds()), "Mean ± SD")["Recall, %"] == pytest.approx(75)
    scans = result.per_scan()
    np.testing.assert_allclose(scans["prediction_mm3"] / VOXEL, [220, 10, 20, np.nan], rtol=1e-6)
    assert float(scans["age"][1]) == 70


def test_nothing_outside_the_annotated_region_is_scored(tmp_path):
    masks = {"reference": LARGE, "prediction": HALF | BONE | SMALL, "scan": scan_with(LARGE | BONE)}
    masks["probability"] = masks["prediction"].astype(np.float32)
    region = block(*np.s_[:20, :, :]).astype(np.uint8) * 3  # all but SMALL
    result = evaluate_icac(
        write_cohort(tmp_path, {"part": masks | {"region": region}, "all": masks})
    )
    scans = result.per_scan()
    np.testing.assert_allclose(scans["prediction_mm3"] / VOXEL, [220, 230], rtol=1e-6)
    assert [images["Automatic"].array.sum() for images in result.examples().values()] == [220, 230]


def test_130_hu_masks_the_reference_and_the_maps_but_not_the_prediction(tmp_path):
    hu = scan_with(HALF | BONE)
    hu[7, 2:12, 2:6] = 130  # not above
    probability = (0.9 * LARGE + 0.3 * BONE + 0.9 * SMALL).astype(np.float32)
    row = {
        "scan": hu,
        "reference": save_volume(tmp_path / "outline.nii", LARGE, crop=True),
        "prediction": HALF | SMALL,
        "probability": save_volume(tmp_path / "map.nii", probability, crop=True),
        "probability_focal": probability,
    }
    result = evaluate_icac(write_cohort(tmp_path, {"a": row}))
    assert result.accepted().iloc[0].tolist() == pytest.approx([200 * VOXEL, 10 * VOXEL, 0])
    assert result.notes["below_130_hu_mm3"].item() == pytest.approx(200 * VOXEL)
    assert values(result.networks(), "Focal")["F1, %"] == 100
    curve = result.curves["All scans"].table().set_index("threshold")
    assert curve.loc[[0.2, 0.5], "fpv_mm3"].tolist() == pytest.approx([20 * VOXEL, 0])
    assert curve.loc[[0.5, 0.95], "recall"].tolist() == pytest.approx([1, 0])


def test_memory_does_not_grow_with_the_number_of_scans(tmp_path, monkeypatch):
    # With more threads, the peak depends on how their scans happen to overlap.
    monkeypatch.setattr("neurovasc.tables.cases.thread_count", lambda: 1)
    rng = np.random.default_rng(0)
    probability = rng.random((64, 64, 48), np.float32)
    row = {
        "reference": save_volume(tmp_path / "r.nii", probability > 0.6),
        "prediction": save_volume(tmp_path / "p.nii", probability > 0.5),
        "probability": save_volume(tmp_path / "m.nii", probability),
    }
    peaks = []
    for count in (2, 2, 20):
        cohort = write_cohort(tmp_path, {f"s{n}": row for n in range(count)})
        tracemalloc.start()
        evaluate_icac(cohort)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < probability.size  # less than one more mask


def test_the_paper_preset_scores_on_the_aligned_grid(tmp_path):
    patient = nv.simulate_icac(2, volume=400)
    truth, scale = patient.reference, 1.1
    x = truth.grid.to_points(np.moveaxis(np.indices(truth.grid.shape), 0, -1))[..., 0]
    images = {"scan": patient.scan, "reference": truth}
    images["prediction"] = truth.with_array(truth.array & (x > 0))
    # The same head a tenth larger has a third more calcium, but not once it is aligned.
    larger = nv.Grid(truth.grid.shape, np.diag([scale, scale, scale, 1]) @ truth.grid.affine)
    rows = [
        {"id": name}
        | {
            k: nv.write_image(nv.Image(v.array, grid), tmp_path / f"{name}_{k}.nii")
            for k, v in images.items()
        }
        for name, grid in (("own", truth.grid), ("larger", larger))
    ]
    native = nv.evaluate_icac(pd.DataFrame(rows)).per_scan()
    aligned = nv.evaluate_icac(pd.DataFrame(rows), preset="paper").per_scan()
    assert native["reference_mm3"][1] / native["reference_mm3"][0] == pytest.approx(scale**3)
    assert aligned["reference_mm3"][1] / aligned["reference_mm3"][0] == pytest.approx(1, abs=0.06)
    voxels = aligned["reference_mm3"] / 0.5**3
    assert np.allclose(voxels, voxels.round(), rtol=0) and (aligned["precision"] == 1).all()
    np.testing.assert_allclose(aligned["recall"], native["recall"], atol=0.03)
