"""Fixtures for all tests."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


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
