"""Whether a scan covers the passage of the contrast, from before the arteries to the veins."""

import numpy as np

from neurovasc.registration.interpolate import sample_points
from neurovasc.vessels.flow.timing import Curve, flickers
from neurovasc.vessels.steps.prepare import PreparedScan

#: Blood is no brighter than this before a bolus, even with the contrast of an earlier CTA in it.
_BASELINE_HU = 90
#: The scan started late if the artery then already had this share of its enhancement.
_MOST_AT_START = 0.2
#: The scan ended early if this share of the vessels in the cavity had not peaked by then.
_MOST_UNFINISHED = 0.1


def starts_late(scan: PreparedScan, artery: Curve, vein: Curve | None, vessel_share: float) -> bool:
    """Whether the arteries hold contrast at the first time point.

    Those that were at their peak then are not in the mask, so the whole brain is searched too.
    ``vessel_share`` is the share of the cavity that the mask fills.
    """
    baseline = min(_BASELINE_HU, artery.hu.min(), vein.hu[0] if vein else np.inf)
    gain = artery.hu.max() - baseline
    # Bone in the voxel raises the first value too, but the curve then starts level and lowest.
    moving = max(artery.hu[1] - artery.hu[0], artery.hu[0] - artery.hu.min()) > 0.1 * gain
    if moving and not flickers(artery.hu) and artery.hu[0] - baseline > _MOST_AT_START * gain:
        return True
    return _washing_out(scan, gain) > 0.05 * vessel_share


def _washing_out(scan: PreparedScan, gain: float) -> float:
    """The share of the brain that starts bright, and fades smoothly to the HU of blood."""
    images = scan.images
    to_index = np.linalg.inv(scan.distance.grid.affine)
    deep = sample_points(scan.distance.array, to_index, images.probes) < -3
    curves = images.curves[:, deep & np.isfinite(images.curves).all(axis=0)]
    start, end = curves[:2].min(axis=0), curves[-3:].max(axis=0)
    fades = (start - end > max(0.2 * gain, 3 * images.noise)) & (end > 0) & (end < 200)
    # Streaks flicker, and what the head's motion darkens is as bright as bone or darkens at once.
    steps = np.abs(np.diff(curves, axis=0))
    smooth = steps.sum(axis=0) < 2 * np.ptp(curves, axis=0) + 1.3 * images.noise * len(curves)
    gradual = steps.max(axis=0) < 0.6 * np.ptp(curves, axis=0)
    count = np.count_nonzero(fades & smooth & gradual & (start < 700))
    return count / curves.shape[1] if count >= 10 else 0.0


def ends_early(scan: PreparedScan, artery: Curve, vein: Curve | None, peaks: np.ndarray) -> bool:
    """Whether the scan ends before the veins have peaked. ``peaks`` are those in the cavity."""
    last, count = artery.times[-1], len(artery.times)

    def height_at_end(hu: np.ndarray) -> float:
        return float((hu[-1] - hu.min()) / max(np.ptp(hu), 1e-6))

    # A vein peaks at least 3 s after the artery, which has lost a fifth of its height by then.
    return bool(
        height_at_end(artery.hu) > (0.8 if vein else 0.5)
        or (vein and vein.hu.argmax() == len(vein.hu) - 1)
        or scan.enhancement[:count].argmax() == count - 1
        or (len(peaks) and np.mean(peaks >= last) > _MOST_UNFINISHED)
    )
