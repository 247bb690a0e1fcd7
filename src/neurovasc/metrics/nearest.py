"""Exact distances from voxels to the nearest of a set of voxels.

A distance transform visits all 84 million voxels of a scan, though vessels are a hundredth of
them. This is a k-d tree that also uses what a general one cannot: voxels are asked for in raster
order, so the last answer is a tight bound on the next.
"""

import numba
import numpy as np

_LEAF = 48


class PointTree:
    """Points of shape ``(n, 3)``, arranged for the search."""

    def __init__(self, points: np.ndarray) -> None:
        if not len(points):
            raise ValueError("There is no distance to an empty set of points.")
        self._points = np.array(points, np.float64, order="C")
        self._nodes, self._boxes = _build(self._points)

    def distances(self, queries: np.ndarray) -> np.ndarray:
        """The distance from each query point to the nearest of the tree's."""
        queries = np.ascontiguousarray(queries, np.float64)
        return _search(queries, self._points, self._nodes, self._boxes)


@numba.njit(cache=True, fastmath={"nnan", "nsz"})
def _build(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reorder the points; give each node's (start, stop, first child or 0) and its tight box."""
    # Untouched rows cost no memory, so reserve the most that a binary tree can need.
    nodes = np.empty((2 * len(points), 3), np.int64)
    boxes = np.empty((2 * len(points), 2, 3))
    nodes[0, 0], nodes[0, 1] = 0, len(points)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, 0], nodes[node, 1]
        a0 = b0 = c0 = np.inf
        a1 = b1 = c1 = -np.inf
        for i in range(start, stop):
            a, b, c = points[i, 0], points[i, 1], points[i, 2]
            a0, b0, c0 = min(a0, a), min(b0, b), min(c0, c)
            a1, b1, c1 = max(a1, a), max(b1, b), max(c1, c)
        boxes[node, 0], boxes[node, 1] = (a0, b0, c0), (a1, b1, c1)
        extent = max(a1 - a0, b1 - b0, c1 - c0)
        widest = 0 if extent == a1 - a0 else 1 if extent == b1 - b0 else 2
        nodes[node, 2] = 0
        if stop - start > _LEAF:
            middle, split = boxes[node, 0, widest] + extent / 2, start
            for i in range(start, stop):
                if points[i, widest] < middle:
                    for axis in range(3):
                        points[i, axis], points[split, axis] = points[split, axis], points[i, axis]
                    split += 1
            if start < split < stop:
                nodes[node, 2] = count
                nodes[count, 0], nodes[count, 1] = start, split
                nodes[count + 1, 0], nodes[count + 1, 1] = split, stop
                count += 2
        node += 1
    return nodes[:count], boxes[:count]


@numba.njit(cache=True, fastmath={"nnan", "nsz"})
def _search(
    queries: np.ndarray, points: np.ndarray, nodes: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    result = np.empty(len(queries))
    waiting, gaps = np.empty(len(nodes) + 1, np.int64), np.empty(len(nodes) + 1)
    found = 0
    for query in range(len(queries)):
        a, b, c = queries[query, 0], queries[query, 1], queries[query, 2]
        best = _to_point(points, found, a, b, c)
        waiting[0], gaps[0], size = 0, 0.0, 1
        while size:
            size -= 1
            node, gap = waiting[size], gaps[size]
            while gap < best and nodes[node, 2]:
                node, other = nodes[node, 2], nodes[node, 2] + 1
                gap, other_gap = _to_box(boxes, node, a, b, c), _to_box(boxes, other, a, b, c)
                if other_gap < gap:
                    node, other, gap, other_gap = other, node, other_gap, gap
                if other_gap < best:
                    waiting[size], gaps[size] = other, other_gap
                    size += 1
            if gap < best:
                for i in range(nodes[node, 0], nodes[node, 1]):
                    squared = _to_point(points, i, a, b, c)
                    if squared < best:
                        best, found = squared, i
        result[query] = np.sqrt(best)
    return result


@numba.njit(cache=True, inline="always")
def _to_point(points: np.ndarray, i: int, a: float, b: float, c: float) -> float:
    return (points[i, 0] - a) ** 2 + (points[i, 1] - b) ** 2 + (points[i, 2] - c) ** 2


@numba.njit(cache=True, inline="always")
def _to_box(boxes: np.ndarray, i: int, a: float, b: float, c: float) -> float:
    return (
        max(boxes[i, 0, 0] - a, a - boxes[i, 1, 0], 0.0) ** 2
        + max(boxes[i, 0, 1] - b, b - boxes[i, 1, 1], 0.0) ** 2
        + max(boxes[i, 0, 2] - c, c - boxes[i, 1, 2], 0.0) ** 2
    )
