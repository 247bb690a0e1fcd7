"""The names and the order of the columns that a forest reads."""

import numpy as np

from neurovasc.vessels.settings import VesselSettings

WINDOWS = (5, 9)
SCALES_MM = (0.5, 1.0, 1.5, 2.0)
HISTOGRAM_FEATURES = tuple(
    f"{name}_{width}" for width in WINDOWS for name in ("mean", "sd", "mode", "entropy")
)
FEATURES = (
    "wta",
    "wtv",
    "t0",
    *HISTOGRAM_FEATURES,
    "distance",
    *(f"hessian{order}_{scale}mm" for scale in SCALES_MM for order in (1, 2, 3)),
)
#: Not in the paper; ``bolus.py`` defines each. Model cards store these names, in this order.
BOLUS_FEATURES = (
    *("blood", "blood_error", "fit", "plain_blood", "plain_fit", "phase", "blood_of_phase", "edge"),
    *("of_slice_peak", "of_near_peak", "of_wide_peak", "near_mean", "wide_mean"),
    *("wide_peak", "sharpened_in_slice", "sharpened_across"),
    *("wide_peak_of_phase", "sharpened_in_slice_of_phase", "sharpened_across_of_phase"),
    *("slice_mm", "pixel_mm"),
)
#: Not in the paper either; ``territory.py`` defines each.
TERRITORY_FEATURES = (
    *("peak_of_shape", "local_peak_of_shape", "of_local_peak", "wide_of_local_peak"),
    *("local_early_peak", "local_early_share", "local_peak"),
    *("near_fall", "wide_falls", "fall", "tail", "travel"),
)
_ABSOLUTE = [FEATURES.index(name) for name in ("wtv", "t0", "entropy_5", "entropy_9", "distance")]


def feature_names(settings: VesselSettings) -> tuple[str, ...]:
    """The columns that a forest with these settings reads."""
    if not settings.bolus_features:
        return FEATURES
    return FEATURES + BOLUS_FEATURES + TERRITORY_FEATURES * settings.territory_features


def forest_input(features: np.ndarray, settings: VesselSettings) -> np.ndarray:
    """The features as they are, or with ``relative_features`` as ratios.

    A vessel's wall lies where the WTV has fallen to half, at any dose, and a tree cannot divide.
    So the WTA becomes its rise over T0, and it and the other measures of contrast are divided by
    the voxel's WTV. Nothing is added or lost.
    """
    if not settings.relative_features:
        return features
    wta, wtv, t0 = (features[:, FEATURES.index(name)] for name in ("wta", "wtv", "t0"))
    scale = 1 / np.maximum(wtv, 1)
    ratios = features * scale[:, None]
    unchanged = [*_ABSOLUTE, *range(len(FEATURES), features.shape[1])]
    ratios[:, unchanged] = features[:, unchanged]
    ratios[:, FEATURES.index("wta")] = (wta - t0) * scale
    return ratios
