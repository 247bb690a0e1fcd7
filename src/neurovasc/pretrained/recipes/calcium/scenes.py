"""Scenes for the shipped calcium model: a skull base with its calcium, before any scanner."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from neurovasc.image import bounding_box
from neurovasc.pretrained.recipes.calcium.anatomy import (
    SITE,
    draw_spurs,
    graft,
    mirror,
    procedural_site,
    vary_arteries,
    vary_bone,
)
from neurovasc.pretrained.recipes.calcium.heads import Anatomy, near_specks
from neurovasc.simulate.calcium.deposits import Deposits, draw_calcium, draw_decoys, fit_wall


class Scene(NamedTuple):
    """What patches are scanned from."""

    #: On ``SITE``, along a last axis: all but the carotid calcium (HU), that calcium (HU above
    #: soft tissue), and any suspected specks (0 or 1,000).
    parts: np.ndarray
    #: ``(n, 3)`` points in mm that patches are placed on: calcium, and the arteries' courses.
    places: np.ndarray


class Scenes:
    """An endless, seeded row of scenes, from procedural heads and these real ``sites``."""

    #: Patches are drawn from this many neighbouring scenes at a time, which take 10 MB each.
    WINDOW = 64

    def __init__(self, sites: Sequence[Anatomy], seed: list[int]) -> None:
        self.sites, self.seed = sites, seed
        self.scene = lru_cache(2 * self.WINDOW)(self._draw)
        self._procedural = lru_cache(self.WINDOW)(
            lambda index: procedural_site(np.random.default_rng([*seed, 0, index]))
        )

    def _draw(self, index: int) -> Scene:
        rng = np.random.default_rng([*self.seed, 1, index])

        def real() -> Anatomy:
            site = self.sites[int(rng.integers(len(self.sites)))]
            return mirror(site) if rng.random() < 0.5 else site

        # Drawing a head takes longer than all the rest, so neighbours share one.
        shared, kind = index // (6 if self.sites else 2), rng.random() if self.sites else 0
        if kind < 0.25:
            site = self._procedural(shared)
        elif kind < 0.6:
            site = real()
        else:
            site = graft(real(), real() if kind < 0.82 else self._procedural(shared), rng)
        varied = rng.random() < (0.5 if kind < 0.25 else 0.8)
        return draw_scene(vary_bone(site, rng) if varied else site, rng)


def draw_scene(site: Anatomy, rng: np.random.Generator) -> Scene:
    """New arteries, calcium, decoys and spurs in a site."""
    walls = vary_arteries(site, rng)
    if rng.random() < 0.15:  # a wall that bone has grown round
        walls = [fit_wall(wall.centres[::5], wall.radii[::5].max(axis=1)) for wall in walls]
    calcium = draw_calcium(walls, np.exp(rng.uniform(np.log(15), np.log(1300))), rng)
    others = Deposits.join([draw_decoys(walls, rng), draw_spurs(site, walls, rng)])
    jitter, amount = rng.uniform(0.75, 1.15), rng.uniform(0.3, 2.2)
    parts = np.zeros((*SITE.shape, 3 if len(site.specks) else 2), np.int16)
    rest = sharpen(site.image.array + render_like(others, site, jitter), site, amount)
    parts[..., 0] = rest.clip(-1024)
    parts[..., 1] = sharpen(render_like(calcium, site, jitter), site, amount)
    if len(site.specks):
        parts[..., 2] = 1000 * near_specks(SITE, site.specks)
    courses = np.vstack([wall.centres for wall in walls])
    choices = [points for points in (calcium.points, courses) if len(points)]
    return Scene(parts, np.vstack([rng.choice(points, 50) for points in choices]))


def render_like(deposits: Deposits, head: Anatomy, factor: float = 1.0) -> np.ndarray:
    """Deposits with ``factor`` times the head's own blur, or sharpness would give them away."""
    grid = head.image.grid
    array = deposits.render(grid).array
    # Spreading points over a grid blurs by a sixth of a squared voxel already.
    sigma = factor * np.sqrt(np.maximum((head.blur / grid.spacing) ** 2 - 1 / 6, 0))
    near = bounding_box(array > 0, 4)
    array[near] = ndimage.gaussian_filter(array[near], sigma, truncate=3)
    return array


def sharpen(array: np.ndarray, head: Anatomy, amount: float) -> np.ndarray:
    """Undo the head's own blur, roughly so at an ``amount`` of 1: the scanner will blur again."""
    sigma, near = head.blur / head.image.grid.spacing, bounding_box(array != 0, 3)
    array = array.copy()
    array[near] += amount * (array[near] - ndimage.gaussian_filter(array[near], sigma, truncate=3))
    return array
