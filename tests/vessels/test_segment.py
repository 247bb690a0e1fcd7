from dataclasses import replace

import numpy as np
import pytest
from support.vessel_cases import SMALL, in_memory, small_case, small_model, small_scan

from neurovasc.errors import RefusedError
from neurovasc.image import Grid, Image, reorient
from neurovasc.metrics.overlap import dice
from neurovasc.simulate.head.model import make_atlases
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.vessels.outputs import mesh_file
from neurovasc.vessels.segment import segment_vessels
from neurovasc.vessels.steps import slabs


def turned(series):
    """The series as a file with other axes would hold it, with a header in float32."""
    grid = Grid(
        tuple(np.take(series.grid.shape, [2, 0, 1]).tolist()), series.grid.affine[:, [2, 0, 1, 3]]
    )
    grid = grid.crop((slice(None, None, -1), slice(None), slice(None, None, -1)))
    grid = Grid(grid.shape, grid.affine.astype(np.float32).astype(float))
    other = in_memory(series, lambda _, v: v.transpose(2, 0, 1)[::-1, :, ::-1].astype(np.float32))
    return replace(other, grid=grid)


def test_an_unseen_patient_is_segmented_better_than_by_any_threshold():
    case = small_case(4)
    found = segment_vessels(case.series, small_model(), case.cavity)
    wtv, truth = small_scan(4).images.wtv.array, case.reference.array
    assert (
        dice(truth, found.mask.array) > 0.75 > max(dice(truth, wtv > t) for t in range(0, 200, 5))
    )
    assert found.values["volume_mm3"] == pytest.approx(found.mask.array.sum() * 0.8**3)


def test_same_mask_for_any_threads_and_axis_order_and_no_face(monkeypatch):
    protocol = replace(SMALL, shape=(44, 140, 116), centre=(0, 14, 10), pixel=1.5, thickness=1.5)
    protocol = replace(protocol, times=(0, 8, 14, 20, 26, 40), exposures=(100,) * 6)
    case = simulate_vessels(5, protocol, findings=(), branches=20)
    model = replace(
        small_model(), atlases=make_atlases(1), voxel_range=np.full((2, 3), 1.5), threshold=0.505
    )
    monkeypatch.setattr(slabs, "THREADS", 1)
    found = segment_vessels(case.series, model)
    monkeypatch.setattr(slabs, "THREADS", 2)
    other = turned(case.series)
    again = segment_vessels(other, model)
    assert again.mask.grid is other.grid
    assert found.mask.array.sum() > 500
    assert np.array_equal(reorient(again.mask).array, found.mask.array)

    shown = found.background.grid.to_points(np.argwhere(found.background.array))
    assert not np.any((shown[:, 1] < -50) & (shown[:, 2] < 0))  # eyes and nose
    assert case.series.load(0)[:12, :25].max() > 0  # which the scan does hold


@pytest.mark.parametrize("kind", ["no contrast", "washing out"])
def test_a_scan_without_contrast_passage_is_refused(kind):
    if kind == "no contrast":
        case = simulate_vessels(6, replace(SMALL, noise=30), ["coil"], branches=20, peak_hu=1e-3)
        series = case.series
    else:
        case = small_case(1)
        peak = int(small_scan(1).enhancement.argmax())
        series = replace(case.series, load=lambda index: case.series.load(18 if index else peak))
    with pytest.raises(RefusedError, match="No contrast passes"):
        segment_vessels(series, small_model(), case.cavity)


def test_motion_across_thick_slices_is_refused_where_a_model_says_so():
    thick = replace(SMALL, shape=(10, 84, 96), thickness=4.0)
    settings = small_model().settings.model_copy(update={"max_across_mm": 0.4})
    model = replace(small_model(), settings=settings, voxel_range=np.array([[0.8, 0.8, 4]] * 2))
    still, moving = (
        simulate_vessels(7, replace(thick, motion_mm=m), (), branches=20) for m in (0, 6)
    )
    assert "thick" in segment_vessels(still.series, model, still.cavity).notes[0]
    with pytest.raises(RefusedError, match=r"Severe motion for slices of 4\.0 mm"):
        segment_vessels(moving.series, model, moving.cavity)


def test_thick_slices_that_overlap_get_the_note_too():
    case = small_case(1)
    series = replace(case.series, source=replace(case.series.source, slice_thickness=4.0))
    assert "thick" not in str(segment_vessels(case.series, small_model(), case.cavity).notes)
    assert "thick" in segment_vessels(series, small_model(), case.cavity).notes[0]


def test_labels_and_times_fill_the_mask_and_images_come_only_when_asked_for():
    case = small_case(4)
    series = turned(case.series)
    plain, found = (
        segment_vessels(series, small_model(), case.cavity, save_images=on) for on in (False, True)
    )
    assert set(plain.images) == {"labels", "time_to_peak"} and not plain.files
    assert all(image.grid is series.grid for image in found.images.values())
    images = {name: reorient(image).array for name, image in found.images.items()}
    assert np.array_equal(images["labels"] > 0, reorient(found.mask).array)
    both = (images["labels"] > 0) & case.reference.array
    assert np.mean(images["labels"][both] == case.labels.array[both]) > 0.9
    assert np.median(np.abs(images["time_to_peak"] - case.time_to_peak.array)[both]) < 0.7
    assert np.array_equal(images["wtv"], small_scan(4).images.wtv.array)
    assert dice(images["cavity"], case.cavity.array) > 0.95
    arteries = np.count_nonzero((images["labels"] == 1) & images["cavity"])
    assert found.values["artery_mm3"] == pytest.approx(arteries * 0.8**3, rel=0.005)
    assert found.values["left_artery_mm3"] is None  # the piece does not reach the skull's sides


def test_the_mesh_encloses_the_mask_in_patient_coordinates():
    grid = Grid.axial((12, 20, 24), (2.0, 1.0, 0.5), (30, -40, 500)).crop(np.s_[::-1, :, :])
    mask = Image(np.zeros(grid.shape, bool), grid)
    assert len(mesh_file(mask)) == 84
    mask.array[:8, 3:15, 10:] = True
    stl = mesh_file(mask)
    records = np.frombuffer(stl, np.uint8, offset=84).reshape(-1, 50)
    assert int.from_bytes(stl[80:84], "little") == len(records)
    corners = records[:, 12:48].copy().view("<f4").reshape(-1, 3, 3).astype(float)
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(mask.volume, rel=0.03)
    middle = grid.to_points(np.argwhere(mask.array).mean(axis=0))
    assert corners.mean(axis=(0, 1)) == pytest.approx(middle, abs=0.2)


def test_a_scan_that_the_model_was_trained_on_says_so():
    model = replace(small_model(), facts={"scan_digests": [small_scan(1).digest]})
    seen, new = (
        segment_vessels(turned(case.series), model, case.cavity) for case in map(small_case, (1, 4))
    )
    assert seen.values["trained_on"] and "trained on this scan" in seen.notes[0]
    assert not new.values["trained_on"]


def test_a_scan_without_vessels_has_volumes_of_zero():
    case = small_case(1)
    found = segment_vessels(case.series, replace(small_model(), threshold=1.0), case.cavity)
    assert found.values["volume_mm3"] == found.values["artery_mm3"] == 0
    assert found.doubt == 1 and found.values["delay_difference_s"] is None


def test_other_voxel_sizes_are_refused_before_anything_is_read():
    series = replace(small_case(1).series, grid=Grid.axial((8, 84, 96), (5, 0.8, 0.8)), load=None)
    with pytest.raises(RefusedError, match=r"0\.80 x 0\.80 x 5\.00 mm"):
        segment_vessels(series, small_model())
