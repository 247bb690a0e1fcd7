"""Many skull bases from few: random changes to bone, sinuses and the arteries' course."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from neurovasc.image import AIR, Grid, Image
from neurovasc.pretrained.recipes.calcium.heads import Anatomy
from neurovasc.simulate.calcium.deposits import (
    SOFT_TISSUE,
    Deposits,
    Wall,
    draw_strand,
    fit_wall,
    keep_clear,
)
from neurovasc.simulate.head.anatomy import Parts, Role
from neurovasc.simulate.head.model import make_head

#: The part of a head that the siphons' boxes can reach under any of the deformations.
SITE = Grid.axial((108, 108, 136), 0.6, (0, 4, -2))

_GRID_BLUR = 0.25  # mm; what drawing on SITE costs


def cut_site(head: Anatomy) -> Anatomy:
    """The skull base on :data:`SITE`; cubic interpolation adds next to no blur."""
    middle, reach = head.image.grid.to_indices(SITE.centre), 66 / head.image.grid.spacing
    part = head.image.crop(
        tuple(slice(max(int(m - r), 0), int(m + r)) for m, r in zip(middle, reach, strict=True))
    )
    to_index = np.linalg.inv(part.grid.affine) @ SITE.affine
    array = ndimage.affine_transform(part.array, to_index, output_shape=SITE.shape, mode="nearest")
    return replace(head, image=Image(array, SITE))


def procedural_site(rng: np.random.Generator) -> Anatomy:
    """The skull base of a new procedural head, with a wider range of bone than a cohort's."""
    head = make_head(int(rng.integers(2**41, 2**42)))
    parts, shapes = head.parts, head.parts.shapes.copy()
    near = np.isin(parts.roles, [Role.PROCESS, Role.SELLA, Role.SINUS])
    shapes[near, :6] += rng.normal(0, 0.6, (near.sum(), 6))
    shapes[near, 6:9] *= np.exp(rng.normal(0, 0.08, (near.sum(), 3)))
    clinoids, struts = parts.names == "anterior clinoid", parts.names == "optic strut"
    shapes[clinoids, 3:6] += rng.normal((0, 0.7, 0), (0.8, 1.8, 1.0), (2, 3))
    shapes[struts, 6:9] *= rng.uniform(0.8, 2.0)
    shapes[struts, 1] += rng.uniform(-1, 3)
    shapes[parts.names == "lingula", 3:6] += rng.normal((0, 0, 1), 1.5, (2, 3))
    roles, names = parts.roles, parts.names
    if rng.random() < 0.2:  # the sinus reaches into the clinoids
        cells = shapes[clinoids] * [*np.ones(6), *np.full(3, rng.uniform(0.45, 0.8)), 1]
        cells[:, 3:6] += rng.uniform(0, 0.6) * (cells[:, :3] - cells[:, 3:6])
        shapes, roles = np.vstack([shapes, cells]), np.r_[roles, [Role.SINUS] * 2]
        names = np.r_[names, ["clinoid cell"] * 2]
    tissue = head.tissue._replace(
        cortex_hu=rng.uniform(750, 1500),
        base_marrow_hu=rng.uniform(20, 420),
        cortex_mm=rng.uniform(0.3, 1.1),
        wall_mm=rng.uniform(0.35, 1.3),
        gap_mm=rng.uniform(0.1, 1.3),
        roughness=rng.uniform(0.7, 2.2),
    )
    head = replace(head, tissue=tissue, parts=Parts(names, roles, shapes))
    carotids = [
        (c.landmarks, np.interp(range(12), (0, 7, 11), c.radii[[0, len(c.radii) // 2, -1]]))
        for c in (head.carotids["right"], head.carotids["left"])
    ]
    extra = rng.uniform(0, 0.55)
    image = head.render(SITE)
    image = image.with_array(_blurred(image.array, extra))
    return Anatomy(image, carotids, np.full(3, np.hypot(_GRID_BLUR, extra)), np.zeros((0, 3)))


def mirror(site: Anatomy) -> Anatomy:
    """The site with left and right exchanged."""
    flip = np.array([-1, 1, 1])
    carotids = [(points * flip, radii) for points, radii in site.carotids[::-1]]
    image = site.image.with_array(site.image.array[:, :, ::-1])
    return Anatomy(image, carotids, site.blur, site.specks * flip)


def graft(host: Anatomy, donor: Anatomy, rng: np.random.Generator) -> Anatomy:
    """A patchwork of two sites, such as one head's clinoids over another's sinus."""
    # Laid so that the siphons meet, the two differ least where it matters.
    apart = np.mean([p[4:10] for p, _ in host.carotids], (0, 1))
    apart -= np.mean([p[4:10] for p, _ in donor.carotids], (0, 1))
    steps = np.round(apart[::-1] / SITE.spacing).astype(int)
    apart = (steps * SITE.spacing)[::-1]
    moved = np.roll(donor.image.array, steps, (0, 1, 2))
    share = (0.5 + 3 * smooth_field(SITE, rng.uniform(9, 18), rng)).clip(0, 1)
    carotids = []
    for (own, radii), (other, _) in zip(host.carotids, donor.carotids, strict=True):
        at = ndimage.map_coordinates(share, SITE.to_indices(own).T, order=1, mode="nearest")
        at = ndimage.gaussian_filter1d(at, 0.7)
        carotids.append((own + at[:, None] * (other + apart - own), radii))
    image = host.image.with_array(host.image.array + share * (moved - host.image.array))
    specks = np.vstack([host.specks, donor.specks + apart])
    return Anatomy(image, carotids, (host.blur + donor.blur) / 2, specks)


def smooth_field(grid: Grid, scale: float, rng: np.random.Generator) -> np.ndarray:
    """A Gaussian random field of unit variance, with hills about ``2 * scale`` mm wide."""
    bases = []
    for count, step in zip(grid.shape, grid.spacing, strict=True):
        at = np.arange(count) * step / scale + rng.random()
        basis = np.exp(-((at[:, None] - np.arange(-1, at[-1] + 2)) ** 2))
        bases.append((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))
    field = rng.standard_normal([basis.shape[1] for basis in bases], np.float32)
    for basis in bases:
        field = np.tensordot(field, basis, (0, 1))
    return field


def vary_bone(site: Anatomy, rng: np.random.Generator) -> Anatomy:
    """Thicken and thin the bone, change its marrow and density, and fill the sinuses."""
    grid, hu = site.image.grid, site.image.array

    def patches(scale: float, share: float) -> np.ndarray:
        """From 0 to 1, covering more of the site as ``share`` runs from -2 to 2."""
        return (smooth_field(grid, scale, rng) + np.float32(share)).clip(0, 1)

    bone = (hu - (SOFT_TISSUE + 30)).clip(0)
    air = (hu / AIR).clip(0, 1)
    rest = hu - bone
    lining = _blurred((hu < -150).astype(np.float32), 0.6)
    lining *= 4 * (1 - lining)
    if rng.random() < 0.7:
        bone += patches(rng.uniform(3, 8), rng.uniform(-1, 0.7)) * (
            _spread(bone, np.maximum) - bone
        )
    if rng.random() < 0.5:
        thinning = 0.7 * patches(rng.uniform(3, 8), rng.uniform(-1, 0.7))
        bone += thinning * (_spread(bone, np.minimum) - bone)
    if rng.random() < 0.6:  # marrow, fat or an air cell inside thick bone, which leaves a ring
        core = _blurred(ndimage.binary_erosion(hu > 200, iterations=int(rng.integers(2, 5))), 0.5)
        core *= patches(rng.uniform(4, 10), rng.uniform(-0.5, 1.5))
        bone *= 1 - core
        rest += core * np.float32(rng.choice([-900, -80, 0, 80]))
    if rng.random() < 0.5:  # a thicker wall round the sinuses
        bone += rng.uniform(100, 500) * patches(6, rng.uniform(-0.5, 1.5)) * lining
    if rng.random() < 0.4:  # a sinus with fluid, or one that never opened
        filled = patches(rng.uniform(8, 25), rng.uniform(-0.5, 2.5))
        rest += filled * (SOFT_TISSUE - rest).clip(0)
        wall = rng.uniform(200, 650) * lining
        spongy = rng.choice([0, rng.uniform(80, 400)]) * np.exp(0.35 * smooth_field(grid, 1.3, rng))
        bone += filled * (wall + air * spongy).astype(np.float32)
    gain = rng.uniform(0.05, 0.35) * smooth_field(grid, rng.uniform(3, 10), rng)
    bone *= np.exp(gain + rng.uniform(-0.4, 0.35))
    rest += rng.uniform(0, 12) * smooth_field(grid, rng.uniform(2, 5), rng) + rng.uniform(-12, 8)
    return replace(site, image=Image((rest + bone.clip(0, 2200)).astype(np.float32), grid))


def vary_arteries(site: Anatomy, rng: np.random.Generator) -> list[Wall]:
    """Both walls, wider or narrower and more winding, as in the old, as far as the bone allows."""
    walls = []
    for points, radii in site.carotids:
        along = np.linspace(0, 1, len(points))
        knots = rng.normal(0, rng.uniform(0.3, 2.0), (6, 3))
        knots += rng.uniform(0, 2.0) * np.array([np.sign(points[:, 0].mean()), 0.3, 0.6])
        wander = np.transpose([np.interp(along, np.linspace(0, 1, 6), k) for k in knots.T])
        # The canal and the clinoid process hold the artery; between and beyond them it is free.
        freedom = np.interp(along, (0.2, 0.4, 0.55, 0.7, 0.85, 1), (0.15, 1, 1, 0.35, 0.35, 1))
        moved = points + freedom[:, None] * wander
        walls.append(fit_wall(moved, radii * rng.uniform(0.8, 1.2), site.image))
    return walls


def draw_spurs(site: Anatomy, walls: list[Wall], rng: np.random.Generator) -> Deposits:
    """Spurs of bone, like the middle clinoid process and the lingula, that stop at the artery."""
    tries = rng.uniform((-26, -12, -16), (26, 22, 12), (300, 3))
    at = site.image.grid.to_indices(tries).round().astype(int)
    roots = tries[site.image.array[tuple(at.T)] > 350][: rng.integers(0, 10)]
    spurs = [draw_strand(root, root + rng.normal(0, 2.2, 3), rng, 0.7) for root in roots]
    return keep_clear(Deposits.join(spurs), walls, 0.9)


def _blurred(array: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(array, sigma / SITE.spacing, truncate=2.5, output=np.float32)


def _spread(array: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """The largest or smallest of each voxel and its six neighbours."""
    result = array.copy()
    for axis in range(3):
        target, source = np.moveaxis(result, axis, 0), np.moveaxis(array, axis, 0)
        pick(target[1:], source[:-1], out=target[1:])
        pick(target[:-1], source[1:], out=target[:-1])
    return result
