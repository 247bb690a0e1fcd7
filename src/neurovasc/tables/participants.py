"""Which rows of a cohort are one person, and so must stay on one side of every split."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def group_rows(participants: Sequence[str], scans: Sequence[str]) -> np.ndarray:
    """One number for all the rows that share a participant, or a scan's digest under two names."""
    names = [f"participant {name.strip().casefold()}" for name in participants]
    nodes, index = np.unique([*names, *(f"scan {scan}" for scan in scans)], return_inverse=True)
    first, second = index.reshape(2, -1)
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(nodes),) * 2)
    return connected_components(links, directed=False)[1][first]
