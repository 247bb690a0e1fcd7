"""Build the ``paper`` preset, and run one training step and one prediction at its full size.

The scan is simulated, and one step teaches a network nothing: this shows that the published
configuration runs, and what it costs. Seconds are CPU seconds, summed over the cores.
"""

import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import record

from neurovasc.icac.network.loop import make_learner
from neurovasc.icac.network.patches import draw_batch
from neurovasc.icac.network.unet import initial_weights
from neurovasc.icac.segment import align, predict
from neurovasc.icac.settings import PAPER
from neurovasc.icac.training.dataset import ViewsOnDisk, prepare_training_scan
from neurovasc.icac.training.start import untrained
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol


def main(folder):
    start = untrained("paper")
    case = simulate_icac(
        0, volume=200, protocol=Protocol(0.23, 1.0, step=0.5), field=(60, 120, 120)
    )
    row = {"id": "one", "scan": folder / "scan.nii", "reference": folder / "reference.nii"}
    write_image(case.scan, row["scan"])
    write_image(case.reference, row["reference"])
    ready = prepare_training_scan(row, start, folder)
    batch = draw_batch(
        ViewsOnDisk([ready], PAPER), PAPER.network, PAPER.training, np.random.default_rng(0)
    )

    before = initial_weights(PAPER.network, 0)
    learner = make_learner(PAPER.network, PAPER.training, before)
    clock = time.process_time()
    loss = learner.step(batch, "cross_entropy")
    step_s, after = time.process_time() - clock, learner.export()
    assert np.isfinite(loss)
    assert all((after[name] != before[name]).any() for name in before)

    model = replace(start, weights=dict.fromkeys(PAPER.losses, after))
    aligned = align(case.scan, model, ready.alignment)
    clock = time.process_time()
    prediction = predict(aligned, model)
    predict_s = time.process_time() - clock
    assert np.isfinite(prediction.mean.array).all()
    results = {
        "weights": sum(array.size for array in after.values()),
        "batch_in": batch.inputs.shape,
        "batch_out": batch.labels.shape,
        "loss": loss,
        "first_step_cpu_s": step_s,
        "prediction_shape": prediction.mean.array.shape,
        "four_networks_prediction_cpu_s": predict_s,
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "disk_per_scan_mb": ready.file.stat().st_size / 1e6,
    }
    record.store("paper_size", results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
