"""The vessel method on stock libraries: the baseline of speed_vessels.py.

SimpleITK registers (on a sample, in a pyramid) and postprocesses, scikit-image's rank filters give
the histogram features, SciPy the Hessian, NumPy fits the contrast curves, and scikit-learn applies
the same trees. Every step uses all cores where its library can. The cavity, the arteries and veins
with their timing, and the report are neurovasc's own on both sides.
"""

import json
import os
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.filters import rank
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree
from stock_bolus import bolus

from neurovasc.image import PADDING, Image, Segmentation
from neurovasc.io.scan import read_time_series
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.vessels.features.bolus import SOFT_HU
from neurovasc.vessels.features.columns import feature_names, forest_input
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.features.territory import FAINT
from neurovasc.vessels.flow.measure import measure_flow
from neurovasc.vessels.flow.tree import Tree as VesselTree
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.steps.cavity import find_cavity

CORES = os.cpu_count()


def register(fixed, moving, bone, start):
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetMetricFixedMask(bone)
    method.SetMetricSamplingStrategy(method.RANDOM)
    # Drawn from the whole volume, of which bone is about a tenth.
    shares = np.minimum(np.array([65_000 * 4**3, 400_000]) / fixed.GetNumberOfPixels(), 1)
    method.SetMetricSamplingPercentagePerLevel(shares.tolist(), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(0.5, 0.002, 60, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 1])
    method.SetSmoothingSigmasPerLevel([0, 0])
    method.SetInitialTransform(start, inPlace=True)
    method.Execute(fixed, moving)
    return start


def temporal(path, grid, exposures):
    file = nibabel.load(path)
    t0 = np.asarray(file.dataobj[..., 0]).T
    fixed = Image(t0.astype(np.float32), grid).to_sitk()
    bone, transform = fixed > 200, sitk.Euler3DTransform()
    transform.SetCenter(grid.centre.tolist())
    (first, second), matrices = np.zeros((2, *t0.shape), np.float32), [np.eye(4)]
    corners = np.c_[np.r_[np.eye(3), np.zeros((1, 3))], np.ones(4)]
    for index, weight in list(enumerate(np.float32(exposures / np.sum(exposures))))[1:]:
        volume = np.asarray(file.dataobj[..., index]).T.astype(np.float32)
        transform = register(fixed, Image(volume, grid).to_sitk(), bone, transform)
        ends = grid.to_indices(
            [transform.TransformPoint(p) for p in grid.to_points(corners[:, :3])]
        )
        matrices.append(np.linalg.solve(corners, np.c_[ends, np.ones(4)]).T)
        volume[volume <= PADDING] = np.nan
        moved = sitk.Resample(Image(volume, grid).to_sitk(), transform, sitk.sitkLinear, np.nan)
        change = sitk.GetArrayViewFromImage(moved) - t0
        first += weight * change
        second += weight * change * change
    valid = np.isfinite(first) & (t0 > PADDING)
    wtv = np.where(valid, np.sqrt(np.maximum(second - first**2, 0)), 0)
    return t0, t0 + first, wtv, valid, np.array(matrices)


def histograms(wtv, valid, chosen):
    # Eight bits keep the rank filters at their fastest; the few voxels above 255 HU share a bin.
    bins = np.floor(wtv + 0.5)
    small = np.minimum(bins, 255).astype(np.uint8)

    def one(width):
        cube = np.ones((width,) * 3, bool)
        count, total, squares = (
            ndimage.uniform_filter(a, width, mode="constant")[chosen]
            for a in (valid.astype(np.float32), bins, bins * bins)
        )
        mean = total / count
        sd = np.sqrt(np.maximum(squares / count - mean**2, 0))
        return [mean, sd, *(f(small, cube, mask=valid)[chosen] for f in (rank.modal, rank.entropy))]

    with ThreadPoolExecutor(CORES) as pool:
        return [column for columns in pool.map(one, (5, 9)) for column in columns]


def hessians(wtv, spacing, chosen):
    voxels, steps = np.argwhere(chosen), np.eye(3, dtype=int)

    def one(scale):
        smooth = ndimage.gaussian_filter(wtv, scale / spacing, mode="nearest")

        def at(offset):
            return smooth[tuple(np.clip(voxels + offset, 0, np.array(wtv.shape) - 1).T)]

        matrices = np.empty((len(voxels), 3, 3), np.float32)
        for i, a in enumerate(steps):
            matrices[:, i, i] = at(a) - 2 * at(0) + at(-a)
            for j, b in enumerate(steps[:i]):
                matrices[:, i, j] = (at(a + b) - at(a - b) - at(b - a) + at(-a - b)) / 4
        return np.linalg.eigvalsh(matrices / np.outer(spacing, spacing))

    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(one, (0.5, 1, 1.5, 2)))


def to_sklearn(forest, features):
    """The model's own trees, back in scikit-learn."""
    classifier = RandomForestClassifier(len(forest.roots), n_jobs=CORES)
    classifier.estimators_ = []
    for start, stop in zip(forest.roots, [*forest.roots[1:], len(forest.value)], strict=True):
        feature, value, right = (
            a[start:stop] for a in (forest.feature, forest.value, forest.right)
        )
        nodes, at = np.zeros(stop - start, NODE_DTYPE), np.arange(stop - start)
        nodes["left_child"] = np.where(feature < 0, -1, at + 1)
        nodes["right_child"] = np.where(feature < 0, -1, at + right)
        nodes["feature"], nodes["threshold"] = feature, value
        estimator, values = DecisionTreeClassifier(), np.c_[1 - value, value].astype(float)[:, None]
        estimator.tree_ = Tree(features, np.array([2]), 1)
        estimator.tree_.__setstate__(
            {"max_depth": 30, "node_count": len(at), "nodes": nodes, "values": values}
        )
        classifier.estimators_.append(estimator)
    for part in (classifier, *classifier.estimators_):
        part.n_outputs_, part.n_classes_, part.n_features_in_ = 1, 2, features
    return classifier


def flow_of(series, mask, curves, depth, distance, noise):
    """Arteries, veins and timing, less the search of the whole brain for a late start."""
    probes = SimpleNamespace(probes=np.empty((0, 3)), curves=curves[:, :0], noise=noise)
    enhancement = np.zeros(series.count)
    scan = SimpleNamespace(series=series, distance=distance, images=probes, enhancement=enhancement)
    return measure_flow(VesselTree(series.grid, np.argwhere(mask), curves, depth), scan)


def main(scan, model_folder, output):
    warnings.simplefilter("ignore")
    clock = {"start": time.perf_counter()}
    model, series = VesselModel.load(model_folder), read_time_series(scan)
    grid, settings, exposures = series.grid, model.settings, np.array(series.exposures)
    t0, wta, wtv, valid, matrices = temporal(scan, grid, exposures)
    clock["motion and moments"] = time.perf_counter()
    noise = float(np.median(wtv[valid & (np.abs(wta - 50) < 50)]))
    threshold = wtv[valid].mean() + settings.candidate_sd * wtv[valid].std()
    threshold = min(threshold, settings.candidate_noise * noise)
    distance = cavity_distance(find_cavity(Image(t0, grid), model.atlases), grid)

    def depth_of(voxels):
        at = distance.grid.to_indices(grid.to_points(np.argwhere(voxels)))
        return ndimage.map_coordinates(distance.array, at.T, order=1, mode="nearest")

    chosen, seeds = wtv > threshold, (wtv > threshold) & (t0 < SOFT_HU)
    seeds[seeds] = depth_of(seeds) < 0
    chosen |= ndimage.binary_dilation(seeds, mask=wtv > FAINT * threshold)
    depth = depth_of(chosen)
    clock["cavity"] = time.perf_counter()
    file, weights = nibabel.load(scan), exposures / exposures.sum()
    volumes = (np.asarray(file.dataobj[..., index]).T for index in range(series.count))
    chosen, kept, more, curves = bolus(volumes, matrices, weights, t0, chosen, depth, noise, grid)
    clock["contrast curves"] = time.perf_counter()
    columns = [wta[chosen], wtv[chosen], t0[chosen], *histograms(wtv, valid, chosen), depth[kept]]
    clock["histograms"] = time.perf_counter()
    features = np.column_stack([*columns, *hessians(wtv, grid.spacing, chosen), more]).astype("f4")
    clock["Hessian"] = time.perf_counter()
    classifier = to_sklearn(model.forest, len(feature_names(settings)))
    probability = classifier.predict_proba(forest_input(features, settings))
    candidates = chosen.copy()
    vessel = probability[:, 1] > model.threshold
    chosen[candidates] = vessel
    parts = ndimage.label(chosen, np.ones((3, 3, 3)))[0][chosen]
    sure = np.bincount(parts, probability[vessel, 1] - settings.sure_outside) > 0
    chosen[chosen] = (sure | (np.bincount(parts, depth[kept][vessel] < -2) > 0))[parts]
    clock["forest"] = time.perf_counter()
    fewest = int(np.ceil(model.settings.smallest_component_mm3 / grid.voxel_volume))
    mask = (
        sitk.RelabelComponent(sitk.ConnectedComponent(Image(chosen, grid).to_sitk(), True), fewest)
        > 0
    )
    if settings.filling_iterations:
        mask = sitk.VotingBinaryIterativeHoleFilling(mask, [1, 1, 1], settings.filling_iterations)
    mask = mask & Image(valid, grid).to_sitk()
    clock["postprocessing"] = time.perf_counter()
    found = Image(sitk.GetArrayFromImage(mask) > 0, grid)
    vessel = found.array[candidates]
    flow = flow_of(series, found.array, curves[:, vessel], depth[kept][vessel], distance, noise)
    maps = {}
    for name, values in {"labels": flow.kinds, "time_to_peak": flow.peaks.astype("f4")}.items():
        maps[name] = found.with_array(np.zeros(grid.shape, values.dtype))
        maps[name].array[found.array] = values
    clock["arteries, veins and timing"] = time.perf_counter()
    output.mkdir(parents=True)
    for name, image in {"mask": found, **maps}.items():
        sitk.WriteImage(image.to_sitk(), output / f"{name}.nii.gz", compressionLevel=1)
    flow.curves.to_csv(output / "curves.csv")
    values, tables = {"volume_mm3": found.volume, **flow.values}, {"curves": flow.curves}
    result = Segmentation(found, Image(wtv, grid), (0, 150), values, images=maps, tables=tables)
    write_scan_report(output, result, "Cerebral vessels", {})
    clock["mask and report"] = time.perf_counter()
    stages = dict(zip(list(clock)[1:], np.diff(list(clock.values())).tolist(), strict=True))
    (output / "stages.json").write_text(json.dumps(stages))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
