"""Simulated scans with a sharp kernel, for the test on another scanner."""

from dataclasses import replace
from pathlib import Path

from neurovasc.book.cache import cached
from neurovasc.simulate.calcium.patients import (
    PROTOCOL,
    CalciumPatient,
    simulate_icac,
    write_icac_cohort,
)

SHARP = replace(PROTOCOL, kernel="sharp", noise=70.0)


def example_sharp_cohort() -> Path:
    """The table of eight people whom no example model was trained on."""
    folder = cached("icac_sharp", lambda to: write_icac_cohort(to, 8, 70, protocol=SHARP))
    return folder / "cohort.csv"


def example_two_kernels() -> list[CalciumPatient]:
    """One head, scanned as for training and as in :func:`example_sharp_cohort`."""
    return [simulate_icac(77, volume=150, protocol=protocol) for protocol in (PROTOCOL, SHARP)]
