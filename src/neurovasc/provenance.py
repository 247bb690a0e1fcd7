"""Which software made a result."""

import hashlib
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from typing import Any

from neurovasc.resources import PACKAGE, ROOT

_LIBRARIES = (
    "neurovasc numpy scipy numba pandas simpleitk scikit-learn keras lifelines statsmodels pydicom"
)


@cache
def source_digest() -> str:
    """SHA-256 of the package's Python source, which identifies it with or without git."""
    files = sorted(PACKAGE.rglob("*.py"), key=lambda path: path.as_posix())
    text = "\0".join(path.read_text(encoding="utf-8") for path in files)
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def software() -> dict[str, Any]:
    """Library versions, the source digest and, in a checkout, the commit."""
    commit = None
    if (ROOT / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40"]
        commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    versions = {name: version(name) for name in _LIBRARIES.split()}
    return {
        "commit": commit,
        "source_sha256": source_digest(),
        "versions": {"python": platform.python_version(), **versions},
    }
