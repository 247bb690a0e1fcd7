"""Fixtures for all tests."""

import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Idle threads of these libraries would spin on the core that another test needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# These start first, so that with `pytest -n` no worker is left alone with a long file at the end.
SLOW_FOLDERS = ("api", "book", "cohort", "pretrained", "icac", "annotate", "vessels", "report")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files of most tests


def pytest_collection_modifyitems(items):
    ranks = {f"tests/{name}": rank for rank, name in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: ranks.get("/".join(item.nodeid.split("/")[:2]), len(ranks)))


@pytest.fixture
def scheduler(monkeypatch):
    """The address of a Dask cluster inside this process, which also stands in for the local one.

    Jobs and results are pickled and sent as ever, but no new process spends seconds on loading
    TensorFlow and tracing a network. cohort/test_apply.py tests workers that are processes.
    """
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
    ) as cluster:
        address = cluster.scheduler_address
        monkeypatch.setattr("neurovasc.parallel._local_cluster", lambda *_: nullcontext(address))
        yield address


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data; skips the test without it."""
    folder = os.environ.get("NEUROVASC_DATA")
    if not folder or not (Path(folder) / "heads").is_dir():
        pytest.skip("needs the public data: set NEUROVASC_DATA and run `neurovasc fetch`")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, driven by Playwright; skips the test without it."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader"]
        )
