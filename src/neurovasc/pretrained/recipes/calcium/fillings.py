"""What else may fill the siphons and be taken for calcium: contrast, a stent or a coil."""

import numpy as np

from neurovasc.pretrained.recipes.calcium.anatomy import SITE, Anatomy, smooth_field
from neurovasc.pretrained.recipes.calcium.planting import render_blurred
from neurovasc.simulate.calcium.deposits import SOFT_TISSUE, Deposits, Wall, fit_wall


def draw_contrast(
    site: Anatomy, walls: list[Wall], arteries_hu: float, veins_hu: float, rng: np.random.Generator
) -> np.ndarray:
    """The HU that enhanced blood adds to a site, given the enhancement of arteries and veins."""

    def artery(radius: float, *course: np.ndarray | tuple[float, ...]) -> Wall:
        points = np.array(course, float) + rng.normal(0, 1.2, (len(course), 3))
        return fit_wall(points, np.full(len(course), radius * rng.uniform(0.8, 1.25)))

    tip = np.array([0, 17, 7]) + rng.normal(0, 2, 3)
    others = [artery(1.9, (0, 27, -26), (rng.normal(0, 3), 21, -9), tip)]  # the basilar artery
    for wall in walls:
        end = wall.centres[-1]
        side = np.array([np.sign(end[0]), 1, 1])
        others += [
            artery(1.6, end, end + side * (8, -1, 3), end + side * (20, -3, 3)),  # middle cerebral
            artery(1.2, end, side * (5, -2, end[2] + 3), side * (1.5, -6, end[2] + 6)),  # anterior
            artery(1.2, tip, tip + side * (9, 1, 1), tip + side * (16, 11, 1)),  # posterior
        ]
    filled = walls + (others if rng.random() < 0.8 else [])
    lumen = Deposits.join(_lining(wall, (0.0, rng.uniform(0.8, 1.0))) for wall in filled)
    in_arteries = render_blurred(lumen, SITE, site.blur).clip(0, 1)

    # The cavernous sinuses surround the carotids, and the pituitary lies between them.
    middles = [points[4:8].mean(axis=0) for points, _ in site.carotids]
    size = rng.uniform(0.75, 1.2)
    in_veins = sum(_ellipsoid(middle, size * np.array([5.5, 12, 8])) for middle in middles)
    in_veins = in_veins * (0.8 + 0.25 * smooth_field(SITE, 3, rng)).clip(0, 1)
    pituitary = np.mean(middles, axis=0) + np.array([0, 1, 2])
    in_veins += rng.uniform(0.4, 0.9) * _ellipsoid(pituitary, (7, 5.5, 4))
    added = arteries_hu * in_arteries + veins_hu * in_veins.clip(0, 1) * (1 - in_arteries)
    return added * ((500 - abs(site.image.array - SOFT_TISSUE)) / 400).clip(0, 1)


def draw_stent(site: Anatomy, wall: Wall, rng: np.random.Generator) -> np.ndarray:
    """The HU that a stent adds: an even tube, 15 to 35 mm long, in the upper part of a carotid."""
    steps = np.linalg.norm(np.diff(wall.centres, axis=0), axis=1).mean()
    length = min(int(rng.uniform(15, 35) / steps), len(wall.centres) - 1)
    first = int(rng.uniform(0.4, 1) * (len(wall.centres) - length))
    part = slice(first, first + length)
    radii = np.full_like(wall.radii[part], min(wall.radii[part].mean(), rng.uniform(1.8, 2.6)))
    tube = _lining(Wall(wall.centres[part], wall.directions[part], radii), (0.8, 1.0))
    return rng.uniform(2000, 7000) * render_blurred(tube, SITE, site.blur)


def draw_coil(wall: Wall, rng: np.random.Generator) -> np.ndarray:
    """The HU that a ball of platinum coils adds, beside the upper part of a carotid."""
    place = int(rng.uniform(0.6, 0.95) * len(wall.centres))
    radius = rng.uniform(1.5, 4)
    centre = wall.centres[place] + (2 + radius) * rng.choice(wall.directions[place])
    return rng.uniform(8000, 20000) * _ellipsoid(centre, np.full(3, radius))


def _lining(wall: Wall, between: tuple[float, float]) -> Deposits:
    """A layer of density 1 between two shares of the wall's radius."""
    edges = np.linspace(*between, 7)
    reach = np.multiply.outer((edges[1:] + edges[:-1]) / 2, wall.radii[:, ::2])
    points = wall.centres[:, None] + reach[..., None] * wall.directions[:, ::2]
    along = np.linalg.norm(wall.centres[1] - wall.centres[0])
    mass = along * (2 * np.pi * reach / reach.shape[2]) * wall.radii[:, ::2] * (edges[1] - edges[0])
    return Deposits(points.reshape(-1, 3), mass.ravel())


def _ellipsoid(centre: np.ndarray, radii: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """1 inside and 0 outside, with a soft edge. ``radii`` are in mm along (x, y, z)."""
    axes = np.indices(SITE.shape, np.float32, sparse=True)
    scales = np.asarray(radii)[::-1] / SITE.spacing
    parts = zip(axes, SITE.to_indices(centre).tolist(), scales.tolist(), strict=True)
    distance = np.sqrt(sum(((axis - middle) / scale) ** 2 for axis, middle, scale in parts))
    return ((1.15 - distance) / 0.3).clip(0, 1)
