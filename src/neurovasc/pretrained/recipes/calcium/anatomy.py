"""Many skull bases from few: random changes to bone, sinuses and the arteries' course."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from neurovasc.image import AIR, Grid, Image, crop_round
from neurovasc.pretrained.recipes.calcium.heads import Carotids, RealHead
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


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A skull base on :data:`SITE`, with its calcium apart."""

    #: HU, without carotid calcium.
    image: Image
    carotids: Carotids
    #: The SD in mm, along (z, y, x), of the blur that is already in the image.
    blur: np.ndarray
    #: The thickness in mm of the slices that the image was made from.
    thickness: float = 0.0
    #: The HU that the head's own calcium adds, if it has any.
    calcium: np.ndarray | None = None
    #: The share of each voxel that may or may not be calcium, if there is such a spot.
    uncertain: np.ndarray | None = None


def cut_site(head: RealHead) -> Anatomy:
    """The skull base of a real head."""
    # Cubic interpolation adds next to no blur. Thick slices get the linear one, as they do in use.
    order = 3 if head.slices.thickness_mm < 2.5 else 1

    def on_site(array: np.ndarray, order: int) -> np.ndarray:
        part = crop_round(head.scan.with_array(array), SITE.corners, 5)
        to_index = np.linalg.inv(part.grid.affine) @ SITE.affine
        return ndimage.affine_transform(
            part.array, to_index, 0, SITE.shape, np.float32, order, "nearest"
        )

    calcium = head.calcium_hu()
    return Anatomy(
        Image(on_site(head.scan.array - calcium, order), SITE),
        head.carotids,
        np.array(head.slices.blur_mm),
        head.slices.thickness_mm,
        on_site(calcium, order) if head.calcium.any() else None,
        on_site(head.uncertain.astype(np.float32), 1) if head.uncertain.any() else None,
    )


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
    return Anatomy(image, carotids, np.full(3, np.hypot(_GRID_BLUR, extra)))


def mirror(site: Anatomy) -> Anatomy:
    """The site with left and right exchanged."""
    flip = np.array([-1, 1, 1])
    carotids = [(points * flip, radii) for points, radii in site.carotids[::-1]]
    image = site.image.with_array(site.image.array[:, :, ::-1])
    calcium, uncertain = (
        None if array is None else array[:, :, ::-1] for array in (site.calcium, site.uncertain)
    )
    return replace(site, image=image, carotids=carotids, calcium=calcium, uncertain=uncertain)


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
    spots = [] if host.uncertain is None else [(1 - share) * host.uncertain]
    if donor.uncertain is not None:
        spots.append(share * np.roll(donor.uncertain, steps, (0, 1, 2)))
    blur, thickness = (host.blur + donor.blur) / 2, (host.thickness + donor.thickness) / 2
    return Anatomy(image, carotids, blur, thickness, None, np.sum(spots, 0) if spots else None)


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
        outwards = np.sign(points[:, 0].mean())
        knots += rng.uniform(0, 2.0) * np.array([outwards, 0.3, 0.6])
        if rng.random() < 0.25:  # some siphons swing in towards the pituitary
            knots[:, 0] -= outwards * rng.uniform(2, 6)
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
