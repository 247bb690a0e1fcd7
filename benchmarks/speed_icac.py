"""Seconds for each scan of a cohort: ``neurovasc icac`` against the paper's recipe.

The baseline runs Elastix at 1,024 iterations, then the same four networks in stock Keras over the
paper's whole crop, and writes a mask. neurovasc also checks the scan and writes its report. Both
are warmed up first. The scans are simulated whole heads of 0.45 x 0.45 x 1 mm.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import record

from neurovasc.cohort.scan_job import ScanJob, process_scan
from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.backend import keras
from neurovasc.icac.network.patches import input_channels
from neurovasc.icac.segment import align
from neurovasc.icac.settings import ALIGNMENTS, PAPER_GRID
from neurovasc.icac.steps.align import Alignment, crop_scan, register_as_paper
from neurovasc.icac.steps.lesion_rule import keep_lesions
from neurovasc.image import Image, bounding_box, resample
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.metrics.overlap import count_overlap
from neurovasc.resources import MODELS
from neurovasc.simulate.calcium.patients import SKULL_BASE, WHOLE_HEAD, simulate_icac
from neurovasc.simulate.scanner import Protocol

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SMALL = "--small" in sys.argv
FOLDER = MODELS / "icac"


class Baseline:
    def __init__(self, model):
        from support.stock_unet import stock_unet

        self.model, own = model, model.settings.crop
        # The model's crop, widened to the paper's in steps that keep the U-Net's strides in place.
        wanted = np.multiply(PAPER_GRID.shape, PAPER_GRID.spacing) / own.spacing
        extra = np.maximum(np.round((wanted - own.shape) / 8), 0).astype(int) * 4
        self.crop = own.model_copy(update={"shape": tuple((own.shape + 2 * extra).tolist())})
        self.inner = tuple(slice(e, e + n) for e, n in zip(extra, own.shape, strict=True))
        self.networks = [
            stock_unet(model.settings.network, weights, self.crop.view_shape)
            for weights in model.weights.values()
        ]

    def probability(self, hu):
        inputs = np.stack([input_channels(v, self.crop.axes()) for v in self.crop.views(hu)])
        maps = [keras.ops.sigmoid(net.predict_on_batch(inputs)) for net in self.networks]
        return self.crop.join(list(np.mean(maps, axis=0)))

    def segment(self, path, target):
        scan, settings = read_scan(path), self.model.settings
        recipe = ALIGNMENTS["whole_head"].model_copy(update={"iterations": 128} if SMALL else {})
        transform = register_as_paper(scan, self.model.reference, recipe, threaded=True)
        write_image(self.mask(scan, transform, settings), target)

    def mask(self, scan, transform, settings):
        hu = crop_scan(scan, Alignment(transform, 0, 0), self.crop.grid()).array
        # The weights were trained round the siphons, and answer for that part only.
        mean = Image(self.probability(hu)[self.inner], settings.crop.grid())
        back = resample(mean, scan.grid, np.linalg.inv(transform))
        chance = back.array * (scan.array > 130)
        box = bounding_box(chance > settings.cut_off)
        mask = np.zeros(chance.shape, bool)
        marked = chance[box] > settings.cut_off
        mask[box] = keep_lesions(marked, chance[box], settings.core, scan.grid.spacing[0])
        return scan.with_array(mask)


def main(folder):
    model = IcacModel.load(FOLDER)
    baseline, paths = Baseline(model), []
    protocol, field = Protocol(0.8 if SMALL else 0.45, noise=8), SKULL_BASE if SMALL else WHOLE_HEAD
    for seed in range(1 if SMALL else 2):
        paths.append(folder / f"{seed}.nii.gz")
        write_image(simulate_icac(seed, volume=200, protocol=protocol, field=field).scan, paths[-1])

    def ours(path, name):
        return process_scan(ScanJob("icac", name, path, folder / name, FOLDER, {}, run=""))

    baseline.probability(np.zeros(baseline.crop.shape))
    ours(paths[0], "warm")
    seconds, overlaps = [], []
    for k, path in enumerate(paths):
        stock = folder / f"stock{k}.nii.gz"
        seconds.append(
            [record.timed(baseline.segment, path, stock)[1], record.timed(ours, path, str(k))[1]]
        )
        masks = read_mask(stock), read_mask(folder / str(k) / "mask.nii.gz")
        overlaps.append(count_overlap(masks[0].array, masks[1].array))
    pooled = sum(overlaps[1:], overlaps[0])
    scan = read_scan(paths[-1])
    same = baseline.mask(scan, align(scan, model).alignment.transform, model.settings)
    alike = count_overlap(same.array, masks[1].array).dice
    command = [Path(sys.executable).with_name("neurovasc"), "icac", paths[0], "--model", FOLDER]
    cold = record.timed(
        subprocess.run, [*command, "-o", folder / "cold"], check=True, capture_output=True
    )
    baseline_s, neurovasc_s = np.mean(seconds, axis=0)
    ratio = {
        "job": "neurovasc icac, per scan in a cohort",
        "baseline": "Elastix at 1,024 iterations, then stock Keras over the whole crop",
        "baseline_s": baseline_s,
        "neurovasc_s": neurovasc_s,
        "agreement": f"from one alignment the masks have Dice {alike:.3f}; "
        f"each with its own, {pooled.dice:.3f} "
        f"and the volumes differ by {pooled.avd_percent:.1f}%",
    }
    results = {"ratios": [ratio], "cold_start_s": cold[1]}
    print(results) if SMALL else record.store("speed_icac", results)
    assert alike > 0.98
    assert SMALL or pooled.dice > 0.9  # with few iterations, Elastix misses the head


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
