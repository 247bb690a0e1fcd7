"""What a vessel training starts from: its settings, a model to build on, and atlases."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.image import PADDING, resample
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.pretrained.shipped import shipped_model
from neurovasc.registration.pyramid import working_copy
from neurovasc.simulate.head.model import make_atlases
from neurovasc.tables.cohort import read_cohort
from neurovasc.vessels.model import Atlases, VesselModel
from neurovasc.vessels.settings import VesselSettings


def vessel_start(
    preset: str | None = None, model: Path | None = None, atlases: Path | None = None
) -> tuple[VesselSettings, VesselModel | None, Atlases]:
    """A ``preset`` trains alone; else the paper's forest joins ``model`` or the shipped one."""
    if preset not in (None, "paper", "quick"):
        raise InputError(f"There is no preset {preset!r}. Choose paper or quick.")
    if preset and model:
        raise InputError("A preset trains from scratch. Name a preset or a model, not both.")
    if not preset and not model:
        with suppress(InputError):
            model = shipped_model("vessels")
    base = VesselModel.load(model) if model else None
    heads = read_atlases(atlases) if atlases else base.atlases if base else make_atlases(3)
    settings = VesselSettings.preset("quick" if preset == "quick" else "paper")
    return settings.joining(base.settings) if base else settings, base, heads


def read_atlases(table: Path) -> Atlases:
    """Coarse copies of the ``scan`` and ``cavity`` of each row of a table.

    A model carries its atlases, so all that lies over 15 mm from the cavity, such as the face,
    is blanked.
    """
    atlases = []
    for row in read_cohort(table, require=("scan", "cavity")).to_dict("records"):
        if not (row["scan"] and row["cavity"]):
            raise InputError(f"{table.name}: atlas {row['id']} needs a scan and a cavity mask.")
        scan = read_scan(row["scan"])
        head = working_copy(scan, 2.0)
        cavity = resample(read_mask(row["cavity"], scan.grid), head.grid)
        near = ndimage.distance_transform_edt(~cavity.array, head.grid.spacing) <= 15
        hu = np.where(near, np.rint(head.array), PADDING).astype(np.int16)
        atlases.append((head.with_array(hu), cavity))
    return atlases
