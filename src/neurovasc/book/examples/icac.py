"""The simulated calcium cohort that several notebooks share, and a cross-validation on it."""

from dataclasses import replace
from pathlib import Path

from neurovasc.book.cache import cached
from neurovasc.icac.training.cohort import prepare_cohort
from neurovasc.icac.training.start import starting_point
from neurovasc.icac.training.train import cross_validate
from neurovasc.simulate.calcium.patients import write_icac_cohort

COUNT, SEED = 24, 0


def example_cohort() -> Path:
    """The table of a simulated cohort, with references, observers and outcomes."""
    return cached("icac_cohort", lambda to: write_icac_cohort(to, COUNT, SEED)) / "cohort.csv"


def example_new_scans() -> Path:
    """The table of three more scans, which no example model has seen."""
    return cached("icac_new", lambda to: write_icac_cohort(to, 3, SEED + 1)) / "cohort.csv"


def example_cross_validation() -> Path:
    """``results.csv`` of a three-fold cross-validation on that cohort.

    Each fold takes the shipped model a few steps further.
    """

    def build(folder: Path) -> None:
        start = starting_point(folds=3, epochs=1)
        brief = start.settings.with_training(training_patches=32, validation_patches=16)
        start = replace(start, settings=brief)
        cohort = prepare_cohort(example_cohort(), start, folder / "work")
        cross_validate(cohort, start, folder / "run", SEED)

    return cached("icac_cross_validation", build) / "run" / "results.csv"
