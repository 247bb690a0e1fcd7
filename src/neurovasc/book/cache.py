"""Simulated examples that several notebooks share are made once."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from neurovasc.provenance import source_digest


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The folder that ``build(folder)`` has filled.

    It lies under ``NEUROVASC_CACHE``, or else in the user's cache folder under the digest of the
    package's source, so that changed code never meets an old example.
    """
    root = os.environ.get("NEUROVASC_CACHE") or user_cache_path("neurovasc") / source_digest()[:16]
    folder = Path(root).resolve() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    complete = folder / ".complete"
    with FileLock(folder.with_name(f"{name}.lock")):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder
