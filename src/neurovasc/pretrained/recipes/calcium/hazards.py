"""Measure what a model does with contrast, metal, streaks and motion, put into real heads."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.transform import iradon, radon

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, predict
from neurovasc.icac.steps.align import Alignment, align_scan
from neurovasc.image import AIR, Image
from neurovasc.pretrained.recipes.calcium.anatomy import Anatomy, cut_site, vary_arteries
from neurovasc.pretrained.recipes.calcium.fillings import draw_coil, draw_contrast, draw_stent
from neurovasc.pretrained.recipes.calcium.heads import RealHead
from neurovasc.pretrained.recipes.calcium.recipe import Recipe
from neurovasc.pretrained.recipes.calcium.trials import Slicing, Trial, make_trials, slicings
from neurovasc.simulate.artefacts import draw_streaks

#: The HU that contrast adds to arteries and to veins.
_ENHANCEMENTS = {
    "contrast, 60 HU": (60, 60),
    "contrast, 60 HU, arteries only": (60, 0),
    "contrast, 120 HU": (120, 60),
    "contrast, 250 HU, arteries only": (250, 0),
}
_MOTION_DEGREES = 2.0


def measure_hazards(head: RealHead, model: IcacModel, recipe: Recipe) -> pd.DataFrame:
    """A row for each hazard in each slicing of a head: refused, or the false volume found."""
    site, rows = cut_site(head), []
    rng = np.random.default_rng([recipe.seed, 0, 1, *head.name.encode()])
    for slicing in slicings(head, recipe.tilts[-1:]):
        *_, bare = make_trials(slicing, site, 0, rng)
        alignment = align_scan(bare.scan, model.reference)
        for hazard, hu in with_hazards(bare, slicing, site, rng):
            trial = bare._replace(scan=slicing.scan(hu))
            rows.append({"hazard": hazard, **_outcome(trial, slicing, model, alignment)})
    return pd.DataFrame(rows)


def measure_real_contrast(head: RealHead, model: IcacModel, recipe: Recipe) -> pd.DataFrame:
    """Such rows for a head that was really scanned with contrast, in all its slicings."""
    site, rng = cut_site(head), np.random.default_rng(recipe.seed)
    return pd.DataFrame(
        {"hazard": "real contrast", **_outcome(trial, slicing, model)}
        for slicing in slicings(head, recipe.tilts)
        for trial in make_trials(slicing, site, 0, rng)
    )


def _outcome(
    trial: Trial, slicing: Slicing, model: IcacModel, alignment: Alignment | None = None
) -> dict[str, Any]:
    about = {"head": slicing.head.name, "thickness_mm": slicing.thickness_mm}
    try:
        aligned = align(trial.scan, model, alignment)
    except RefusedError:
        return about | {"refused": True, "found_mm3": 0.0}
    found = predict(aligned, model).calcium(model.settings) & trial.scored[aligned.box]
    volume = round(aligned.region.with_array(found).volume, 1)
    return about | {"refused": False, "found_mm3": volume}


def with_hazards(
    bare: Trial, slicing: Slicing, site: Anatomy, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Each hazard's name, and the voxels of a scan without calcium once it has that hazard."""
    scan, walls = bare.scan, vary_arteries(site, rng)

    def plus(added: np.ndarray) -> np.ndarray:
        return scan.array + slicing.slice(site.image.with_array(added.astype(np.float32)))

    for name, (arteries, veins) in _ENHANCEMENTS.items():
        yield name, plus(draw_contrast(site, walls, arteries, veins, rng))
    yield "stent", plus(draw_stent(site, walls[rng.integers(2)], rng))
    yield "coil", plus(draw_coil(walls[rng.integers(2)], rng))

    heights = scan.grid.to_indices(np.vstack([wall.centres for wall in walls]))[:, 0]
    siphons = slice(int(np.median(heights)), int(heights.max()) + 1)
    for strength in (50, 150):
        streaked = scan.array.astype(np.float32)
        streaked[siphons] += draw_streaks(scan.grid, strength, rng)
        yield f"streaks, {strength} HU", streaked
    yield f"motion, {_MOTION_DEGREES:g} degrees", _moved(scan, siphons)


def _moved(scan: Image, slices: slice) -> np.ndarray:
    """The scan, had the head turned half-way through the projections of these slices."""
    result, angles = scan.array.astype(np.float32), np.linspace(90, 180, 120, endpoint=False)
    # Only the change is projected, and on a coarser grid, which keeps this quick.
    zoom = min(1.0, scan.grid.spacing[1] / 0.9)
    for plane in result[slices]:
        coarse = ndimage.zoom(plane - AIR, zoom, order=1)
        change = ndimage.rotate(coarse, _MOTION_DEGREES, reshape=False, order=1) - coarse
        size, projections = max(coarse.shape), radon(change, angles, circle=False)
        artefact = iradon(projections, angles, size, circle=False) / 2
        rows, columns = (slice(size // 2 - n // 2, size // 2 - n // 2 + n) for n in coarse.shape)
        artefact = artefact[rows, columns]
        plane += ndimage.zoom(artefact, np.divide(plane.shape, artefact.shape), order=1)
    return result
