"""What the shipped models refuse from headers alone, for `neurovasc inspect`."""

from functools import cache
from typing import Any

import numpy as np

from neurovasc.cohort.survey import ModelChecks
from neurovasc.errors import InputError, RefusedError
from neurovasc.image import TimeSeries
from neurovasc.pretrained.load import load_model
from neurovasc.pretrained.shipped import shipped_model


def header_checks() -> ModelChecks:
    """The checks for `neurovasc.cohort.inspect.inspect_input`. A model loads when first needed."""
    return {"icac": _check_icac, "vessels": _check_vessels}


def _check_icac(scan: TimeSeries) -> None:
    if model := _model("icac"):
        # Only alignment tells which slices hold the siphons, so the finest speak for the scan.
        source = scan.source
        steps = np.diff(source.positions) if source.positions else scan.grid.spacing.max()
        finest = max(float(np.quantile(steps, 0.1)), source.slice_thickness or 0)
        if round(finest, 1) > (limit := model.settings.thickest_mm):
            raise RefusedError(
                f"the slices are {finest:.1f} mm thick or apart, and the shipped model is for "
                f"{limit:g} mm at most. Use a thinner reconstruction."
            )


def _check_vessels(scan: TimeSeries) -> None:
    if model := _model("vessels"):
        model.check_voxels(scan.grid, scan.source.slice_thickness)


@cache
def _model(method: str) -> Any:
    """None where no model ships: the user will bring one, with limits of its own."""
    try:
        folder = shipped_model(method)
    except InputError:
        return None
    return load_model(method, folder)
