import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from neurovasc.errors import InputError
from neurovasc.io.output import digest, is_intact, output_folder, write_json


def write(target, job="job", inputs=(), **files):
    with output_folder(target, job, inputs) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def visible(folder):
    return {p.name: p.read_text() for p in folder.iterdir() if not p.name.startswith(".")}


def test_a_failed_job_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), output_folder(tmp_path / "out", "job") as folder:
        (folder / "half").write_text("x")
        raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == []


def test_a_second_run_replaces_only_its_own_files(tmp_path):
    out = tmp_path / "out"
    write(out, a="1", stale="1")
    write(out, job="other", b="2")
    (out / "notes").write_text("mine")
    write(out, a="3")
    assert visible(out) == {"a": "3", "b": "2", "notes": "mine"}
    assert is_intact(out, "job") and is_intact(out, "other")


@pytest.mark.parametrize("owner", ["stranger", "edited", "input", "other job"])
def test_a_clash_loses_neither_side(tmp_path, owner):
    out = tmp_path / "out"
    out.mkdir()
    if owner != "stranger":
        write(
            out,
            job="other" if owner == "other job" else "job",
            a="1" if owner == "edited" else "keep",
        )
    (out / "a").write_text("keep")
    with pytest.raises(InputError, match="would be overwritten"):
        write(out, inputs=[out / "a"] if owner == "input" else [], a="new")
    assert visible(out) == {"a": "keep"}
    assert [visible(rescue) for rescue in tmp_path.glob("out-*")] == [{"a": "new"}]


def test_a_known_clash_stops_before_the_work(tmp_path):
    (tmp_path / "a").write_text("keep")
    with pytest.raises(InputError, match="would be overwritten"):
        output_folder(tmp_path, "job", names=["a"]).__enter__()


@pytest.mark.parametrize("reaped", [True, False])
def test_a_killed_runs_leftovers_are_cleared_and_a_live_runs_stay(tmp_path, reaped):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            ended.wait()
        mark = f"partial-{platform.node()}"
        live = tmp_path / "out" / f".a-2.{mark}-{os.getpid()}-00"
        live.mkdir(parents=True)
        for name in (".out", "out/.a-1"):
            (tmp_path / f"{name}.{mark}-{ended.pid}-00").mkdir()
        write(tmp_path / "out", a="1")
    assert list(tmp_path.rglob(".*partial*")) == [live]


def test_digest_is_sha256_and_ignores_results_inside_a_scan(tmp_path):
    (tmp_path / "slice").write_text("abc")
    assert digest(tmp_path / "slice").startswith("ba7816bf8f01cfea")  # FIPS 180-2, appendix B.1
    before = digest(tmp_path)
    write(tmp_path / "out", a="1")
    assert digest(tmp_path) == before
    (tmp_path / "slice").write_text("abd")
    assert digest(tmp_path) != before


def test_json_is_strict(tmp_path):
    write_json(tmp_path / "x", {"a": np.float32("nan"), "b": np.arange(2), "c": np.float64(0.5)})
    assert json.loads((tmp_path / "x").read_text()) == {"a": None, "b": [0, 1], "c": 0.5}


@pytest.mark.parametrize(
    ("name", "line"), [("a.mhd", "ElementDataFile = my voxels"), ("a.nhdr", "data file: my voxels")]
)
def test_a_headers_digest_follows_its_voxels(tmp_path, name, line):
    (tmp_path / name).write_text(f"first line\r\n{line}\r\n")
    digests = set()
    for voxels in (b"01", b"10", b"01"):
        (tmp_path / "my voxels").write_bytes(voxels)
        digests.add(digest(tmp_path / name))
    assert len(digests) == 2
