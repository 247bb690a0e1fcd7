"""Find the models that come with the package."""

import json
from pathlib import Path

from neurovasc.errors import InputError

MODELS = Path(__file__).resolve().parent / "models"


def shipped_model(method: str) -> Path:
    """The folder of the default model. One that missed an accuracy floor is no default."""
    path = MODELS / method / "model.json"
    way_out = f"Name a model folder with --model. The notebook {method}_train makes one."
    if not path.is_file():
        raise InputError(f"No model for {method} is installed. {way_out}")
    if not json.loads(path.read_bytes()).get("default", True):
        raise InputError(
            f"There is no default model for {method}: the shipped one missed an accuracy floor, "
            f"as its model.json shows. {way_out} To use the shipped one all the same, give "
            "--model shipped."
        )
    return path.parent


def choose_model(method: str, named: Path | str | None) -> Path:
    """The folder that ``--model`` means. ``shipped`` is the package's, even under a floor."""
    if not named:
        return shipped_model(method)
    if str(named) == "shipped" and not Path(named).is_dir():
        return MODELS / method
    return Path(named).absolute()
