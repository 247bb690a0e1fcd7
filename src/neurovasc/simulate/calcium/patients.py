"""Simulated non-contrast scans with carotid calcium, one at a time or as a cohort."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from neurovasc.image import Grid, Image
from neurovasc.io.write import write_image
from neurovasc.progress import track
from neurovasc.simulate.calcium.deposits import draw_calcium, draw_decoys, fit_wall, label_calcium
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.observers import observe_calcium
from neurovasc.simulate.outcomes import draw_volumes, simulate_outcomes
from neurovasc.simulate.scanner import Protocol, add_noise, blur
from neurovasc.tables.table import write_table

#: Millimetres along (z, y, x): the skull base, in the paper's 120 mm field of view.
SKULL_BASE = (72.0, 120.0, 120.0)
WHOLE_HEAD = (170.0, 230.0, 190.0)

#: Coarser than the paper's 0.23 mm pixels, which keeps a case small and quick.
PROTOCOL = Protocol(pixel=0.6, thickness=1.0, kernel="soft", noise=12.0)

# Ten times a real cohort's, so that a dozen simulated people have a few strokes among them.
_YEARLY_RISK = 0.04


@dataclass(frozen=True, eq=False)
class CalciumPatient:
    """A scan in HU, and on its grid the masks of carotid calcium and of the decoys."""

    scan: Image
    reference: Image
    decoys: Image
    #: 4 x 4, from the scan's points to the head frame.
    pose: np.ndarray


def simulate_icac(
    seed: int,
    *,
    volume: float | None = None,
    protocol: Protocol = PROTOCOL,
    field: tuple[float, float, float] = SKULL_BASE,
) -> CalciumPatient:
    """Simulate a plain CT of a new head with carotid calcium, lying a little askew.

    Parameters
    ----------
    seed
        Decides the head and its calcium, whatever the protocol and the field of view.
    volume
        The calcium to aim at, in mm³. By default it is drawn from the paper's distribution.
    protocol, field
        The scanner's settings, and its field of view in mm along ``(z, y, x)``.

    Returns
    -------
    CalciumPatient
        Its ``scan``, and masks of the ``reference`` and of the ``decoys`` that resemble it.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.simulate_icac(1, volume=0).reference.volume
    0.0
    """
    rng = np.random.default_rng([seed, 4])
    head = make_head(seed)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", rng.normal(0, (6, 3, 4)), degrees=True).as_matrix()
    pose[:3, 3] = rng.normal(0, 3, 3)

    walls = [fit_wall(carotid.points, carotid.radii) for carotid in head.carotids.values()]
    decoys = draw_decoys(walls, rng)
    calcium = draw_calcium(walls, draw_volumes(1, seed)[0] if volume is None else volume, rng)

    # A taller field reaches up to the vertex, not down into the neck.
    centre = (0, 8, max(0.0, field[0] / 2 - 55))
    shape = np.round(np.divide(field, protocol.spacing)).tolist()
    grid = Grid.axial(shape, protocol.spacing, centre)
    fine = grid.with_spacing(np.clip(protocol.spacing, 0.5, 0.8))
    rest = blur(head.render(fine, pose), protocol, grid)
    own, other = (blur(part.render(fine, pose), protocol, grid).array for part in (calcium, decoys))
    noisy = add_noise(rest.with_array(rest.array + own + other), protocol, rng)
    scan = noisy.with_array(np.rint(noisy.array).clip(-1024, 3071).astype(np.int16))
    return CalciumPatient(
        scan,
        scan.with_array(label_calcium(scan.array, own, rest.array + other)),
        scan.with_array(label_calcium(scan.array, other, rest.array + own)),
        pose,
    )


def write_icac_cohort(
    folder: Path | str,
    count: int,
    seed: int = 0,
    *,
    protocol: Protocol = PROTOCOL,
    field: tuple[float, float, float] = SKULL_BASE,
) -> Path:
    """Write scans, references, simulated observers and outcomes; return their ``cohort.csv``.

    ``reference`` is the truth. ``observer2`` and ``observer1_repeat`` are imperfect readings of
    it, and strokes follow from the true volume by a known hazard.
    """
    folder = Path(folder)
    seeds = np.random.default_rng([seed, 5]).integers(2**32, size=count).tolist()
    rows, volumes = [], []
    for index, volume in enumerate(track(draw_volumes(count, seed), "Simulating scans")):
        case = simulate_icac(seeds[index], volume=volume, protocol=protocol, field=field)
        images = {
            "scan": case.scan,
            "reference": case.reference,
            "observer2": observe_calcium(case.reference, case.scan, seeds[index] + 1),
            "observer1_repeat": observe_calcium(case.reference, case.scan, seeds[index] + 2, 0.5),
        }
        name = f"sim{index + 1:03d}"
        paths = {column: folder / name / f"{column}.nii.gz" for column in images}
        for column, image in images.items():
            write_image(image, paths[column])
        rows.append({"id": name, **paths, "reference_origin": "blank"})
        volumes.append(case.reference.volume)
    outcomes = simulate_outcomes(volumes, seed, yearly_risk=_YEARLY_RISK)
    write_table(pd.DataFrame(rows).join(outcomes), folder / "cohort.csv")
    return folder / "cohort.csv"
