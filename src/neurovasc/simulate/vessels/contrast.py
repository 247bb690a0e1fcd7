"""How a contrast bolus passes through the head.

The ranges of arrival, width, recirculation and venous delay span those of the 93 stroke patients
of the ISLES 2018 challenge (curves by de Vries et al.); the lumen values are those of Meijs et al.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

#: A voxel's *phase* is 0 in the carotid, 1 in the venous sinuses, and up to this in the scalp.
MAX_PHASE = 2.5


@dataclass(frozen=True)
class LateFlow:
    """How the vessels beyond an occlusion fill, compared with how they would without it."""

    #: By how many seconds they peak later, and the share of the enhancement that they reach.
    delay_s: float = 6.0
    strength: float = 0.5
    #: The SD in seconds of the Gaussian by which their curve is drawn out.
    spread_s: float = 2.0


def draw_late_flow(rng: np.random.Generator) -> LateFlow:
    """Collaterals peak a median 6.3 s late, quartiles 4.0 and 8.6 (10.1007/s00062-019-00760-w)."""
    delay = rng.triangular(1, 4, 15)
    return LateFlow(delay, rng.uniform(0.35, 0.8), 0.3 * delay)


@dataclass(frozen=True, eq=False)
class Bolus:
    """Enhancement in HU of a large artery and a large vein, by seconds since the first scan."""

    seconds: np.ndarray
    artery: np.ndarray
    vein: np.ndarray

    @property
    def delay(self) -> float:
        """Seconds from the arterial to the venous peak."""
        return float(self.seconds[self.vein.argmax()] - self.seconds[self.artery.argmax()])

    def enhancement(self, phases: np.ndarray, time: float) -> np.ndarray:
        """HU at each phase: the arterial curve slides and turns into the venous one."""
        artery = np.interp(time - phases * self.delay, self.seconds, self.artery)
        vein = np.interp(time - (phases - 1) * self.delay, self.seconds, self.vein)
        return artery + np.minimum(phases, 1) * (vein - artery)

    def peak_time(self, phases: np.ndarray) -> np.ndarray:
        """Seconds from the first scan to the peak at each phase."""
        return self.seconds[self.artery.argmax()] + phases * self.delay

    def held_up(self, flow: LateFlow) -> "Bolus":
        """The same bolus as it arrives through collaterals."""
        seconds = np.arange(0, 180, 0.25)

        def late(curve: np.ndarray) -> np.ndarray:
            fine = np.interp(seconds, self.seconds, curve)
            spread = ndimage.gaussian_filter1d(fine, flow.spread_s / 0.25 + 1e-3, mode="nearest")
            # Spreading moves a skewed curve's peak, which must come exactly `delay_s` late.
            shift = flow.delay_s + seconds[fine.argmax()] - seconds[spread.argmax()]
            scale = flow.strength * fine.max() / spread.max()
            return scale * np.interp(seconds - shift, seconds, spread)

        return Bolus(seconds, late(self.artery), late(self.vein))


def draw_bolus(
    rng: np.random.Generator, peak_hu: float | None = None, vein_share: float | None = None
) -> Bolus:
    """A gamma-variate first pass with recirculation; the vein's is later and more dispersed.

    The artery peaks at ``peak_hu``, and the vein at ``vein_share`` of that. Both default to a draw.
    """
    step = 0.25
    seconds = np.arange(0, 180, step)
    since = np.maximum(seconds - rng.triangular(1, 6, 17), 0)
    width, shape = np.clip(rng.lognormal(np.log(11), 0.27), 7, 26), rng.uniform(2.5, 5)
    rise = since / (width * np.sqrt(shape) / 2.4)
    first = rise**shape * np.exp(shape * (1 - rise))
    returned = np.interp(seconds - 0.8 * width, seconds, first.cumsum() / first.sum())
    artery = first + rng.triangular(0.05, 0.2, 0.42) * returned * np.exp(-since / 200)
    delay = rng.triangular(3, 6, 13)
    dispersed = ndimage.gaussian_filter1d(artery, 0.35 * delay / step, mode="nearest")
    vein = np.interp(seconds - delay, seconds, dispersed) * (since > 0)
    peak = peak_hu or rng.uniform(200, 500)
    venous = peak * (vein_share or rng.uniform(0.7, 1.1))
    return Bolus(seconds, peak * artery / artery.max(), venous * vein / vein.max())
