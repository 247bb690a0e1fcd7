"""Draw the picture of the README and the first page: both shipped models on simulated scans."""

from dataclasses import replace

import matplotlib.pyplot as plt

from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.report.figures.slices import draw_projection, draw_slice
from neurovasc.report.style import use_style
from neurovasc.resources import MODELS, ROOT
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol
from neurovasc.simulate.vessels.patients import PAPER_PROTOCOL, simulate_vessels
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.segment import segment_vessels

whole_head = replace(PAPER_PROTOCOL, shape=(200, 270, 220), pixel=0.7, thickness=0.75)
series = simulate_vessels(1, whole_head, findings=[]).series
vessels = segment_vessels(series, VesselModel.load(MODELS / "vessels"))
scan = simulate_icac(1, volume=400, protocol=Protocol(pixel=0.35, thickness=1.0, noise=10)).scan
calcium = segment_icac(scan, IcacModel.load(MODELS / "icac"))

use_style()
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.1))
tree = vessels.mask.with_array(vessels.mask.array.sum(axis=1, keepdims=True).clip(0, 12) ** 0.5)
draw_projection(left, tree, "coronal", window=(0, 12**0.5), title="Vessels in a simulated 4D CT")
draw_slice(
    right,
    scan,
    window=calcium.window,
    contours={"calcium": calcium.mask},
    size_mm=70,
    title="Carotid calcium in a simulated CT",
)
figure.savefig(ROOT / "book/_static/methods.png", dpi=110)
