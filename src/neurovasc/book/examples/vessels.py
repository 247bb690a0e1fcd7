"""The simulated 4D CT scans, and the toy model, that the vessel notebooks share."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.book.cache import cached
from neurovasc.image import Segmentation
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.scan import read_time_series
from neurovasc.io.write import write_image
from neurovasc.simulate.head.model import make_atlases
from neurovasc.simulate.vessels.contrast import LateFlow
from neurovasc.simulate.vessels.patients import simulate_vessels, write_vessel_cohort
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol, VesselPatient
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table
from neurovasc.vessels.flow.kinds import ARTERY, VEIN
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.segment import segment_vessels
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.prepare import prepare_scan
from neurovasc.vessels.training.samples import sample_scan
from neurovasc.vessels.training.train import train_on_samples


def example_cohort() -> Path:
    """The table of four training patients; see ``write_vessel_cohort`` for its columns."""
    return cached("vessels_cohort", lambda folder: write_vessel_cohort(folder, 4, 1)) / "cohort.csv"


def example_test_cohort() -> Path:
    """The table of five other patients, which no model is trained on."""
    return cached("vessels_test", lambda folder: write_vessel_cohort(folder, 5, 2)) / "cohort.csv"


def example_model() -> Path:
    """The folder of a small forest trained on :func:`example_cohort`."""

    def build(folder: Path) -> None:
        settings, samples = VesselSettings.preset("quick"), []
        for row in read_cohort(example_cohort(), paths=["true_cavity"]).to_dict("records"):
            scan = prepare_scan(read_time_series(row["scan"]), [], read_mask(row["true_cavity"]))
            reference, region = read_mask(row["reference"]), read_labels(row["region"])
            samples.append(sample_scan(row["id"], scan, reference, region, settings))
        train_on_samples(samples, settings, make_atlases(3)).model.save(folder)

    return cached("vessels_model", build)


def example_results() -> Path:
    """:func:`example_test_cohort` with the ``prediction`` of :func:`example_model`."""

    def build(folder: Path) -> None:
        model = VesselModel.load(example_model())
        table, rows = read_cohort(example_test_cohort(), paths=["truth", "true_cavity"]), []
        for row in table.to_dict("records"):
            found = segment_vessels(read_time_series(row["scan"]), model)
            path = write_image(found.mask, folder / f"{row['id']}.nii.gz")
            rows.append({"prediction": path, "status": "ok", "reason": "", **found.values})
        write_table(table.join(pd.DataFrame(rows)), folder / "results.csv")

    return cached("vessels_results", build) / "results.csv"


def example_occlusion(late_s: float, seed: int) -> VesselPatient:
    """A head in which one middle cerebral territory fills ``late_s`` late, at half strength."""
    protocol = PerfusionProtocol((144, 216, 172), (0, 20, 34), pixel=0.9, thickness=1.0)
    flow = LateFlow(late_s, 0.5, 0.3 * late_s)
    case = simulate_vessels(seed, protocol, ["occlusion"], calibre=1.3, late_flow=flow)
    return replace(case, series=replace(case.series, load=cache(case.series.load)))


def against_truth(found: Segmentation, case: VesselPatient) -> pd.DataFrame:
    """For a simulated patient's arteries, collaterals and veins: what became of their voxels."""
    labels, truth, late = found.images["labels"].array, case.labels.array, case.late.array
    parts = {"Arteries": (truth == ARTERY) & ~late, "Collaterals": late, "Veins": truth == VEIN}
    return pd.DataFrame(
        {
            "truly": name,
            "volume_mm3": case.labels.with_array(part).volume,
            "called_artery_percent": 100 * np.mean(labels[part] == ARTERY),
            "called_vein_percent": 100 * np.mean(labels[part] == VEIN),
            "missed_percent": 100 * np.mean(labels[part] == 0),
        }
        for name, part in parts.items()
    )
