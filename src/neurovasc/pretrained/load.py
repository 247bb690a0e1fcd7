"""Load a model of either method, without importing the other."""

from pathlib import Path
from typing import Any


def load_model(method: str, folder: Path) -> Any:
    """The ``IcacModel`` or ``VesselModel`` in ``folder``."""
    if method == "icac":
        from neurovasc.icac.model import IcacModel

        return IcacModel.load(folder)

    from neurovasc.vessels.model import VesselModel

    return VesselModel.load(folder)
