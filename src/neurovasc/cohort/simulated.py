"""Write a cohort of simulated scans for either method."""

from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.io.output import output_folder
from neurovasc.methods import find_method


def simulate_cohort(method: str, output_dir: Path | str, count: int = 4, seed: int = 0) -> Path:
    """Write simulated scans with their references and a simulated second observer.

    Parameters
    ----------
    method
        ``"icac"``, which also simulates strokes and covariates, or ``"vessels"``.
    output_dir
        Gets a folder for each patient, and ``cohort.csv``.
    count, seed
        The number of patients, and the seed that decides who they are.

    Returns
    -------
    Path
        The cohort table.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.simulate_cohort("icac", "heads", count=3).name
    'cohort.csv'
    """
    if count < 1 or seed < 0:
        raise InputError(f"Give at least one scan and a seed from 0, not {count} and {seed}.")
    with output_folder(output_dir, "simulate", names=["cohort.csv"]) as folder:
        find_method(method).simulate(folder, count, seed)
    return Path(output_dir) / "cohort.csv"
