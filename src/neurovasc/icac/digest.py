"""Digests by which a model card knows its training scans, and a checkpoint its inputs."""

import hashlib
import json

import numpy as np

from neurovasc.image import Image, reorient


def fingerprint(*parts: object) -> str:
    """A digest of arrays and of values that JSON can hold."""

    def of_array(array: np.ndarray) -> str:
        return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=of_array).encode()).hexdigest()


def voxel_digest(scan: Image) -> str:
    """A digest of a scan's voxels, which its file's name, format and axis order do not change."""
    return fingerprint(reorient(scan).array.astype(np.int16, copy=False))
