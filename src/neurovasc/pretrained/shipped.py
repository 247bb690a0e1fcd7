"""Find the models that come with the package."""

from pathlib import Path

from neurovasc.methods import find_method
from neurovasc.resources import MODELS


def shipped_model(method: str) -> Path:
    """Find the model that a method uses by default.

    Parameters
    ----------
    method
        ``"icac"`` or ``"vessels"``.

    Returns
    -------
    Path
        The model folder. Its ``model.json`` gives the training data, accuracy and limits.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.IcacModel.load(nv.shipped_model("icac")).settings.thickest_mm
    5.0
    """
    return MODELS / find_method(method).name
