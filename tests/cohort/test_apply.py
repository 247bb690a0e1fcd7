"""Cohort runs through the command, with the shipped calcium model on small simulated scans."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import psutil
import pytest
from distributed import Client
from support.vessel_cases import SMALL, small_case

from neurovasc.cli import main
from neurovasc.io.model import read_model, write_model
from neurovasc.io.output import is_intact
from neurovasc.io.write import write_image
from neurovasc.resources import MODELS
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol
from neurovasc.simulate.vessels.patients import simulate_vessels

MODEL = MODELS / "icac"
IDS = ["007", "1e5", "=1+1", "d", "e", "f"]


def icac(source, out, *more, model=MODEL):
    return ["icac", str(source), "-o", str(out), "--model", str(model), *more]


def results(out):
    return pd.read_csv(out / "results.csv", dtype={"id": str}, keep_default_na=False)


def masks(out):
    return [(out / name / "mask.nii.gz").read_bytes() for name in IDS]


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@contextmanager
def process(*arguments):
    """A Python process, killed without warning at the end, with all that it started."""
    child = psutil.Popen([sys.executable, "-m", *map(str, arguments)], stderr=subprocess.DEVNULL)
    try:
        yield child
    finally:
        if child.poll() is None:
            family = [child, *child.children(recursive=True)]
            for member in family:
                member.kill()
            child.wait()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six rows on two scans, and each scan's result from a run of its own in this process."""
    folder = tmp_path_factory.mktemp("study")
    for seed in range(2):
        case = simulate_icac(seed, volume=200, protocol=Protocol(pixel=0.8, thickness=1.5, noise=8))
        write_image(case.scan, folder / f"{seed}.nii")
        assert main(icac(folder / f"{seed}.nii", folder / f"alone{seed}")) == 0
    rows = {"id": IDS, "scan": ["0.nii", "1.nii"] * 3, "status": [0, 1] * 3}
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder


@pytest.fixture
def serial(study):
    alone = [(study / f"alone{seed}/mask.nii.gz").read_bytes() for seed in range(2)]
    assert alone[0] != alone[1]
    return alone * 3


def test_a_killed_run_resumes_and_bad_rows_do_not_stop_it(study, serial, tmp_path, scheduler):
    (study / "cut.nii").write_bytes((study / "0.nii").read_bytes()[:100_000])
    table = study / "with_bad_rows.csv"
    table.write_text((study / "cohort.csv").read_text() + "cut,cut.nii,0\ngone,gone.nii,0\n")
    out = tmp_path / "out"
    with process("neurovasc", *icac(table, out)):
        wait_for(lambda: list(out.glob("[!.]*")))
    done = {path: (path / "result.json").stat().st_mtime_ns for path in out.glob("[!.]*")}
    assert all(is_intact(path, "icac") for path in done)
    assert len(done) < len(IDS) and not (out / "results.csv").exists()

    assert main(icac(table, out)) == 1
    assert masks(out) == serial
    assert done == {path: (path / "result.json").stat().st_mtime_ns for path in done}
    assert not list(tmp_path.rglob(".*partial*"))
    found = results(out)
    assert found["status"].tolist() == ["ok"] * 6 + ["failed"] * 2
    assert found["input_status"].tolist() == [0, 1] * 3 + [0, 0]
    assert found["id"].tolist()[:2] == IDS[:2] and not found["id"][2].startswith("=")
    assert "does not exist" in found["reason"][7]
    assert not found["reason"].str.contains(study.name).any()
    assert (out / found["prediction"][1]).read_bytes() == serial[1]


def test_a_scheduler_that_loses_a_worker_gives_the_serial_result(
    study, serial, tmp_path, scheduler
):
    out = tmp_path / "out"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (
        ThreadPoolExecutor() as pool,
        process("distributed.cli.dask_worker", scheduler, *local, "--no-nanny") as worker,
    ):
        with Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=240)
        run = pool.submit(main, icac(study / "cohort.csv", out, "--scheduler", scheduler))
        # A staging folder bears the number of the process that is at work on that scan.
        wait_for(lambda: list(out.glob(f".*partial*-{worker.pid}-*")))
        worker.kill()
        worker.wait()
        assert run.result(240) == 0
    assert masks(out) == serial


def test_only_a_changed_scan_or_model_is_redone(study, serial, tmp_path):
    scan, out = tmp_path / "scan.nii", tmp_path / "out"
    shutil.copy(study / "0.nii", scan)
    shutil.copytree(study / "alone0", out)
    written = (out / "result.json").stat().st_mtime_ns
    assert main(icac(scan, out)) == 0
    assert (out / "result.json").stat().st_mtime_ns == written

    shutil.copy(study / "1.nii", scan)
    assert main(icac(scan, out)) == 0
    assert (out / "mask.nii.gz").read_bytes() == serial[1]

    stored = read_model(MODEL, "icac")
    arrays = {name[:-4]: stored.arrays(name[:-4]) for name in stored.card["files"]}
    settings = stored.card["settings"] | {"cut_off": 0.95}
    facts = {key: value for key, value in stored.card.items() if key not in ("method", "settings")}
    write_model(tmp_path / "strict", "icac", settings, arrays, **facts)
    before = json.loads((out / "result.json").read_text())["volume_mm3"]
    assert main(icac(scan, out, model=tmp_path / "strict")) == 0
    assert json.loads((out / "result.json").read_text())["volume_mm3"] < before


def test_one_bad_scan_stops_with_a_message_and_no_output(tmp_path, capsys):
    (tmp_path / "scan.nii").write_text("not a scan")
    assert main(icac(tmp_path / "scan.nii", tmp_path / "out")) == 1
    assert "scan.nii" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["scan.nii"]


def test_one_scan_takes_a_cavity_mask(tmp_path, capsys):
    case = small_case(1)
    write_image(case.series, tmp_path / "scan.nii")
    command = ["vessels", str(tmp_path / "scan.nii"), "-o", str(tmp_path / "out")]
    command += ["--cavity", str(tmp_path / "cavity.nii")]
    assert main(command) == 1
    assert "cavity.nii does not exist" in capsys.readouterr().err
    write_image(case.cavity.with_array(case.cavity.array & False), tmp_path / "cavity.nii")
    assert main(command) == 1
    assert "cavity mask has no border" in capsys.readouterr().err


def test_a_script_needs_no_main_guard(study, serial, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, neurovasc as nv\n"
        "print('started', flush=True)\n"
        "nv.apply_method('icac', nv.read_cohort(sys.argv[1]), 'out', model='shipped')\n"
    )
    # Two rows start the workers, and with one scan only one of them loads TensorFlow.
    rows = {"id": ["gone", "1e5"], "scan": [study / "gone.nii", study / "1.nii"]}
    pd.DataFrame(rows).to_csv(tmp_path / "cohort.csv", index=False)
    command = [sys.executable, script, tmp_path / "cohort.csv"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=240) == "started\n"
    assert (tmp_path / "out/1e5/mask.nii.gz").read_bytes() == serial[1]


def test_the_papers_alignment_is_an_option_of_the_command(study, tmp_path, capsys):
    assert main(icac(study / "0.nii", tmp_path / "out", "--alignment", "skull_base")) == 0
    ours, papers = (
        json.loads((at / "result.json").read_bytes()) for at in (study / "alone0", tmp_path / "out")
    )
    assert papers["alignment_error_hu"] != ours["alignment_error_hu"]
    assert papers["volume_mm3"] == pytest.approx(ours["volume_mm3"], rel=0.2)
    assert main(icac(study / "0.nii", tmp_path / "out", "--alignment", "paper")) == 1
    assert "skull_base, whole_head" in capsys.readouterr().err


def test_thick_slices_need_no_model_to_be_named(tmp_path):
    case = simulate_vessels(1, replace(SMALL, shape=(8, 84, 96), thickness=5.0, motion_mm=0), ())
    write_image(case.series, tmp_path / "scan.nii")
    cavity = write_image(case.cavity, tmp_path / "cavity.nii")
    command = ["vessels", str(tmp_path / "scan.nii"), "-o", str(tmp_path / "out")]
    assert main([*command, "--cavity", str(cavity)]) == 0
    volume = json.loads((tmp_path / "out" / "result.json").read_bytes())["volume_mm3"]
    assert volume == pytest.approx(case.reference.volume, rel=0.3)
