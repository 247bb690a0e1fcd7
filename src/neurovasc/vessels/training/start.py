"""What a vessel training starts from: its settings, a model to build on, and atlases."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.image import PADDING, resample
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.registration.pyramid import working_copy
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike
from neurovasc.vessels.model import Atlases, VesselModel
from neurovasc.vessels.settings import VesselSettings

# The paper's forest, within bounds: without them, 50 whole scans of the paper's size take hours.
# The folds only choose a cut-off and a share of the vote, for which a few trees will do.
_ADAPTING = VesselSettings(tree_samples=200_000, folds=5, fold_trees=20)


def starting_point(
    preset: str | VesselSettings | None = None,
    model: VesselModel | Path | str | None = None,
    atlases: TableLike | None = None,
) -> tuple[VesselSettings, VesselModel | None, Atlases]:
    """The settings, the model to build on if any, and the atlases. See ``train_vessels``."""
    if preset and model:
        raise InputError("A preset trains from scratch. Name a preset or a model, not both.")
    base = VesselModel.load(model)
    heads = base.atlases if atlases is None else read_atlases(atlases)
    if not preset:
        return _ADAPTING.joining(base.settings), base, heads
    return VesselSettings.preset(preset) if isinstance(preset, str) else preset, None, heads


def read_atlases(table: TableLike) -> Atlases:
    """Coarse copies of the ``scan`` and ``cavity`` of each row of a table.

    A model carries its atlases, so all that lies over 15 mm from the cavity, such as the face,
    is blanked.
    """
    atlases = []
    for row in read_cohort(table, require=("scan", "cavity")).to_dict("records"):
        if not (row["scan"] and row["cavity"]):
            raise InputError(f"The atlas {row['id']} needs a scan and a cavity mask.")
        scan = read_scan(row["scan"])
        head = working_copy(scan, 2.0)
        cavity = resample(read_mask(row["cavity"], scan.grid), head.grid)
        near = ndimage.distance_transform_edt(~cavity.array, head.grid.spacing) <= 15
        hu = np.where(near, np.rint(head.array), PADDING).astype(np.int16)
        atlases.append((head.with_array(hu), cavity))
    return atlases
