"""The two postprocessing steps. Both visit only the vessels, a hundredth of the volume."""

import numpy as np
from numba import njit

_MAJORITY = 14  # of the 26 neighbours


def drop_small_components(mask: np.ndarray, fewest_voxels: int) -> np.ndarray:
    """The mask without its 26-connected components of fewer than ``fewest_voxels``."""
    state = np.array(mask, bool, order="C").view(np.uint8)
    _drop(state, np.flatnonzero(mask), fewest_voxels)
    return state.view(bool)


def fill_holes(mask: np.ndarray, iterations: int = 10) -> np.ndarray:
    """Iterative voting hole filling in a 3 x 3 x 3 neighbourhood, equal to ITK's filter."""
    filled = np.array(mask, bool, order="C")
    votes, born = np.zeros(mask.shape, np.uint8), np.flatnonzero(filled)
    for _ in range(iterations):
        born = _vote(filled, votes, born)
        filled.ravel()[born] = True
    return filled


@njit(cache=True, nogil=True)
def _drop(state: np.ndarray, voxels: np.ndarray, fewest: int) -> None:
    nz, ny, nx = state.shape
    flat, found, stop = state.reshape(-1), np.empty(len(voxels), np.int64), 0
    for seed in voxels:
        if not flat[seed]:
            continue
        first = head = stop
        flat[seed], found[stop] = 0, seed
        stop += 1
        while head < stop:
            z, y, x = found[head] // (ny * nx), found[head] // nx % ny, found[head] % nx
            head += 1
            for k in range(max(z - 1, 0), min(z + 2, nz)):
                for j in range(max(y - 1, 0), min(y + 2, ny)):
                    for i in range(max(x - 1, 0), min(x + 2, nx)):
                        if state[k, j, i]:
                            state[k, j, i], found[stop] = 0, (k * ny + j) * nx + i
                            stop += 1
        if stop - first < fewest:
            stop = first
    for voxel in found[:stop]:
        flat[voxel] = 1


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
