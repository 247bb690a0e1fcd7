"""Scans and masks as researchers' own scripts save them, mistakes included."""

import nibabel
import nrrd
import numpy as np
import pytest

from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan, read_time_series

AFFINE = np.array([[0.5, 0, 0, -3], [0, 0.5, 0, -4], [0, 0, 2, -5], [0, 0, 0, 1]])
MASK = np.zeros((24, 20, 12), bool)
MASK[4:9, 5:10, 2:6] = True


def body(seed=0):
    array = np.random.default_rng(seed).integers(20, 60, MASK.shape).astype(np.int16)
    array[:2], array[MASK] = -1000, 800
    return array


def save(path, array, affine=AFFINE):
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


def with_forms(path, qform, sform, code):
    image = nibabel.Nifti1Image(body(), None)
    image.header.set_qform(qform, 1)
    image.header.set_sform(sform, code)
    nibabel.save(image, path)
    return path


def test_zooms_set_on_an_identity_affine_stop(tmp_path):
    image = nibabel.Nifti1Image(body(), np.eye(4))
    image.header.set_zooms((0.5, 0.5, 2))
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match=r"two voxel sizes, 1 x 1 x 1 .* 0\.5 x 0\.5 x 2"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize(("scale", "message"), [(-1, "mirror"), (1.1, "two voxel sizes")])
def test_forms_that_disagree_stop(tmp_path, scale, message):
    with pytest.raises(InputError, match=message):
        read_scan(with_forms(tmp_path / "a.nii", AFFINE, np.diag([scale, 1, 1, 1]) @ AFFINE, 2))


def test_a_template_sform_does_not_scale_the_volume(tmp_path):
    path = with_forms(tmp_path / "a.nii", AFFINE, np.diag([1.1, 1.1, 1.1, 1]) @ AFFINE, 4)
    assert read_scan(path).grid.voxel_volume == pytest.approx(0.5)


def test_an_sform_alone_needs_no_pixdim(tmp_path):
    image = nibabel.Nifti1Image(body(), None)
    image.header.set_sform(AFFINE, 1)
    nibabel.save(image, tmp_path / "a.nii")
    assert read_scan(tmp_path / "a.nii").grid.voxel_volume == pytest.approx(0.5)


@pytest.mark.parametrize("step", [2, 2 / np.cos(0.4)], ids=["along the normal", "along the table"])
def test_a_sheared_sform_with_either_step_in_its_qform(tmp_path, step):
    sheared = AFFINE.copy()
    sheared[1, 2] = 2 * np.tan(0.4)
    scan = read_scan(with_forms(tmp_path / "a.nii", np.diag([0.5, 0.5, step, 1]), sheared, 1))
    assert scan.with_array(scan.array > 130).volume == pytest.approx(50)


def test_metaimage_without_a_voxel_size_stops(tmp_path):
    head = b"NDims = 3\nDimSize = 24 20 12\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(head + body().tobytes("F"))
    with pytest.raises(InputError, match="no voxel size"):
        read_scan(tmp_path / "a.mha")


def test_a_header_and_image_pair_is_named_as_the_cause(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(body(), AFFINE), tmp_path / "a.img")
    with pytest.raises(InputError, match=r"Save it as one \.nii file"):
        read_scan(tmp_path / "a.img")


def shells(*values):
    """Nested boxes without noise, from the outside in."""
    array = np.zeros((40, 40, 40), np.int16)
    for depth, value in enumerate(values):
        array[(slice(3 * depth, 40 - 3 * depth),) * 3] = value
    return array


@pytest.mark.parametrize("values", [(-1000, 1500, 1050, 40), (-1024, 1500, 1000, 30), (-1000, 700)])
def test_phantoms_without_noise_are_ct(tmp_path, values):
    found = read_scan(save(tmp_path / "a.nii", shells(*values)))
    np.testing.assert_array_equal(found.array.T, shells(*values))


def test_negative_values_saved_as_unsigned_stop(tmp_path):
    with pytest.raises(InputError, match="unsigned"):
        read_scan(save(tmp_path / "a.nii", body().astype(np.uint16)))


@pytest.mark.parametrize("name", ["visible_human_female", "pcir_77654033"])
def test_real_crops_are_ct_until_they_are_offset(real_data, tmp_path, name):
    from neurovasc.simulate.head.anatomy import TRAINING_HEADS

    scan = read_scan(real_data / "heads" / f"{name}.zip")
    middle = scan.grid.to_indices(np.array(TRAINING_HEADS[name])[:3, 3])
    for size in [(20, 30, 50), (50, 90, 90), (20, 240, 240)]:
        ends = middle + np.outer([-0.5, 0.5], size / scan.grid.spacing)
        crop = scan.array[tuple(map(slice, *ends.astype(int).clip(0)))].T
        affine = np.diag([*scan.grid.spacing[::-1], 1])
        read_scan(save(tmp_path / "a.nii", crop, affine))
        for wrong in (crop + 1024, crop - 1024, np.maximum(crop - 1024, -1024)):
            with pytest.raises(InputError, match="not CT"):
                read_scan(save(tmp_path / "a.nii", wrong, affine))


@pytest.mark.parametrize(
    "names",
    [
        ["t1.nii.gz", "t2.nii", "t3.nii.gz", "t10.nii.gz"],
        ["head7.1.nii", "head7.2.nii", "head7.10.nii", "head7.11.nii"],
        ["t0.nii", "t1.25.nii", "t1.5.nii", "t10.nii"],
    ],
)
def test_names_of_time_points(tmp_path, names):
    for time, name in enumerate(names):
        save(tmp_path / name, body(time))
    save(tmp_path / (names[0].removesuffix(".gz") + ".gz" * ("gz" not in names[0])), body(0))
    found = [image.array.T for image in read_time_series(tmp_path)]
    np.testing.assert_array_equal(found, [body(time) for time in range(4)])


@pytest.mark.parametrize("fault", ["header", "voxels", "sidecar", "detached"])
def test_messages_hold_no_other_path_than_the_one_given(tmp_path, fault):
    # Reports take out the path that was given; any other would keep the patient's name.
    path = folder = tmp_path / "Zyxwart"
    folder.mkdir()
    file = folder / "Zyxwart_19370412.nii.gz"
    if fault == "detached":
        path, file = folder / "a.nhdr", folder / "a.raw"
        header = {"encoding": "raw", "space directions": np.eye(3)}
        nrrd.write(str(path), body(), header)
    else:
        save(file, np.stack([body(), body(1)], axis=-1))
    if fault == "sidecar":
        (folder / "Zyxwart_19370412.json").write_text("{")
        path = file
    else:
        file.write_bytes(file.read_bytes()[: 20 if fault == "header" else -900])
    with pytest.raises(InputError) as stop:
        list(read_time_series(path))
    rest = str(stop.value).removeprefix(f"{path}: ")
    assert "Zyxwart" not in rest
    assert "0412" not in rest


def test_a_patient_called_segers_is_no_segmentation(tmp_path):
    for name in ("Segers.nii", "Jansen.nii"):
        save(tmp_path / name, body())
    save(tmp_path / "Jansen_seg.nii", MASK.astype(np.uint8))
    names = [path.name for path in inspect_input(tmp_path).table["scan"]]
    assert names == ["Jansen.nii", "Segers.nii"]


@pytest.fixture
def grid(tmp_path):
    return read_scan(save(tmp_path / "scan.nii", body())).grid


def test_a_mask_saved_with_the_identity_stops(tmp_path, grid):
    with pytest.raises(InputError, match="without its position"):
        read_mask(save(tmp_path / "m.nii", MASK.astype(np.uint8), np.eye(4)), grid)


@pytest.mark.parametrize(("full", "kind"), [(255, np.uint8), (255, np.float32), (1, np.float32)])
def test_soft_edges_are_cut_at_half(tmp_path, grid, full, kind):
    soft = np.random.default_rng(0).uniform(0, 0.45, MASK.shape)
    soft[MASK] = 1 - soft[MASK] + 0.1 * (kind == np.float32)  # with a spline's overshoot
    soft[4, 5, 2:4] = 0.52, max(1, soft.max())
    found = read_mask(save(tmp_path / "m.nii", (soft * full).astype(kind)), grid)
    np.testing.assert_array_equal(found.array.T, MASK)


def test_interpolated_labels_stop(tmp_path):
    labels = MASK * np.linspace(1, 6, 12, dtype=np.float32)
    with pytest.raises(InputError, match="without interpolation"):
        read_mask(save(tmp_path / "m.nii", labels))


def test_segmentations_of_old_slicers_and_empty_ones(tmp_path, grid):
    path = tmp_path / "a.seg.nrrd"
    header = {"space": "right-anterior-superior", "space origin": AFFINE[:3, 3]}
    layers = np.stack([MASK & (np.arange(12) < 4), MASK & (np.arange(12) >= 4)]).astype(np.uint8)
    directions = np.vstack([np.full(3, np.nan), AFFINE[:3, :3]])
    names = {"Segment0_ID": "left", "Segment1_ID": "right"}
    nrrd.write(str(path), layers, header | names | {"space directions": directions})
    np.testing.assert_array_equal(read_mask(path, grid).array.T, MASK)
    nowhere = {"space origin": [0, 0, 900], "space directions": np.eye(3)}
    nrrd.write(str(path), np.zeros((1, 1, 1), np.uint8), header | nowhere)
    assert read_mask(path, grid).volume == 0
