"""Scenes to train on: a skull base and what the network must find there, before any scanner."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.settings import SIPHON
from neurovasc.icac.steps.screening import BLOOD_HU, SCREENING
from neurovasc.image import bounding_box
from neurovasc.pretrained.recipes.calcium.anatomy import (
    SITE,
    Anatomy,
    draw_spurs,
    graft,
    mirror,
    procedural_site,
    vary_arteries,
    vary_bone,
)
from neurovasc.pretrained.recipes.calcium.fillings import draw_contrast, draw_stent
from neurovasc.pretrained.recipes.calcium.planting import (
    render_blurred,
    simulated_calcium,
    transplant,
)
from neurovasc.simulate.calcium.deposits import Deposits, Wall, draw_decoys, fit_wall

# Thinner slices can stand in for any protocol. Thicker ones are used much as they are.
_THICK_MM = 2.5


class Scene(NamedTuple):
    """What patches are scanned from."""

    #: On ``SITE``, along a last axis: all but the target (HU), the HU that the target adds, and
    #: any uncertain spots (0 to 1,000).
    parts: np.ndarray
    #: ``(n, 3)`` points in mm that patches are placed on: the target, the arteries, and bone.
    places: np.ndarray
    #: The thickness in mm of the slices that the scene was made from.
    thickness: float = 0.0


class Scenes:
    """An endless, seeded row of scenes with calcium, in procedural heads and these real sites."""

    #: Patches are drawn from this many neighbouring scenes at a time, which take 10 MB each.
    WINDOW = 64
    #: The network's box, and the HU above which it answers.
    crop, threshold = SIPHON.crop, THRESHOLD_HU

    def __init__(self, sites: Sequence[Anatomy], seed: list[int]) -> None:
        self.sites, self.seed = sites, seed
        self.scene = lru_cache(self.WINDOW + 8)(self._draw)
        self._procedural = lru_cache(self.WINDOW)(
            lambda index: procedural_site(np.random.default_rng([*seed, 0, index]))
        )

    def _draw(self, index: int) -> Scene:
        rng = np.random.default_rng([*self.seed, 1, index])
        site = self._draw_site(index, rng)
        walls = vary_arteries(site, rng)
        if rng.random() < 0.1:  # a wall that bone has grown round
            walls = [fit_wall(wall.centres[::5], wall.radii[::5].max(axis=1)) for wall in walls]
        others = Deposits.join([draw_decoys(walls, rng), draw_spurs(site, walls, rng)])
        rest = site.image.array + render_blurred(others, SITE, site.blur)
        rest, target = self._fill(site, rest, walls, rng)

        amount = rng.uniform(0.3, 2.2) if site.thickness < _THICK_MM else rng.uniform(0.8, 2.5)
        parts = np.zeros((*SITE.shape, 2 if site.uncertain is None else 3), np.int16)
        parts[..., 0] = sharpen(rest, site, amount).clip(-1024, 30000)
        parts[..., 1] = sharpen(target, site, amount).clip(-1024, 30000)
        if site.uncertain is not None:
            parts[..., 2] = 1000 * site.uncertain
        choices = [
            SITE.to_points(np.argwhere(target > 40)),
            np.vstack([wall.centres for wall in walls]),
            rng.uniform((-28, -14, -20), (28, 22, 16), (30, 3)),
        ]
        places = np.vstack([rng.choice(points, 30) for points in choices if len(points)])
        return Scene(parts, places, site.thickness)

    def _draw_site(self, index: int, rng: np.random.Generator) -> Anatomy:
        """A real site, a patchwork of two, or a procedural one; mostly with its bone changed."""
        # Drawing a head takes longer than all the rest, so neighbours share one.
        shared, kind = index // (12 if self.sites else 2), rng.random() if self.sites else 0
        site = self._procedural(shared) if kind < 0.1 else _any_of(self.sites, rng)
        if kind > 0.65:
            alike = [other for other in self.sites if abs(other.thickness - site.thickness) <= 2]
            real = kind < 0.9 or site.thickness > _THICK_MM
            site = graft(site, _any_of(alike, rng) if real else self._procedural(shared), rng)
        return vary_bone(site, rng) if rng.random() < 0.6 else site

    def _fill(
        self, site: Anatomy, rest: np.ndarray, walls: list[Wall], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """All that is not the target, and the target: here, the calcium."""
        if site.calcium is not None and rng.random() < 0.65:
            return rest, site.calcium
        donors = [
            donor
            for donor in self.sites
            if donor.calcium is not None and donor.blur[0] < 1.7 * site.blur[0]
        ]
        if donors and rng.random() < 0.25:
            return rest, transplant(_any_of(donors, rng), site, rng)
        deposits = simulated_calcium(walls, np.exp(rng.uniform(np.log(10), np.log(1200))), rng)
        return rest, render_blurred(deposits, SITE, site.blur * rng.uniform(0.75, 1.15))


class ScreeningScenes(Scenes):
    """Scenes whose target is enhanced blood or a stent. Calcium belongs to the rest."""

    crop, threshold = SCREENING.crop, BLOOD_HU

    def _fill(
        self, site: Anatomy, rest: np.ndarray, walls: list[Wall], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rest, calcium = super()._fill(site, rest, walls, rng)
        if rng.random() < 0.2:
            return rest + calcium * (rng.random() < 0.3), draw_stent(
                site, walls[rng.integers(2)], rng
            )
        arteries = np.exp(rng.uniform(np.log(50), np.log(450 if rng.random() < 0.5 else 130)))
        veins = min(arteries, 150) * rng.uniform(0.2, 1.1) * (rng.random() < 0.6)
        blood = draw_contrast(site, walls, arteries, veins, rng)
        return rest + calcium * (rng.random() < 0.65), blood


def sharpen(array: np.ndarray, site: Anatomy, amount: float) -> np.ndarray:
    """Undo the site's own blur, roughly so at an ``amount`` of 1: the scanner will blur again."""
    sigma, near = np.minimum(site.blur, 0.8) / SITE.spacing, bounding_box(array != 0, 3)
    array = array.astype(np.float32)
    array[near] += amount * (array[near] - ndimage.gaussian_filter(array[near], sigma, truncate=3))
    return array


def _any_of(sites: Sequence[Anatomy], rng: np.random.Generator) -> Anatomy:
    """One of the sites, or its mirror image."""
    site = sites[int(rng.integers(len(sites)))]
    return mirror(site) if rng.random() < 0.5 else site
