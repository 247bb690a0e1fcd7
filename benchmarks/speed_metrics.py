"""All vessel measures of one full-size pair, with and without the ring, against MedPy's hd95."""

import argparse

import numpy as np
import record
from medpy.metric import binary
from scipy import ndimage
from scipy.spatial import KDTree

from neurovasc.image import Grid, Image
from neurovasc.vessels.evaluation.scores import score_vessels

SPACING = np.array([0.5, 0.43, 0.43])


def draw_pair(shape, seed=0):
    """Winding tubes across the grid; the second mask misses, invents, widens and narrows some."""
    rng = np.random.default_rng(seed)
    pair = np.zeros((2, *shape), bool)
    for _ in range(int(np.prod(shape) / 200_000)):
        steps = ndimage.gaussian_filter1d(rng.normal(size=(400, 3)), 25, axis=0)
        path = rng.uniform(0, shape) + np.cumsum(
            0.7 * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0
        )
        radius = 0.9 + rng.exponential(0.9)
        radii = [radius, radius + rng.normal(0, 0.3)]
        for mask, size in zip(pair, radii, strict=True):
            if rng.random() < 0.92:
                ball = np.argwhere(np.ones((17,) * 3)) - 8
                voxels = path.astype(int)[:, None] + ball[np.linalg.norm(ball, axis=1) <= size]
                voxels = voxels[((voxels >= 0) & (voxels < shape)).all(axis=2)]
                mask[tuple(voxels.T)] = True
    return [Image(mask, Grid.axial(shape, SPACING)) for mask in pair]


def pooled_hd95(first, second):
    """MedPy's definition, which pools the directions, from the search that we use."""
    cube = np.ones((3, 3, 3))
    a, b = (
        np.argwhere(m & ~ndimage.binary_erosion(m, cube, mask=m)) * SPACING for m in (first, second)
    )
    return np.percentile(np.hstack([KDTree(b).query(a)[0], KDTree(a).query(b)[0]]), 95)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick check that stores nothing")
    small = parser.parse_args().small
    score_vessels(*draw_pair((80, 100, 100)))  # compiled once per installation
    reference, prediction = draw_pair((100, 160, 160) if small else (320, 512, 512))
    scores, ours = record.timed(score_vessels, reference, prediction)
    arrays = prediction.array, reference.array
    theirs, baseline = record.timed(binary.hd95, *arrays, SPACING, connectivity=3)
    difference = abs(pooled_hd95(*arrays) - theirs)
    if difference > 1e-9 or abs(scores.overall["dice"] - binary.dc(*arrays)) > 1e-12:
        raise SystemExit("The results differ from MedPy's.")
    ratio = {
        "job": f"All vessel measures of one pair of {np.count_nonzero(reference.array):,} "
        "reference voxels, with and without the ring",
        "baseline": "MedPy's hd95 alone, on the same 26-neighbour contours",
        "baseline_s": baseline,
        "neurovasc_s": ours,
        "agreement": f"Dice equal; HD95 within {difference:.0e} mm when pooled as MedPy pools it",
    }
    if small:
        print(ratio)
    else:
        record.store("speed_metrics", {"ratios": [ratio]})


if __name__ == "__main__":
    main()
