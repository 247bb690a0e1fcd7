"""Where the compendium's own files are, in a checkout and in a wheel."""

import json
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent

# The wheel carries book/, notebooks/, data_manifest/ and _config.yml under compendium/.
ROOT = PACKAGE / "compendium" if (PACKAGE / "compendium").is_dir() else PACKAGE.parents[1]
MANIFEST = ROOT / "data_manifest"
MODELS = PACKAGE / "pretrained" / "models"


def read_measured(name: str) -> dict[str, Any]:
    """The stored result of ``benchmarks/<name>.py``: its command, machine and results."""
    return json.loads((MANIFEST / "measured" / f"{name}.json").read_text(encoding="utf-8"))
