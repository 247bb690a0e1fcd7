"""The voxels that the forest is asked about, and their features, under a model's settings."""

from dataclasses import dataclass

import numpy as np

from neurovasc.vessels.features.bolus import BolusFeatures, bolus_features
from neurovasc.vessels.features.curves import read_curves
from neurovasc.vessels.features.paper import slab_features, slab_voxels
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.prepare import PreparedScan
from neurovasc.vessels.steps.slabs import map_slabs


@dataclass(frozen=True, eq=False)
class Candidates:
    """The candidates of one scan."""

    scan: PreparedScan
    #: The WTV in HU that a candidate exceeds.
    threshold: float
    #: None unless the settings ask for ``bolus_features``.
    bolus: BolusFeatures | None

    def mask(self, slab: slice = slice(None)) -> np.ndarray:
        """True at the candidates, in the whole scan or in some of its slices."""
        if self.bolus:
            return self.bolus.blood[slab] > 0
        return self.scan.images.wtv.array[slab] > self.threshold

    def curves(self, voxels: np.ndarray) -> np.ndarray:
        """The motion-corrected HU (time points x n) at indices (n x 3).

        The scan is read again unless the bolus's fit has kept them all.
        """
        if self.bolus and self.bolus.blood[tuple(voxels.T)].all():
            flat = np.ravel_multi_index(tuple(voxels.T), self.bolus.blood.shape)
            return self.bolus.curves[:, np.searchsorted(self.bolus.indices, flat)]
        return read_curves(self.scan.series, self.scan.images, voxels)

    def slab_features(self, voxels: np.ndarray) -> np.ndarray:
        """The features at indices (n x 3) a few slices apart, the paper's 24 first."""
        features = slab_features(self.scan.images, self.scan.distance, voxels)
        return np.hstack([features, self.bolus.features(voxels)]) if self.bolus else features

    def features(self, chosen: np.ndarray) -> np.ndarray:
        """The features of the true voxels of ``chosen``, in the order of ``array[chosen]``."""
        return np.concatenate(
            map_slabs(lambda slab: self.slab_features(slab_voxels(chosen[slab], slab)), len(chosen))
        )


def find_candidates(scan: PreparedScan, settings: VesselSettings) -> Candidates:
    """Threshold the WTV and, with ``bolus_features``, keep what follows the bolus."""
    threshold = scan.images.candidate_threshold(settings.candidate_sd)
    if settings.candidate_noise:
        threshold = min(threshold, settings.candidate_noise * scan.images.noise)
    if not settings.bolus_features:
        return Candidates(scan, threshold, None)
    return Candidates(scan, threshold, bolus_features(scan, threshold, settings.territory_features))
