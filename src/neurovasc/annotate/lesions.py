"""The lesions of a calcium mask as it stands, to list, to visit and to remove."""

import numpy as np
from scipy import ndimage

from neurovasc.annotate.pick import Index, Voxels, voxels_of, within
from neurovasc.annotate.store import Measures
from neurovasc.image import Image, bounding_box, reorient
from neurovasc.metrics.calcium import split_lesions, total_calcium

# Stands in where no head frame was found. Its midline lies a kilometre away, and splits no lesion.
_NO_FRAME = np.array([[1, 0, 0, 1e6], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


class MarkedLesions:
    """The lesions as ``lesions.csv`` would have them, numbered from 1 by falling size.

    Without a head frame, no side is guessed.
    """

    def __init__(self, scan: Image, mask: Image, head_frame: list[list[float]] | None) -> None:
        #: The smallest box that holds the mask.
        self.box = bounding_box(mask.array)
        found = split_lesions(scan.crop(self.box), mask.crop(self.box), head_frame or _NO_FRAME)
        #: Each voxel's lesion, in that box.
        self.labels = reorient(found.labels, mask.grid).array
        self.table = found.table
        self.totals: Measures = total_calcium(found.table)
        if head_frame is None and len(self):
            self.table["side"] = ""
            self.totals |= {"left_mm3": None, "right_mm3": None}
        self._scan, self._parts = scan, ndimage.find_objects(self.labels) if len(self) else []

    def __len__(self) -> int:
        return len(self.table)

    def number_at(self, index: Index | None) -> int:
        """The number of the lesion that holds a voxel, or 0."""
        if index is None or not all(
            part.start <= at < part.stop for at, part in zip(index, self.box, strict=True)
        ):
            return 0
        return int(self.labels[within(self.box, index)])

    def voxels(self, number: int) -> Voxels:
        """The voxels of a lesion."""
        part = self._parts[number - 1]
        in_box = voxels_of(self.labels[part] == number, part)
        return tuple(at + edges.start for at, edges in zip(in_box, self.box, strict=True))

    def brightest(self, number: int) -> Index:
        """The voxel of a lesion's peak."""
        voxels = self.voxels(number)
        peak = self._scan.array[voxels].argmax()
        return tuple(int(at[peak]) for at in voxels)
