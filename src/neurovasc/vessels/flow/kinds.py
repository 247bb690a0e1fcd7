"""Tell arteries from veins by time, place and connection.

What peaks early is artery. What peaks late is vein, unless it is a collateral: it then lies in a
territory that lacks the early arteries of the other hemisphere, and has no late counterpart there.
This evidence is spread along the tree, so that a branch follows the vessel that it joins.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from neurovasc.vessels.flow.midline import Midline
from neurovasc.vessels.flow.tree import Tree

ARTERY, VEIN = 1, 2

#: *Lateness* is 0 at the arterial input's peak and 1 at the venous output's. A vessel is surely
#: early below the first of these, and surely late above the second.
_EARLY, _LATE = 0.4, 0.65
_PIECE_MM = 2.5
#: A late vessel is a venous sinus if it fills much of the space round it, and is bright. Each
#: pair gives where that starts to hold, and where it surely does.
_SINUS_SHARE, _SINUS_BRIGHTNESS = (0.2, 0.3), (0.55, 0.75)
#: The same for the mm from the midline at which a vessel belongs to one side's territory.
_LATERAL_MM = (12.0, 24.0)
_TERRITORY_MM, _MAP_MM = 14.0, 5.0
#: About how far evidence spreads along a vessel, in pieces.
_SPREAD = 4.0


@dataclass(frozen=True, eq=False)
class _Pieces:
    """Short lengths of vessel: the voxels of one small cube that peak at about the same time."""

    of_voxel: np.ndarray
    size: np.ndarray
    points: np.ndarray
    lateness: np.ndarray
    #: The height of the brightest voxel's peak, as a share of that in the scan's full vessels.
    brightness: np.ndarray
    inside: np.ndarray


def label_kinds(
    tree: Tree, lateness: np.ndarray, height: np.ndarray, midline: Midline | None
) -> np.ndarray:
    """``ARTERY`` or ``VEIN`` for each voxel, from its lateness and the height of its peak.

    Without a ``midline`` no collateral is recognised, unless it joins an artery.
    """
    pieces = _cut_into_pieces(tree, lateness, height)
    early = 1 - _ramp(pieces.lateness, _EARLY, _LATE)
    wide = _ramp(_crowding(tree, pieces, 1 - early), *_SINUS_SHARE)
    sinus = (1 - early) * wide * _ramp(pieces.brightness, *_SINUS_BRIGHTNESS)
    collateral = _collateral_share(pieces, early, sinus, midline) if midline else 0
    # From 1 for artery to -1 for vein. Time is sure of an artery, and width of a sinus.
    late_evidence = 2 * collateral - 1
    evidence = 4 * early + (1 - early) * late_evidence - 4 * sinus
    certainty = 1 + 3 * np.maximum(early, sinus)
    artery = _spread(tree, pieces, evidence, certainty) > 0
    return np.where(artery, ARTERY, VEIN).astype(np.uint8)[pieces.of_voxel]


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to ``start``, and rising to 1 at ``end``."""
    return np.interp(values, (start, end), (0, 1))


def _cut_into_pieces(tree: Tree, lateness: np.ndarray, height: np.ndarray) -> _Pieces:
    stage = np.digitize(lateness, [(_EARLY + _LATE) / 2, 1.2, 1.7])
    _, of_voxel = np.unique(4 * tree.cells(_PIECE_MM) + stage, return_inverse=True)
    size = np.bincount(of_voxel)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(of_voxel, values) / size

    brightest = np.zeros(len(size), height.dtype)
    np.maximum.at(brightest, of_voxel, height)
    points = np.column_stack([mean(axis) for axis in tree.points.T])
    brightness = brightest / max(np.quantile(height, 0.98), 1)
    return _Pieces(of_voxel, size, points, mean(lateness), brightness, mean(tree.inside) > 0.5)


def _density(
    points: np.ndarray, weights: np.ndarray, at: np.ndarray, step: float, sigma: float
) -> np.ndarray:
    """The ``weights`` of ``points`` in cells of size ``step``, smoothed over ``sigma`` cells."""
    origin = np.minimum(points.min(axis=0), at.min(axis=0))
    cells, wanted = ((places - origin) / step + 1 for places in (points, at))
    sums = np.zeros(np.maximum(cells.max(axis=0), wanted.max(axis=0)).astype(int) + 3)
    np.add.at(sums, tuple(np.rint(cells).astype(int).T), weights)
    smooth = ndimage.gaussian_filter(sums, sigma, mode="constant", truncate=3)
    return ndimage.map_coordinates(smooth, wanted.T, order=1)


def _crowding(tree: Tree, pieces: _Pieces, late: np.ndarray) -> np.ndarray:
    """The share of the space round each piece that late vessels fill."""
    volumes = late * pieces.size * tree.grid.voxel_volume
    return _density(pieces.points, volumes, pieces.points, _PIECE_MM, 0.7) / _PIECE_MM**3


def _collateral_share(
    pieces: _Pieces, early: np.ndarray, sinus: np.ndarray, midline: Midline
) -> np.ndarray:
    """For each piece, how likely it is a collateral if it is late."""
    points, left = pieces.points, midline.to_left(pieces.points)
    length, lateral = np.sqrt(pieces.size) * pieces.inside, _ramp(np.abs(left), *_LATERAL_MM)
    both, sigma = np.vstack([points, midline.mirror(points)]), _TERRITORY_MM / _MAP_MM
    arteries = _density(points, early * length * lateral**2, both, _MAP_MM, sigma)
    here, opposite = np.split(arteries + 0.01 * arteries.mean() + 1e-9, 2)
    starved = lateral * _ramp(1 - here / opposite, 0.2, 0.6)
    fed = lateral * _ramp(1 - opposite / here, 0.2, 0.6)

    # The two sides have about the same veins. So what a starved territory has more of than its
    # mirror image, at each lateness and brightness, is collateral.
    late = (1 - early) * (1 - sinus) * length
    look = np.c_[np.clip(pieces.lateness, 0, 4), np.clip(pieces.brightness, 0, 1.2)]

    def alike(weights: np.ndarray) -> np.ndarray:
        return _density(look, weights, look, 0.06, 1.5)

    share, elsewhere = np.zeros(len(points)), late * (1 - starved)
    for side in (left > 0, left <= 0):
        mirrored = late * fed * ~side
        # One territory has few veins, so those of the whole head steady their picture.
        veins = np.maximum(
            alike(mirrored), alike(elsewhere) * mirrored.sum() / (elsewhere.sum() + 1)
        )
        surplus = np.clip(1 - veins / (alike(late * starved * side) + 1e-9), 0, 1)
        share[side] = (starved * surplus)[side]
    return share


def _spread(tree: Tree, pieces: _Pieces, evidence: np.ndarray, certainty: np.ndarray) -> np.ndarray:
    """The values that keep closest both to the ``evidence`` and to those of the pieces they touch.

    A contact counts by its size, and hardly at all where the time or the brightness jumps.
    """
    first, second = pieces.of_voxel[np.concatenate(list(tree.contacts.values()), axis=1)]
    apart, count = first != second, len(pieces.size)
    touching = sparse.coo_array(
        (np.ones(apart.sum()), (first[apart], second[apart])), (count, count)
    )
    touching.sum_duplicates()
    first, second = touching.coords
    jump = ((pieces.lateness[first] - pieces.lateness[second]) / 0.2) ** 2
    touching.data *= _SPREAD**2 / 2 * np.exp(-jump)
    links = (touching + touching.T).tocsc()
    system = sparse.diags_array(links.sum(axis=1) + certainty * pieces.size) - links
    return spsolve(system.tocsc(), evidence * pieces.size, permc_spec="MMD_AT_PLUS_A")
