"""The two postprocessing steps. Both visit only the vessels, a hundredth of the volume."""

import numpy as np
from numba import njit

_MAJORITY = 14  # of the 26 neighbours


def label_components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of a mask's voxels, and the number of each one's 26-connected part."""
    return _flood(np.array(mask, bool, order="C"), np.flatnonzero(mask))


def drop_small_components(mask: np.ndarray, fewest_voxels: int) -> np.ndarray:
    """The mask without its 26-connected components of fewer than ``fewest_voxels``."""
    voxels, components = label_components(mask)
    kept = np.zeros(mask.shape, bool)
    kept.ravel()[voxels] = np.bincount(components)[components] >= fewest_voxels
    return kept


def fill_holes(mask: np.ndarray, iterations: int = 10) -> np.ndarray:
    """Iterative voting hole filling in a 3 x 3 x 3 neighbourhood, equal to ITK's filter."""
    filled = np.array(mask, bool, order="C")
    votes, born = np.zeros(mask.shape, np.uint8), np.flatnonzero(filled)
    for _ in range(iterations):
        born = _vote(filled, votes, born)
        filled.ravel()[born] = True
    return filled


@njit(cache=True, nogil=True)
def _flood(unseen: np.ndarray, voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nz, ny, nx = unseen.shape
    flat, found, components = unseen.reshape(-1), np.empty_like(voxels), np.empty_like(voxels)
    head = stop = count = 0
    for seed in voxels:
        if not flat[seed]:
            continue
        flat[seed], found[stop] = False, seed
        stop += 1
        while head < stop:
            z, y, x = found[head] // (ny * nx), found[head] // nx % ny, found[head] % nx
            components[head] = count
            head += 1
            for k in range(max(z - 1, 0), min(z + 2, nz)):
                for j in range(max(y - 1, 0), min(y + 2, ny)):
                    for i in range(max(x - 1, 0), min(x + 2, nx)):
                        if unseen[k, j, i]:
                            unseen[k, j, i], found[stop] = False, (k * ny + j) * nx + i
                            stop += 1
        count += 1
    return found, components


@njit(cache=True, nogil=True)
def _vote(filled: np.ndarray, votes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """Add the votes of new vessel voxels; return the background voxels that reach a majority."""
    nz, ny, nx = filled.shape
    born = []
    for voter in voters:
        z, y, x = voter // (ny * nx), voter // nx % ny, voter % nx
        # ITK repeats the outer voxels beyond the edge, so these vote more than once along it.
        for dz in range(-1, 2):
            k = min(max(z + dz, 0), nz - 1)
            for dy in range(-1, 2):
                j = min(max(y + dy, 0), ny - 1)
                for dx in range(-1, 2):
                    i = min(max(x + dx, 0), nx - 1)
                    votes[k, j, i] += 1
                    if votes[k, j, i] == _MAJORITY and not filled[k, j, i]:
                        born.append((k * ny + j) * nx + i)
    return np.array(born, np.int64)
