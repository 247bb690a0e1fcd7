from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score
from support.vessel_cases import SETTINGS, small_case, small_model, small_samples, small_scan

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.write import write_image
from neurovasc.simulate.head.model import make_atlases
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.steps.candidates import find_candidates
from neurovasc.vessels.steps.forest import fit_forest
from neurovasc.vessels.training import samples as sampling
from neurovasc.vessels.training.samples import sample_cohort, sample_scan
from neurovasc.vessels.training.train import train_on_samples
from neurovasc.vessels.training.validation import CUT_OFFS, cross_validate, threshold_baseline


def half(case):
    return case.region.with_array(np.indices(case.region.grid.shape)[2] < 48)


def test_samples_are_balanced_and_all_from_inside_the_region():
    case, scan = small_case(1), small_scan(1)
    region = half(case)
    samples = sample_scan(
        "a", scan, case.reference, region, SETTINGS.model_copy(update={"sample_share": 0.1})
    )
    inside = region.array & scan.images.valid.array
    vessels = case.reference.array[inside]
    assert samples.labels.sum() == (~samples.labels).sum() == round(0.1 * vessels.sum())
    everything = find_candidates(scan, SETTINGS).features(inside)
    label_of = dict(zip(map(bytes, everything), vessels, strict=True))
    assert [label_of[bytes(row)] for row in samples.features] == samples.labels.tolist()
    candidates = everything[:, 1] > scan.images.candidate_threshold()
    assert np.array_equal(samples.candidate_features, everything[candidates])
    assert samples.surviving == pytest.approx(candidates[vessels].mean())


def test_fewer_candidates_stand_for_the_same_voxels():
    whole = small_samples(1)
    count = len(whole.candidate_labels)
    part = whole.thinned(count // 3, 0)
    assert len(part.candidate_features) == count // 3 and whole.thinned(count, 0) is whole
    expected, found = (threshold_baseline([each]).summary()["dice"] for each in (whole, part))
    assert found == pytest.approx(expected, abs=0.03)


def test_a_partial_annotation_without_its_region_stops():
    case, scan = small_case(1), small_scan(1)
    assert sample_scan("a", scan, case.reference, None, SETTINGS).labels.any()
    part = case.reference.with_array(case.reference.array & half(case).array)
    with pytest.raises(InputError, match="annotated in part"):
        sample_scan("a", scan, part, None, SETTINGS)


def test_the_operating_point_is_the_most_accurate_on_left_out_patients():
    samples, scores = [small_samples(seed) for seed in (1, 2, 3)], []
    for left_out in samples:
        others = [s for s in samples if s is not left_out]
        features, labels = (
            np.concatenate([getattr(s, n) for s in others]) for n in ("features", "labels")
        )
        scores.extend(
            fit_forest(features, labels, SETTINGS, 0).predict_proba(left_out.candidate_features)[
                :, 1
            ]
        )
    truth, scores = np.concatenate([s.candidate_labels for s in samples]), np.array(scores)
    best = max(accuracy_score(truth, scores > cut) for cut in CUT_OFFS[::5])
    assert accuracy_score(truth, scores > small_model().threshold) == pytest.approx(best)
    assert small_model().facts["left_out"]["accuracy"] == pytest.approx(best)


def test_thick_slices_get_a_cut_off_of_their_own():
    samples = [small_samples(1), replace(small_samples(2), spacing=np.array([5, 0.8, 0.8]))]
    settings = SETTINGS.model_copy(update={"thick_mm": 2.0, "miss_cost": 30})
    model = train_on_samples(samples, settings, []).model
    thin, thick = (model.threshold_for(Grid.axial((1, 1, 1), s.spacing)) for s in samples)
    assert thin == model.threshold < thick == model.thick_threshold
    eager = settings.model_copy(update={"thick_miss_cost": 30})
    assert train_on_samples(samples, eager, []).model.thick_threshold < thick


def test_scans_of_one_patient_are_left_out_together():
    first, second = small_samples(1), small_samples(2)
    alone = cross_validate([first, second], SETTINGS)[0]
    assert np.array_equal(
        cross_validate([first, replace(first, id="again"), second], SETTINGS)[0], alone
    )
    with pytest.raises(InputError, match="at least two"):
        cross_validate([first, replace(second, patient=first.patient.upper())], SETTINGS)
    with pytest.raises(InputError, match="at least two"):
        cross_validate([replace(s, scan_digest="one scan") for s in (first, second)], SETTINGS)


def test_a_base_model_passes_on_its_guard_and_is_not_judged_on_its_own_scans():
    a, b, c, d = (replace(small_samples(1 + k % 2), scan_digest=str(k)) for k in range(4))
    own = {"max_across_mm": 0.4, "candidate_sd": 1.0, "filling_iterations": 0}
    base = train_on_samples([a, b], SETTINGS.model_copy(update=own), []).model
    built = train_on_samples([c, d], SETTINGS, [], base=base).model
    assert built.settings.model_dump(include=set(own)) == own
    with pytest.raises(InputError, match="was trained on 2 of these scans"):
        train_on_samples([a, b], SETTINGS, [], base=built)


def test_a_base_model_counts_as_far_as_it_helps():
    good = [small_samples(seed) for seed in (1, 2)]
    rng = np.random.default_rng(0)
    noise = [replace(s, labels=rng.permutation(s.labels)) for s in good]
    base = replace(small_model(), facts={"limits": ["It takes tumours for vessel."]})
    helped = train_on_samples(noise, SETTINGS, [], base=base).model
    assert helped.facts["share_of_new_trees"] <= 0.25
    assert "takes tumours for vessel" in helped.facts["limits"][-1]
    useless = train_on_samples(noise, SETTINGS, []).model
    assert (
        train_on_samples(good, SETTINGS, [], base=useless).model.facts["share_of_new_trees"] >= 0.5
    )
    thick = replace(small_model(), voxel_range=np.full((2, 3), 3.0))
    assert list(train_on_samples(good, SETTINGS, [], base=thick).by_share) == [1.0]


def test_samples_of_one_class_stop_with_a_message():
    wide = replace(small_samples(1), labels=np.ones_like(small_samples(1).labels))
    with pytest.raises(InputError, match="all vessel"):
        train_on_samples([wide, small_samples(2)], SETTINGS, [])


def test_a_model_survives_its_folder_and_a_spoilt_one_stops(tmp_path):
    model = replace(small_model(), atlases=make_atlases(1))
    model.save(tmp_path)
    VesselModel.load(tmp_path).save(tmp_path)
    loaded, rows = VesselModel.load(tmp_path), small_samples(1).features
    assert np.array_equal(loaded.forest.probability(rows), model.forest.probability(rows))
    assert (loaded.threshold, loaded.settings) == (model.threshold, model.settings)
    assert np.array_equal(loaded.atlases[0][1].array, model.atlases[0][1].array)
    assert loaded.atlases[0][0].grid.matches(model.atlases[0][0].grid)
    replace(model, forest=replace(model.forest, right=model.forest.right * 99)).save(tmp_path)
    with pytest.raises(InputError, match="not a whole vessel model"):
        VesselModel.load(tmp_path)


def test_a_cohort_table_is_read_resumed_and_its_faults_named(tmp_path, monkeypatch):
    case, table = small_case(1), tmp_path / "cohort.csv"
    write_image(case.series, tmp_path / "scan.nii")
    for name in ("reference", "region", "cavity"):
        write_image(getattr(case, name), tmp_path / f"{name}.nii")
    header = "id,scan,reference,region,cavity\n"
    table.write_text(
        f"{header}007,scan.nii,reference.nii,region.nii,cavity.nii\nlater,scan.nii,,,\n"
    )
    (first,) = sample_cohort(table, SETTINGS, [], work=tmp_path)
    assert first.id == "007" and np.array_equal(first.labels, small_samples(1).labels)

    shifted = case.reference.with_array(np.roll(case.reference.array, 20, axis=1))
    write_image(shifted, tmp_path / "shifted.nii")
    (tmp_path / "wrong.csv").write_text(f"{header}a,scan.nii,shifted.nii,region.nii,cavity.nii\n")
    with pytest.raises(InputError, match="Contrast passes through only"):
        sample_cohort(tmp_path / "wrong.csv", SETTINGS, [], tmp_path)

    monkeypatch.setattr(sampling, "prepare_scan", None)
    (again,) = sample_cohort(table, SETTINGS, [], work=tmp_path)
    assert np.array_equal(again.features, first.features) and again.surviving == first.surviving
    assert again.scan_digest == first.scan_digest != ""
    table.write_text(f"{header}007,scan.nii,gone.nii,region.nii,cavity.nii\n")
    with pytest.raises(InputError, match=r"007: .*gone\.nii"):
        sample_cohort(table, SETTINGS, [], work=tmp_path)
