"""Simulated 4D CT patients, and cohorts of them on disk."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from neurovasc.errors import InputError
from neurovasc.io.write import write_image
from neurovasc.progress import track
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.observers import observe_vessels
from neurovasc.simulate.vessels.contrast import LateFlow, draw_bolus
from neurovasc.simulate.vessels.decoys import IMPLANTS
from neurovasc.simulate.vessels.lumen import draw_lumen
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol, VesselPatient, scan_perfusion
from neurovasc.simulate.vessels.tree import grow_tree
from neurovasc.tables.table import write_table

FINDINGS = ("occlusion", *IMPLANTS)

#: The paper's scan: 19 x 512 x 512 x 320.
PAPER_PROTOCOL = PerfusionProtocol(
    shape=(320, 512, 512), centre=(0, 16, 30), pixel=0.43, thickness=0.5, noise=18, round_field=True
)


def simulate_vessels(
    seed: int,
    protocol: PerfusionProtocol | None = None,
    findings: Sequence[str] | None = None,
    *,
    branches: int = 260,
    calibre: float = 1.0,
    peak_hu: float | None = None,
    vein_share: float | None = None,
    late_flow: LateFlow | None = None,
    misplace_mm: float = 0.0,
    hollow: float = 1.0,
    territory_mm: float = 0.0,
) -> VesselPatient:
    """Simulate a 4D CT of a new patient. Its time points are made when they are loaded.

    Parameters
    ----------
    seed, protocol
        The seed that decides the patient, and the scanner's settings.
    findings
        Any of "occlusion", "clip", "coil" and "shunt". By default the seed draws them.
    branches, calibre
        The number of small vessels, and a factor on every vessel's width.
    peak_hu, vein_share
        The arteries' peak enhancement, and the veins' as a share of it. By default drawn.
    late_flow
        How late and how faintly the vessels beyond an occlusion fill. By default drawn.
    misplace_mm, hollow
        For training: the first shifts the tree into bone and scalp, and the second, if under 1,
        leaves bone in its lumen.
    territory_mm
        For training: the arteries within this of a place in view fill late too, and in every
        other patient the veins there.

    Returns
    -------
    VesselPatient
        Its ``series``, and masks of the ``reference``, the ``cavity`` and the scored ``region``;
        also the true ``labels`` and ``time_to_peak``, and what fills ``late``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.simulate_vessels(1, findings=["occlusion"]).series.count
    19
    """
    protocol, rng = protocol or PerfusionProtocol(), np.random.default_rng([seed, 4])
    drawn = [
        name for name, p in zip(FINDINGS, (0.4, 0.15, 0.15, 0.15), strict=True) if rng.random() < p
    ]
    findings = drawn if findings is None else findings
    if unknown := set(findings) - set(FINDINGS):
        raise InputError(f"Unknown findings {sorted(unknown)}. Choose from {', '.join(FINDINGS)}.")
    head, pose = make_head(seed), np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rng.normal(0, [5, 2.5, 3]), degrees=True).as_matrix()
    pose[:3, 3] = protocol.centre - pose[:3, :3] @ protocol.centre + rng.normal(0, 1.5, 3)
    tree = grow_tree(head, rng, branches, calibre, "occlusion" in findings)
    tree = replace(tree, points=tree.points + misplace_mm * rng.normal(0, 0.6, 3))
    tree = replace(tree, late_flow=late_flow or tree.late_flow)
    if territory_mm:
        middle = protocol.centre + rng.normal(0, [35, 25, 5])
        near = np.linalg.norm(tree.points - middle, axis=1) < territory_mm
        tree = replace(tree, late=tree.late | (near & (~tree.veins | (rng.random() < 0.5))))
    sites = {
        "clip": rng.choice(tree.forks) + rng.normal(0, 2, 3),
        "coil": rng.choice(tree.forks) + np.array([0, -2, 4]),
        "shunt": head.place(np.array([14.0, -8, 58])),
    }
    hu, cavity = head.render_with_cavity(protocol.fine_grid, pose)
    return scan_perfusion(
        hu,
        cavity.array,
        draw_lumen(tree, protocol.fine_grid, pose),
        draw_bolus(rng, peak_hu, vein_share),
        protocol,
        rng,
        pose,
        {kind: site for kind, site in sites.items() if kind in findings},
        hollow,
    )


def write_vessel_cohort(
    folder: Path, count: int, seed: int = 0, protocol: PerfusionProtocol | None = None
) -> Path:
    """Write ``count`` patients and return their ``cohort.csv``.

    ``reference`` is the truth inside the five subvolumes of ``region``, as the paper's scans were
    annotated in part. ``observer2`` and ``observer1_repeat`` are simulated observers of it, and
    ``truth`` is the whole tree. A ``cavity`` column would spare the method a step, so the true
    one is called ``true_cavity``.
    """
    rows = []
    for index in track(range(count), "Simulated scans"):
        name, own_seed = f"sim{index + 1:03d}", seed * 100_000 + index
        case = simulate_vessels(own_seed, protocol)
        reference = case.reference.with_array(case.reference.array & (case.region.array > 0))
        images = {
            "reference": reference,
            "region": case.region,
            "observer2": observe_vessels(reference, 2 * own_seed),
            "observer1_repeat": observe_vessels(reference, 2 * own_seed + 1, disagreement=0.5),
            "truth": case.reference,
            "true_cavity": case.cavity,
        }
        # Noise hardly compresses, and trying would take longer than the simulation.
        paths = {"scan": folder / name / "scan.nii"}
        write_image(case.series, paths["scan"])
        for column, image in images.items():
            paths[column] = folder / name / f"{column}.nii.gz"
            write_image(image, paths[column])
        rows.append({"id": name, **paths})
    write_table(pd.DataFrame(rows), folder / "cohort.csv")
    return folder / "cohort.csv"
