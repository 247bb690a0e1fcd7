"""Turn a head's shapes into voxels.

Every structure is a signed distance in mm, negative inside. A voxel's share of a structure follows
from that distance and the voxel's size, so walls thinner than a voxel keep their mass.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from neurovasc.simulate.head.anatomy import VAULT_CENTRE, VAULT_SPAN, Role

_SKIN, _FOSSA, _BONE, _PROCESS, _DENSE, _SINUS, _CELLS, _ORBIT = (int(r) for r in list(Role)[:8])
_EYE, _SELLA, _HOLE, _AIRWAY, _FLUID, _JAW, _TEETH = (int(r) for r in list(Role)[8:])
#: One more role, for the carotids; they are given in the head's own frame, not the mean head's.
ARTERY = len(Role)
#: The side of the periodic table of smooth noise.
NOISE_SIZE = 32
_BLOCK = 6
_FAR = 50.0

compiled = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
inlined = njit(cache=True, fastmath=True, forceinline=True, error_model="numpy")


class Tissue(NamedTuple):
    """The materials of one head. The defaults are the mean head's."""

    cortex_hu: float = 1350.0
    base_marrow_hu: float = 330.0
    vault_marrow_hu: float = 850.0
    cortex_mm: float = 1.0
    #: Factors on the mean thickness.
    skull: float = 1.0
    scalp: float = 1.0
    #: The bone round a sinus or an orbit.
    wall_mm: float = 0.8
    #: Between a carotid's lumen and the bone.
    gap_mm: float = 0.4
    #: Between the brain and the skull.
    fluid_mm: float = 1.5
    #: The size of all irregularity; 0 gives smooth shapes and even marrow.
    roughness: float = 0.0
    #: Secretion fills the sinuses behind this y, as in a supine patient.
    secretion_y: float = 200.0
    #: Mucosa on the sinus walls.
    lining_mm: float = 0.0


@inlined
def _share(distance: float, width: float) -> float:
    return min(max(0.5 - distance / width, 0.0), 1.0)


@inlined
def _blend(a: float, b: float, reach: float) -> float:
    """The union of two shapes, with the crease between them filled in."""
    overlap = max(reach - abs(a - b), 0.0)
    return min(a, b) - overlap * overlap / (4 * reach)


@inlined
def _noise(table: np.ndarray, x: float, y: float, z: float, scale: float) -> float:
    # The axes are skewed so that the table's period does not show.
    u, v, w = (x + 0.31 * y) / scale + 512, (y + 0.27 * z) / scale + 512, z / scale + 512
    i, j, k = int(np.floor(u)), int(np.floor(v)), int(np.floor(w))
    u, v, w = u - i, v - j, w - k
    last = NOISE_SIZE - 1
    total = 0.0
    for a in range(2):
        for b in range(2):
            low = table[(i + a) & last, (j + b) & last, k & last]
            high = table[(i + a) & last, (j + b) & last, (k + 1) & last]
            total += (u if a else 1 - u) * (v if b else 1 - v) * (low + w * (high - low))
    return total


@inlined
def _apply(m: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@inlined
def _to_mean(warp: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    # Bounded coordinates keep the second-order terms from folding space far from the head.
    a, b, c = min(max(x, -120.0), 120.0), min(max(y, -120.0), 120.0), min(max(z, -120.0), 120.0)
    terms = (x, y, z, a * a, b * b, c * c, a * b, a * c, b * c)
    u = v = w = 0.0
    for n in range(9):
        u += warp[0, n] * terms[n]
        v += warp[1, n] * terms[n]
        w += warp[2, n] * terms[n]
    return u, v, w


@compiled
def to_mean(warp: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean head's points ``(n, 3)`` for those of a head with this ``warp`` (3 x 9)."""
    result = np.empty_like(points)
    for n in range(len(points)):
        x, y, z = _to_mean(warp, points[n, 0], points[n, 1], points[n, 2])
        result[n, 0], result[n, 1], result[n, 2] = x, y, z  # a whole row compiles seconds longer
    return result


@inlined
def _distance(s: np.ndarray, n: int, x: float, y: float, z: float) -> tuple[float, float]:
    """The distance to a swept ellipsoid near its surface, and a lower bound that holds far off."""
    x, y, z = (x - s[n, 0]) * s[n, 6], (y - s[n, 1]) * s[n, 7], (z - s[n, 2]) * s[n, 8]
    t = min(max((x * s[n, 3] + y * s[n, 4] + z * s[n, 5]) * s[n, 10], 0.0), 1.0)
    x, y, z = x - t * s[n, 3] + 1e-6, y - t * s[n, 4], z - t * s[n, 5]
    length = np.sqrt(x * x + y * y + z * z)
    slope = np.sqrt((x * s[n, 6]) ** 2 + (y * s[n, 7]) ** 2 + (z * s[n, 8]) ** 2)
    outside = length - 1 - t * s[n, 9]
    return outside * length / slope, outside * s[n, 11]


def pack(shapes: np.ndarray) -> np.ndarray:
    """Rows of :class:`~neurovasc.simulate.head.anatomy.Parts` with their divisions done once."""
    radii = shapes[:, 6:9]
    sweep = (shapes[:, 3:6] - shapes[:, :3]) / radii
    inverse = 1 / ((sweep**2).sum(axis=1) + 1e-9)
    return np.c_[shapes[:, :3], sweep, 1 / radii, shapes[:, 9] - 1, inverse, radii.min(axis=1)]


@inlined
def _vault(table: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The distance to the inner table, and the thickness of skull and scalp there."""
    x, y, z = abs(x) + 1e-6, y - VAULT_CENTRE[1], z - VAULT_CENTRE[2]
    radius = np.sqrt(x * x + y * y + z * z)
    half = (len(table) - 1) / 2
    step = half / VAULT_SPAN / (radius + x)
    u, v = y * step + half, z * step + half
    i, j = int(u), int(v)
    inner = skull = scalp = cosine = 0.0
    for a in range(2):
        for b in range(2):
            weight = (u - i if a else 1 - u + i) * (v - j if b else 1 - v + j)
            inner += weight * table[i + a, j + b, 0]
            skull += weight * table[i + a, j + b, 1]
            scalp += weight * table[i + a, j + b, 2]
            cosine += weight * table[i + a, j + b, 3]
    return (radius - inner) * cosine, skull * cosine, scalp * cosine


@inlined
def _voxel(
    d: np.ndarray,
    x: float,
    y: float,
    z: float,
    vault: np.ndarray,
    noise: np.ndarray,
    t: Tissue,
    width: float,
) -> tuple[float, bool]:
    """HU, and whether it is in the cavity, from the distance ``d`` to each role."""
    inner, skull, scalp = _vault(vault, x, y, z)
    skull *= t.skull
    skin = _blend(d[_SKIN], inner - skull - scalp * t.scalp, 3.0)
    skin = min(skin, d[_BONE] - 2.5, d[_SINUS] - 2.5, d[_EYE] - 1.5)
    if skin > width:
        return -1000.0, False
    broad = _noise(noise, x, y, z, 4.0)
    cavity = max(_blend(inner, d[_FOSSA], 2.0), -d[_PROCESS], 1.2 - d[_ORBIT])
    wall = t.wall_mm * max(1 + 0.35 * t.roughness * broad, 0.25)
    cavity = max(cavity, wall - d[_SINUS], wall - d[_CELLS])
    if d[_SELLA] < 3:
        cavity = min(cavity, d[_SELLA])
    hu = 45.0 - 135.0 * _share(-skin - 5 * t.scalp, width) * _share(skin + 1.5, width)
    if cavity < width:
        brain = 38.0 - 10.0 * _share(cavity + 9 + 4 * broad, 3.0)
        fluid = min(d[_FLUID], -cavity - t.fluid_mm * (1 + 0.7 * broad))
        brain += (8.0 - brain) * _share(fluid, width) * _share(9 - max(z, y, abs(x) - 9), 4.0)
        hu += (brain - hu) * _share(cavity, width)

    hollow = min(d[_SINUS], d[_CELLS])
    solid = _blend(min(inner - skull, d[_FOSSA] - 2), d[_BONE], 3.0)
    solid = min(_blend(solid, min(hollow, d[_ORBIT]) - wall, 1.5), d[_DENSE])
    artery = d[ARTERY] - t.gap_mm
    loose = min(d[_JAW], d[_TEETH])
    if min(max(solid, -cavity), d[_PROCESS], loose) < width + 2:
        fine = _noise(noise, y, z, x, 1.1)
        bump = t.roughness * (0.3 * broad + 0.13 * fine)
        opening = min(d[_HOLE], artery, d[_AIRWAY], d[_SELLA])
        air = max(hollow + bump, wall - min(artery, d[_SELLA], d[_ORBIT], d[_HOLE]))
        void = min(opening, air, d[_ORBIT], cavity - bump)
        # Bone reaches well past a process, so that the cavity alone draws its surface.
        solid = min(solid + 0.5 * bump, d[_PROCESS] - 3 * _share(inner, 2.0))
        bone = max(_share(solid, width) - _share(void, width), _share(loose, width))
        depth = max(min(-solid, void), -loose)
        high = _share(10 - max(z, abs(x) - 45, y - 45), 20.0)
        marrow = t.base_marrow_hu + high * (t.vault_marrow_hu - t.base_marrow_hu)
        marrow += t.roughness * (110 * fine + 70 * broad)
        cortex = t.cortex_mm * (1 + 0.7 * high) * max(1 + 0.3 * t.roughness * broad, 0.3)
        hard = min(max(1.5 * cortex + 0.5 * width - depth, 0.0) / (cortex + width), 1.0)
        matter = marrow + hard * (t.cortex_hu - marrow)
        matter += (1700 - matter) * _share(min(d[_DENSE], d[_TEETH]), width)
        hu += (-80 - hu) * _share(max(d[_ORBIT], -d[_EYE]), width)
        hu += bone * (matter - hu)
        gas = _share(max(air + t.lining_mm, y - t.secretion_y), width)
        if d[_CELLS] < d[_SINUS]:
            # The mean head has the septa's average; a seeded one has the septa themselves.
            size = 0.9 if y > 0 else 2.6
            septum = _share((abs(_noise(noise, z, x, y, size)) - 0.3) * size * 1.5, width)
            septum = septum if t.roughness > 0 else 0.27
            hu += _share(air, width) * septum * (0.5 * t.cortex_hu - hu)
            gas *= 1 - septum
        hu += gas * (-1000 - hu)
    body = _share(max(skin, -d[_AIRWAY]), width)
    return -1000 + body * (hu + 1000), cavity < 0


@compiled
def draw(
    hu: np.ndarray,
    cavity: np.ndarray,
    affine: np.ndarray,
    width: float,
    warp: np.ndarray,
    jaw: np.ndarray,
    roles: np.ndarray,
    shapes: np.ndarray,
    vault: np.ndarray,
    noise: np.ndarray,
    tissue: Tissue,
) -> None:
    """Fill ``hu`` and ``cavity``. ``affine`` takes their indices to the head frame."""
    spacing = np.sqrt((affine[:3, :3] ** 2).sum(axis=0))
    sides = np.minimum(np.array(hu.shape), _BLOCK) - 1
    reach = 0.6 * np.sqrt(((sides * spacing) ** 2).sum()) + width + 4
    near = np.empty(len(roles), np.int64)
    d = np.empty(ARTERY + 1)
    for i0 in range(0, hu.shape[0], _BLOCK):
        for j0 in range(0, hu.shape[1], _BLOCK):
            for k0 in range(0, hu.shape[2], _BLOCK):
                own = _apply(affine, i0 + sides[0] / 2, j0 + sides[1] / 2, k0 + sides[2] / 2)
                mean = _to_mean(warp, *own)
                moved = _apply(jaw, *mean)
                count = 0
                for n in range(len(roles)):
                    at = own if roles[n] == ARTERY else moved if roles[n] >= _JAW else mean
                    if _distance(shapes, n, *at)[1] < reach:
                        near[count] = n
                        count += 1
                for i in range(i0, min(i0 + _BLOCK, hu.shape[0])):
                    for j in range(j0, min(j0 + _BLOCK, hu.shape[1])):
                        for k in range(k0, min(k0 + _BLOCK, hu.shape[2])):
                            own = _apply(affine, i, j, k)
                            mean = _to_mean(warp, *own)
                            moved = _apply(jaw, *mean)
                            d[:] = _FAR
                            for m in range(count):
                                n = near[m]
                                role = roles[n]
                                at = own if role == ARTERY else moved if role >= _JAW else mean
                                found = _distance(shapes, n, *at)[0]
                                if role <= _BONE:
                                    d[role] = _blend(d[role], found, 2.5)
                                else:
                                    d[role] = min(d[role], found)
                            hu[i, j, k], cavity[i, j, k] = _voxel(
                                d, mean[0], mean[1], mean[2], vault, noise, tissue, width
                            )
