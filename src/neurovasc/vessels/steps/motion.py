"""Rigid motion correction, driven by a sample of the bone edges of the first time point.

Only edges say where a bone is, so a few thousand of their voxels fix six parameters as well as
the whole volume does. The fit is inverse-compositional Gauss-Newton (Baker and Matthews 2004),
with weights that ignore what moves or changes on its own: the jaw, and vessels beside bone.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurovasc.errors import RefusedError
from neurovasc.image import AIR, PADDING, transform_points
from neurovasc.registration.interpolate import sample_points

_SAMPLES = 8000
_COARSE_MM = 3.0


@dataclass(frozen=True, eq=False)
class Motion:
    """Where one time point lies relative to the first."""

    #: 4 x 4; takes indices of the first time point to indices of this one.
    matrix: np.ndarray
    #: The mean distance that the bone moved.
    displacement_mm: float = 0.0
    #: How far the bone edges still disagree after the correction.
    misfit_mm: float = 0.0
    #: The mean distance that the bone moved across the slices.
    across_mm: float = 0.0


class _Edges:
    """Bone edges of one volume: their positions in mm, values, and response to a rigid step."""

    def __init__(self, volume: np.ndarray, to_mm: np.ndarray, bone_hu: float) -> None:
        self.to_index = np.linalg.inv(to_mm)
        stride = max(1, round((volume.size / 5e5) ** 0.5 / 2))
        lattice = volume[:: 1 + len(volume) // 100, ::stride, ::stride]
        at = np.argwhere((lattice > bone_hu) & (lattice < 2500))
        at = np.random.default_rng(0).permutation(at)[: 3 * _SAMPLES]
        at *= (1 + len(volume) // 100, stride, stride)
        gradient, measured = np.empty(at.shape), np.ones(len(at), bool)
        for axis, step in enumerate(np.eye(3, dtype=int)):
            before, after = (
                np.maximum(at - step, 0),
                np.minimum(at + step, np.array(volume.shape) - 1),
            )
            low, high = volume[tuple(before.T)].astype(float), volume[tuple(after.T)].astype(float)
            span = np.maximum((after - before)[:, axis], 1) * to_mm[axis, axis]
            gradient[:, axis] = (high - low) / span
            measured &= np.minimum(low, high) > PADDING
        slope = np.linalg.norm(gradient, axis=1) * measured
        keep = np.sort(
            np.argsort(-slope, kind="stable")[: min(_SAMPLES, np.count_nonzero(slope) // 2)]
        )
        keep = keep[np.lexsort(at[keep].T[::-1])]  # in memory order
        self.points = transform_points(to_mm, at[keep])
        self.values, self.slope = volume[tuple(at[keep].T)].astype(float), slope[keep]
        # Rotations count in units of 1/50 radian, which move the skull about as far as 1 mm does.
        self.jacobian = np.hstack([np.cross(self.points, gradient[keep]) / 50, gradient[keep]])

    def residuals(self, volume: np.ndarray, pose: np.ndarray) -> np.ndarray:
        return sample_points(volume, self.to_index @ pose, self.points) - self.values

    def misfit(self, volume: np.ndarray, pose: np.ndarray) -> float:
        """The distance within which two thirds of the edges agree; infinite if few are in view."""
        distances = np.abs(self.residuals(volume, pose)) / self.slope
        distances = distances[np.isfinite(distances)]
        return (
            float(np.quantile(distances, 2 / 3)) if 3 * len(distances) > len(self.slope) else np.inf
        )

    def fit(self, volume: np.ndarray, pose: np.ndarray, tolerance_mm: float) -> np.ndarray:
        for _ in range(40):
            residuals = self.residuals(volume, pose)
            seen = np.isfinite(residuals)
            if seen.sum() < 30:
                break
            scale = 3 * np.median(np.abs(residuals[seen])) + 1
            residuals[~seen] = 0
            weighted = self.jacobian.T * (seen / (1 + (residuals / scale) ** 2))
            normal = weighted @ self.jacobian
            # The damping holds still what a thin or symmetric piece of skull cannot determine.
            step = np.linalg.solve(
                normal + 1e-3 * np.trace(normal) / 6 * np.eye(6), weighted @ residuals
            )
            # Central differences understate a sharp edge's slope, so a full step would overshoot.
            update = np.eye(4)
            update[:3, :3] = Rotation.from_rotvec(-0.8 * step[:3] / 50).as_matrix()
            update[:3, 3] = -0.8 * step[3:]
            pose = pose @ update
            if np.abs(step).max() < tolerance_mm:
                break
        return pose


class MotionTracker:
    """Registers the time points of a series to its first, in their order."""

    def __init__(self, first: np.ndarray, spacing: np.ndarray) -> None:
        # Rounded, so that the precision of a file's header cannot change the result.
        spacing = np.round(spacing, 4)
        self._to_mm = np.diag([*spacing, 1.0])
        self._to_mm[:3, 3] = -spacing * (np.array(first.shape) - 1) / 2
        self._strides = np.maximum(1, np.round(_COARSE_MM / spacing)).astype(int)
        self._sigma = _COARSE_MM / (spacing * self._strides)
        self._fine = _Edges(first, self._to_mm, 200)
        self._coarse = _Edges(self._shrink(first), self._to_mm @ np.diag([*self._strides, 1]), 120)
        self._pose = np.eye(4)
        if len(self._fine.values) < 100:
            raise RefusedError(
                "The first time point shows no bone, which motion correction needs. "
                "Give a 4D CT of the head in Hounsfield units."
            )

    def _shrink(self, volume: np.ndarray) -> np.ndarray:
        coarse = volume[tuple(slice(None, None, stride) for stride in self._strides)]
        return ndimage.gaussian_filter(
            np.maximum(coarse, AIR), self._sigma, output=np.float32, mode="nearest", truncate=2
        )

    def register(self, volume: np.ndarray) -> Motion:
        """The motion of the next time point."""
        starts = self._pose, self._coarse.fit(self._shrink(volume), self._pose, 0.05)
        start = min(starts, key=lambda pose: self._fine.misfit(volume, pose))
        self._pose = self._fine.fit(volume, start, 0.001)
        moved = transform_points(self._pose, self._fine.points) - self._fine.points
        return Motion(
            self._fine.to_index @ self._pose @ self._to_mm,
            float(np.linalg.norm(moved, axis=1).mean()),
            self._fine.misfit(volume, self._pose),
            float(np.abs(moved[:, np.diag(self._to_mm)[:3].argmax()]).mean()),
        )
