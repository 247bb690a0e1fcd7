"""Known transforms, for tests of registration."""

import numpy as np
from scipy.spatial.transform import Rotation


def pose(degrees=(0, 0, 0), shift=(0, 0, 0), scale=1.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale
    matrix[:3, 3] = shift
    return matrix
