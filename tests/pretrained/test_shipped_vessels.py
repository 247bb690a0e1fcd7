from dataclasses import replace

import numpy as np
import pytest
from support.vessel_cases import SMALL, small_case

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Grid
from neurovasc.io.write import write_image
from neurovasc.metrics.overlap import dice
from neurovasc.pretrained.shipped import shipped_model
from neurovasc.resources import read_measured
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.vessels.contrast import LateFlow
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.vessels.features.columns import feature_names
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.segment import segment_vessels
from neurovasc.vessels.steps.cavity import find_cavity
from neurovasc.vessels.training.start import read_atlases, starting_point


def test_the_shipped_model_segments_a_new_patient():
    case = simulate_vessels(11, replace(SMALL, shape=(40, 110, 130), pixel=0.5, thickness=0.5), ())
    found = segment_vessels(case.series, VesselModel.load(shipped_model("vessels")), case.cavity)
    assert dice(case.reference.array, found.mask.array) > 0.85


def test_a_coil_and_its_streaks_are_no_vessel():
    case = simulate_vessels(1, SMALL, ("coil",), branches=20)
    found = segment_vessels(case.series, VesselModel.load(shipped_model("vessels")), case.cavity)
    coil = case.series.load(0) > 4000
    assert coil.sum() > 30 and found.mask.array[coil].mean() < 0.05
    assert dice(case.reference.array, found.mask.array) > 0.8


def test_a_territory_that_fills_late_at_half_strength_is_found():
    protocol = replace(SMALL, shape=(36, 70, 150), centre=(0, 8, 22))
    case = simulate_vessels(
        3,
        protocol,
        ["occlusion"],
        branches=40,
        calibre=1.3,
        peak_hu=350,
        late_flow=LateFlow(8, 0.5),
    )
    found = segment_vessels(case.series, None, case.cavity)
    assert case.late.volume > 100 and found.mask.array[case.late.array].mean() > 0.75


def test_a_jaw_that_moves_gets_a_note_and_adds_no_vessel():
    protocol = PerfusionProtocol((52, 110, 110), (0, -15, -28), 1.1, 1.25, motion_mm=0.5)
    cases = [simulate_vessels(2, replace(protocol, jaw_mm=mm), (), branches=20) for mm in (1e-6, 6)]
    still, moving = (segment_vessels(case.series, None, case.cavity) for case in cases)
    assert moving.mask.volume == pytest.approx(still.mask.volume, rel=0.05)
    assert "jaw or" in str(moving.notes) and "jaw or" not in str(still.notes)


@pytest.mark.parametrize("kept", [range(9), range(0, 19, 3)])
def test_a_scan_that_ends_early_or_has_few_time_points(kept):
    case = small_case(1)
    series = replace(
        case.series,
        count=len(kept),
        load=lambda index: case.series.load(kept[index]),
        exposures=tuple(case.series.exposures[index] for index in kept),
        times=None,
    )
    found = segment_vessels(series, VesselModel.load(shipped_model("vessels")), case.cavity)
    assert dice(case.reference.array, found.mask.array) > 0.8
    ends_early = case.series.times[kept[-1]] < case.bolus.peak_time(1)
    assert (found.values["volume_mm3"] is None) == ends_early == ("ends before" in str(found.notes))


def test_slices_thicker_than_those_tested_are_refused():
    model = VesselModel.load(shipped_model("vessels"))
    model.check_voxels(Grid.axial((8, 9, 9), (5.01, 0.45, 0.45)))
    with pytest.raises(InputError, match=r"slices are 8\.00 mm"):
        model.check_voxels(Grid.axial((8, 9, 9), (4, 0.8, 0.8)), thickness=8)


def test_the_card_was_measured_on_these_trees():
    folder, measured = shipped_model("vessels"), read_measured("accuracy_vessels")["results"]
    card = VesselModel.load(folder).facts
    assert card["files"]["forest.npz"] == measured["forest_sha256"]
    assert card["accuracy"]["real_trees"] == measured["real_trees"]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 12e6


def test_training_builds_on_the_shipped_model_unless_a_preset_is_named():
    settings, base, _ = starting_point()
    assert settings.trees == 100 and "never seen a real 4D CT" in " ".join(base.facts["limits"])
    assert feature_names(settings) == feature_names(base.settings)
    assert starting_point("quick")[1] is None
    with pytest.raises(InputError, match="no preset"):
        starting_point("papers")


def test_a_users_atlas_loses_its_face_and_still_finds_a_cavity(tmp_path):
    grid = Grid.axial((92, 116, 92), 2.0, (0, 18, 22))
    for name, image in zip(("head", "cavity"), make_head(1).render_with_cavity(grid), strict=True):
        write_image(image, tmp_path / f"{name}.nii")
    (tmp_path / "atlases.csv").write_text("id,scan,cavity\na,head.nii,cavity.nii\n")
    atlases = read_atlases(tmp_path / "atlases.csv")
    kept = atlases[0][0].grid.to_points(np.argwhere(atlases[0][0].array > PADDING))
    assert not np.any((kept[:, 1] < -60) & (kept[:, 2] < -10))
    head = make_head(2)
    found = find_cavity(head.render(grid), atlases)
    assert dice(head.cavity(found.grid).array, found.array) > 0.93
