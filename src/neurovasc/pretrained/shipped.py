"""Find the models that come with the package."""

import json
from pathlib import Path

from neurovasc.errors import InputError

MODELS = Path(__file__).resolve().parent / "models"


def shipped_model(method: str) -> Path:
    """The folder of the default model. One that missed an accuracy floor is no default."""
    path = MODELS / method / "model.json"
    if not path.is_file() or not json.loads(path.read_bytes()).get("default", True):
        raise InputError(
            f"There is no default model for {method}; the README says why. Name a model folder "
            f"with --model. The notebook {method}_train makes one."
        )
    return path.parent
