"""Elastix's affine registration with Mattes mutual information."""

import numpy as np
import SimpleITK as sitk

from neurovasc.image import AIR, PADDING, Image


def register_affine(
    fixed: Image,
    moving: Image,
    iterations: int,
    changes: dict[str, object] | None = None,
    threaded: bool = False,
) -> np.ndarray | None:
    """The affine (4 x 4) from points of ``fixed`` to those of ``moving``; None if they drift apart.

    It runs Elastix's default affine parameters with ``iterations`` at each resolution, and with
    ``changes``. Padding in ``fixed`` is left out. If ``threaded``, the last digits depend on
    the number of cores.
    """
    parameters = sitk.GetDefaultParameterMap("affine")
    wanted = {
        "MaximumNumberOfIterations": iterations,
        "AutomaticTransformInitialization": "true",
        "RandomSeed": 1,
        # SetNumberOfThreads would cap every later SimpleITK filter of the process as well.
        "UseMultiThreadingForMetrics": str(threaded).lower(),
    }
    for name, value in (wanted | (changes or {})).items():
        parameters[name] = [str(part) for part in np.atleast_1d(np.asarray(value))]
    elastix = sitk.ElastixImageFilter()
    elastix.SetParameterMap(parameters)
    elastix.SetFixedImage(_for_elastix(fixed))
    elastix.SetMovingImage(_for_elastix(moving))
    elastix.SetFixedMask(fixed.with_array(fixed.array > PADDING).to_sitk())
    elastix.LogToConsoleOff()
    elastix.SetOutputDirectory("")  # any other value writes files and prints to the terminal
    try:
        elastix.Execute()
    except RuntimeError:  # how it reports that too few of its samples lie in both images
        return None
    found = elastix.GetTransformParameterMap(0)
    numbers = np.array(found["TransformParameters"], float)
    centre = np.array(found["CenterOfRotationPoint"], float)
    matrix = np.eye(4)
    matrix[:3, :3] = numbers[:9].reshape(3, 3)
    matrix[:3, 3] = numbers[9:] + centre - matrix[:3, :3] @ centre
    return matrix


def _for_elastix(image: Image) -> sitk.Image:
    return image.with_array(np.maximum(image.array, AIR).astype(np.float32)).to_sitk()
