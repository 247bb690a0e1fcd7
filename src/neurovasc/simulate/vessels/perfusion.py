"""A 4D CT of any head and any vessels. Time points are made on demand, so none is kept."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy import ndimage

from neurovasc.image import PADDING, Grid, Image, ScanSource, TimeSeries
from neurovasc.simulate.scanner import Kernel, Protocol, add_noise, blur
from neurovasc.simulate.vessels.contrast import MAX_PHASE, Bolus
from neurovasc.simulate.vessels.decoys import (
    Flicker,
    MovingPart,
    moving_parts,
    place_implant,
    tissue_enhancement,
)
from neurovasc.simulate.vessels.lumen import Lumen
from neurovasc.simulate.vessels.movement import draw_motion, move

#: The schedule of Meijs et al.: seconds since the first scan, and mAs.
PAPER_TIMES = (*range(0, 28, 2), *range(31, 52, 5))
PAPER_EXPOSURES = (200, *[100] * 13, *[75] * 5)

_PHASES = 100
# An artery keeps its own phase even if it fills late.
_FIRST_VENOUS_PHASE = 0.55


@dataclass(frozen=True)
class PerfusionProtocol:
    """How a 4D scan is acquired. The default is the paper's schedule on coarse voxels."""

    #: Voxels along ``(z, y, x)``.
    shape: tuple[int, int, int] = (96, 240, 200)
    #: The middle of the field, as ``(x, y, z)`` in the head frame.
    centre: tuple[float, float, float] = (0, 18, 14)
    pixel: float = 0.8
    thickness: float = 0.8
    #: None is an ideal scanner: no blur beyond the voxel, and white noise.
    kernel: Kernel | None = "soft"
    #: The SD in mm of a Gaussian on top of the kernel, as perfusion protocols often apply.
    smoothing: float = 0.0
    times: tuple[float, ...] = PAPER_TIMES
    exposures: tuple[float, ...] = PAPER_EXPOSURES
    #: The noise's SD in HU in the head at 100 mAs.
    noise: float = 14.0
    #: The share of that noise that air has.
    air_noise: float = 0.7
    #: About how far the skull moves during the scan.
    motion_mm: float = 1.5
    #: About how far the jaw moves on the skull.
    jaw_mm: float = 1.5
    #: About how far each time point strays from that course.
    tremor_mm: float = 0.0
    #: Blur the moved time points by interpolating them, which no scanner does, but which a scan
    #: that was resampled before it was exported has suffered.
    smeared: bool = False
    #: Pad the corners outside the reconstruction circle.
    round_field: bool = False

    @property
    def grid(self) -> Grid:
        """The scan's grid."""
        return Grid.axial(self.shape, (self.thickness, self.pixel, self.pixel), self.centre)

    @property
    def layers(self) -> int:
        """A thick slice is the mean of this many thin ones, in which the head moves."""
        return int(np.ceil(self.thickness / 1.25))

    @property
    def fine_grid(self) -> Grid:
        """The grid on which the head and its vessels must be given."""
        shape = (self.shape[0] * self.layers, *self.shape[1:])
        return Grid.axial(
            shape, (self.thickness / self.layers, self.pixel, self.pixel), self.centre
        )

    def thicken(self, fine: np.ndarray) -> np.ndarray:
        """Bring an array from the fine grid to the scan's."""
        return fine if self.layers == 1 else fine.reshape(-1, self.layers, *self.shape[1:]).mean(1)


@dataclass(frozen=True, eq=False)
class VesselPatient:
    """A simulated scan with its truth, in the frame of the first time point."""

    series: TimeSeries
    #: The voxels that are at least half flowing blood.
    reference: Image
    cavity: Image
    #: The paper's five subvolumes, as labels.
    region: Image
    bolus: Bolus
    #: For each time point, the 4 x 4 matrix that takes points of the first to their new place.
    motion: np.ndarray
    #: In the ``reference``: 1 for artery and 2 for vein, the seconds to the peak, and what fills
    #: late because of an occlusion.
    labels: Image
    time_to_peak: Image
    late: Image


def scan_perfusion(
    head: Image,
    cavity: np.ndarray,
    lumen: Lumen,
    bolus: Bolus,
    protocol: PerfusionProtocol,
    rng: np.random.Generator,
    pose: np.ndarray | None = None,
    implants: dict[str, np.ndarray] | None = None,
    hollow: float = 1.0,
) -> VesselPatient:
    """Scan a head (HU), simulated or real, that lies on ``protocol.fine_grid``.

    ``pose`` takes grid points to the head frame, and ``implants`` gives each kind its site there.
    With ``hollow`` under 1, a vessel in bone keeps that much less of the bone out of its lumen.
    """
    pose = np.eye(4) if pose is None else pose
    fine, grid, count = protocol.fine_grid, protocol.grid, len(protocol.times)
    thin = Protocol(protocol.pixel, fine.spacing[0], protocol.kernel or "soft")

    def blurred(array: np.ndarray) -> np.ndarray:
        if protocol.smoothing:
            array = ndimage.gaussian_filter(array, protocol.smoothing / fine.spacing, truncate=3)
        return blur(Image(array, fine), thin, fine).array if protocol.kernel else array

    fraction = lumen.fraction
    flickers: list[Flicker | MovingPart] = []
    blood_hu = rng.uniform(25, 60)
    head = Image((head.array + hollow * fraction * (blood_hu - head.array)).astype("f4"), fine)
    for kind, site in (implants or {}).items():
        filled, streaks = place_implant(kind, head, pose, site, count, rng)
        fraction, flickers = fraction * (1 - filled), [*flickers, *streaks]
    still = blurred(head.array)
    flickers += moving_parts(Image(still, fine), pose, count, protocol.jaw_mm, rng)

    tissue, tissue_phase = tissue_enhancement(head, cavity, pose, rng)
    tissue *= 1 - fraction
    blood = fraction * lumen.strength
    share = blurred(blood + tissue)
    phase = blurred(blood * lumen.phase + tissue * tissue_phase) / np.where(share, share, 1)
    phase = np.clip(phase * (_PHASES / MAX_PHASE) + 0.5, 0, _PHASES).astype(np.uint8)
    late_share = np.zeros(0, np.float32) if lumen.late is None else blurred(blood * lumen.late)
    late_voxels = np.flatnonzero(np.abs(late_share) > 1e-3)
    late_share, late_phase = late_share.ravel()[late_voxels], phase.ravel()[late_voxels]
    late_bolus = bolus.held_up(lumen.late_flow)

    # One field of noise, entered at another place for each time point, is independent over time
    # in every voxel, at a fraction of the cost of a new field.
    if protocol.kernel:
        unit = replace(thin, thickness=protocol.thickness, noise=1.0)
        noise = add_noise(Image(np.zeros(grid.shape, np.float32), grid), unit, rng).array
    else:
        noise = rng.standard_normal(grid.shape, np.float32)
    entries = rng.integers(noise.size, size=count)
    motion = draw_motion(count, protocol.motion_mm, protocol.tremor_mm, rng)
    hardening = rng.normal(0, rng.uniform(0, 0.006), count)  # bone's HU drift with the contrast
    y, x = np.ogrid[-1 : 1 : grid.shape[1] * 1j, -1 : 1 : grid.shape[2] * 1j]
    padded = (y * y + x * x > 1) & protocol.round_field

    def load(index: int) -> np.ndarray:
        phases, time = np.linspace(0, MAX_PHASE, _PHASES + 1), protocol.times[index]
        curve = bolus.enhancement(phases, time)
        scene = _enhance(
            still, share, phase, curve.astype(np.float32), np.float32(hardening[index])
        )
        shortfall = curve - late_bolus.enhancement(phases, time)
        scene.ravel()[late_voxels] -= late_share * shortfall[late_phase]
        for flicker in flickers:
            scene[flicker.box] += flicker.change(index)
        if index and (protocol.motion_mm or protocol.tremor_mm):
            back = np.linalg.inv(motion[index] @ fine.affine) @ fine.affine
            scene = move(scene, back, protocol.smeared)
        sd = protocol.noise * np.sqrt(100 / protocol.exposures[index])
        scene = protocol.thicken(scene)
        volume = _measure(
            scene, noise, entries[index], np.float32(sd), np.float32(protocol.air_noise)
        )
        volume[:, padded] = PADDING
        return volume

    source = ScanSource(kernel=protocol.kernel, slice_thickness=protocol.thickness)
    exposures, times = (
        tuple(map(float, values)) for values in (protocol.exposures, protocol.times)
    )
    reference = (protocol.thicken(fraction) >= 0.5) & ~padded
    return VesselPatient(
        TimeSeries(grid, count, load, exposures, times, source),
        Image(reference, grid),
        Image(protocol.thicken(cavity) >= 0.5, grid),
        subvolumes(grid, pose),
        bolus,
        motion,
        *(Image(array, grid) for array in _describe(reference, lumen, bolus, protocol.layers)),
    )


def _describe(
    reference: np.ndarray, lumen: Lumen, bolus: Bolus, layers: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kind, the time to peak and the lateness of each vessel voxel: its fullest layer's."""
    z, y, x = np.unravel_index(np.flatnonzero(reference), reference.shape)
    first = z * layers
    fullest = first + lumen.fraction[first + np.arange(layers)[:, None], y, x].argmax(axis=0)
    labels, seconds, late = (np.zeros(reference.shape, kind) for kind in ("u1", "f4", bool))
    phases = lumen.phase[fullest, y, x]
    labels[z, y, x] = 1 + (phases > _FIRST_VENOUS_PHASE)
    if lumen.late is not None:
        late[z, y, x] = lumen.late[fullest, y, x]
    seconds[z, y, x] = bolus.peak_time(phases) + lumen.late_flow.delay_s * late[z, y, x]
    return labels, seconds, late


def subvolumes(grid: Grid, pose: np.ndarray) -> Image:
    """Five boxes after the paper's Figure 11, which do not touch.

    1: carotids and circle of Willis; 2: frontal; 3 and 4: left and right; 5: the sinuses behind.
    """
    boxes = [
        ([0, 6, 0], [29, 18, 20]),
        ([0, -40, 35], [20, 20, 22]),
        ([51, 15, 35], [15, 28, 22]),
        ([-51, 15, 35], [15, 28, 22]),
        ([0, 85, 20], [35, 22, 25]),
    ]
    labels = np.zeros(grid.shape, np.uint8)
    for label, (centre, half) in enumerate(boxes, start=1):
        at = grid.to_indices(np.linalg.solve(pose, [*centre, 1])[:3])
        reach = np.array(half[::-1]) / grid.spacing
        low, high = np.maximum(np.ceil([at - reach, at + reach]), 0).astype(int)
        labels[tuple(map(slice, low, high))] = label
    return Image(labels, grid)


@njit(cache=True, nogil=True)
def _enhance(
    still: np.ndarray,
    share: np.ndarray,
    phase: np.ndarray,
    curve: np.ndarray,
    hardening: np.float32,
) -> np.ndarray:
    scene = np.empty(still.shape, np.float32)
    out, hu, amount, when = scene.ravel(), still.ravel(), share.ravel(), phase.ravel()
    for i in range(len(out)):
        value = hu[i] + hardening * max(hu[i], np.float32(0)) + amount[i] * curve[when[i]]
        out[i] = max(value, np.float32(PADDING + 1))
    return scene


@njit(cache=True, nogil=True)
def _measure(
    scene: np.ndarray, noise: np.ndarray, entry: int, sd: np.float32, air: np.float32
) -> np.ndarray:
    volume = np.empty(scene.shape, np.int16)
    split = scene.size - entry
    for start, stop, source in ((0, split, entry), (split, scene.size, 0)):
        out, hu = volume.ravel()[start:stop], scene.ravel()[start:stop]
        grain = noise.ravel()[source:]
        for i in range(len(out)):
            density = min(hu[i] * np.float32(0.001), np.float32(0.3))
            value = hu[i] + sd * (np.float32(1) + (np.float32(1) - air) * density) * grain[i]
            out[i] = np.rint(min(max(value, np.float32(PADDING + 1)), np.float32(8000)))
    return volume
