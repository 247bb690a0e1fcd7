import json
from dataclasses import replace

import pandas as pd
import pytest
from support.scans import phantom

import neurovasc as nv
from neurovasc.cli import main
from neurovasc.io.model import write_model
from neurovasc.methods import ICAC, METHODS, SERIES, Option


def segment_bone(scan, model, above="300", save_images=False):
    mask = scan.with_array(scan.array > float(above))
    values, peaks = {"volume_mm3": mask.volume}, pd.DataFrame({"peak_hu": [scan.array.max()]})
    images = {"hu": scan} if save_images else {}
    return nv.Segmentation(mask, scan, (0, 900), values, images=images, tables={"peaks": peaks})


@pytest.fixture
def bone(tmp_path, monkeypatch):
    """A third method, with its model and a scan in the current folder."""
    above = Option("above", "segment", "HU", "the threshold")
    bone = replace(
        ICAC,
        name="bone",
        load_model=lambda folder: None,
        check_header=lambda scan, model: None,
        segmenter=segment_bone,
        options=(SERIES, above, Option("save_images", "segment", "", "", bool)),
        columns=("volume_mm3",),
    )
    monkeypatch.setitem(METHODS, "bone", bone)
    monkeypatch.chdir(tmp_path)
    write_model("model", "bone", {}, {})
    nv.write_image(phantom(), "scan.nii")


def test_a_third_method_needs_only_its_record(bone, tmp_path, capsys):
    assert main(["inspect", "scan.nii"]) == 0
    assert "bone: yes" in capsys.readouterr().out

    assert main(["bone", "scan.nii", "-o", "one", "--model", "model", "--above", "1000"]) == 0
    assert json.loads((tmp_path / "one/result.json").read_bytes())["volume_mm3"] == 0
    assert (tmp_path / "one/peaks.csv").read_text() == "peak_hu\n900\n"

    cohort = pd.DataFrame({"id": ["a"], "scan": ["scan.nii"], "above": [500]})
    results = nv.apply_method("bone", cohort, "many", "model", above=1000)
    assert results["volume_mm3"][0] == pytest.approx(12 * 4 * 3 * 2.0 * 0.8 * 0.6)


def test_a_flag_adds_files_and_changes_no_result(bone, tmp_path):
    command, made_from = ["bone", "scan.nii", "-o", "one", "--model", "model"], []
    for flags in [], ["--save-images"], []:
        assert main(command + flags) == 0
        assert (tmp_path / "one/hu.nii.gz").exists() == bool(flags)
        made_from.append(json.loads((tmp_path / "one/result.json").read_bytes())["made_from"])
    assert made_from[0] == made_from[1]

    cohort = pd.DataFrame({"id": ["a"], "scan": ["scan.nii"], "save_images": ["no"]})
    nv.apply_method("bone", cohort, "many", "model")
    assert not (tmp_path / "many/a/hu.nii.gz").exists()
    nv.apply_method("bone", cohort, "many", "model", save_images=True)
    assert nv.read_scan("many/a/hu.nii.gz").array.max() == 900
    with pytest.raises(nv.InputError, match="True or False"):
        nv.apply_method("bone", cohort, "many", "model", save_images="no")


@pytest.mark.parametrize("as_cohort", [False, True])
@pytest.mark.parametrize("other", ["bad.nii", "missing.nii"])
def test_a_refused_scan_sets_the_earlier_result_aside(bone, tmp_path, capsys, other, as_cohort):
    def run(scan):
        (tmp_path / "cohort.csv").write_text(f"id,scan\na,{scan}\n")
        source, output = ("cohort.csv", "out") if as_cohort else (scan, "out/a")
        return main(["bone", source, "-o", output, "--model", "model"])

    def files(folder):
        return {p.name: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.glob("[!.]*.*")}

    (tmp_path / "bad.nii").write_text("not a scan")
    folder = tmp_path / "out/a"
    assert run("scan.nii") == 0
    before = files(folder)
    (folder / "notes.txt").write_text("mine")
    assert run(other) == 1
    assert "moved to the subfolder earlier-1" in capsys.readouterr().err
    assert run(other) == 1
    assert list(files(folder)) == ["notes.txt"] and files(folder / "earlier-1") == before

    (folder / "notes.txt").unlink()
    assert run("scan.nii") == 0
    assert files(folder) == before and not list(folder.glob("earlier-*"))

    assert run(other) == 1
    nv.write_image(phantom(nv.Grid.axial((20, 40, 40), 1)), "next.nii")
    assert run("next.nii") == 0
    assert files(folder).keys() == before.keys() and files(folder / "earlier-1") == before


@pytest.mark.parametrize("name", ["mask.nii.gz", "report.html"])
def test_a_disk_without_room_names_the_file(bone, tmp_path, capsys, name):
    resource = pytest.importorskip("resource")
    assert main(["bone", "scan.nii", "-o", "fits", "--model", "model"]) == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = (tmp_path / "fits" / name).stat().st_size - 20
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status = main(["bone", "scan.nii", "-o", "out", "--model", "model"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and not list(tmp_path.glob("*out*"))
    assert f"{tmp_path / 'out' / name} could not be written" in capsys.readouterr().err


@pytest.mark.parametrize("method", METHODS)
def test_the_simulate_command_writes_a_cohort_that_its_method_can_use(method, tmp_path, capsys):
    assert main(["simulate", method, "-o", str(tmp_path / "out"), "-n", "1", "--seed", "3"]) == 0
    (row,) = nv.read_cohort(tmp_path / "out/cohort.csv").itertuples()
    assert nv.read_mask(row.reference).volume > 0
    assert main(["inspect", str(tmp_path / "out/cohort.csv")]) == 0
    assert f"ok for {method}" in capsys.readouterr().out
    assert main(["simulate", method, "-o", str(tmp_path / "none"), "-n", "0"]) == 1
    assert not (tmp_path / "none").exists()


def test_a_corrected_copy_is_redone_when_its_originals_json_file_changes(bone, tmp_path):
    (tmp_path / "scan.nii").rename(tmp_path / "x_Tilt_1.nii")
    made_from = []
    for voltage in (120, 80):
        (tmp_path / "x.json").write_text(json.dumps({"KVP": voltage}))
        assert main(["bone", "x_Tilt_1.nii", "-o", "one", "--model", "model"]) == 0
        made_from.append(json.loads((tmp_path / "one/result.json").read_bytes())["made_from"])
    assert made_from[0] != made_from[1]


def test_a_report_names_its_scan_by_id_or_stamp_and_never_by_a_folder(bone, tmp_path):
    (stamp,) = nv.apply_method("bone", "scan.nii", "Zyxwart", "model")["result_stamp"]
    report = (tmp_path / "Zyxwart/report.html").read_text(encoding="utf-8")
    assert f": scan {stamp}<" in report and "Zyxwart" not in report
    nv.apply_method("bone", pd.DataFrame({"id": ["p7"], "scan": ["scan.nii"]}), "many", "model")
    assert ": p7<" in (tmp_path / "many/p7/report.html").read_text(encoding="utf-8")
