"""Decide by lesion, not by voxel: real calcium has a core that all the networks are sure of."""

import numpy as np
from scipy import ndimage

from neurovasc.icac.settings import CoreSettings
from neurovasc.metrics.calcium import NEIGHBOURS


def keep_lesions(
    marked: np.ndarray, probability: np.ndarray, needs: CoreSettings, slice_mm: float
) -> np.ndarray:
    """The lesions among the ``marked`` voxels whose highest probability is high enough."""
    labels, count = ndimage.label(marked, NEIGHBOURS)
    confidence = np.zeros(count + 1)
    np.maximum.at(confidence, labels[marked], probability[marked])
    return np.r_[False, needs.keeps(confidence[1:], slice_mm)][labels]
