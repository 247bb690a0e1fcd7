"""Small simulated pieces of scans, with their truth, on which to try the annotation tools."""

from functools import cache

from neurovasc.book.examples.vessels import example_test_cohort
from neurovasc.image import Image, bounding_box
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.scan import read_time_series
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.tables.cohort import read_cohort
from neurovasc.vessels.steps.temporal import temporal_images


@cache
def vessel_example(number: int) -> tuple[Image, Image, Image]:
    """The WTV, the first time point and the true vessels of a patient's first subvolume."""
    row = read_cohort(example_test_cohort()).iloc[number]
    box = bounding_box(read_labels(row["region"]).array == 1)
    images = temporal_images(read_time_series(row["scan"]))
    return images.wtv.crop(box), images.t0.crop(box), read_mask(row["reference"]).crop(box)


@cache
def calcium_example(number: int) -> tuple[Image, Image]:
    """A scan with about 150 mm³ of calcium and its truth, to 15 mm round that."""
    case = simulate_icac(number, volume=150)
    box = bounding_box(case.reference.array, 15 / case.scan.grid.spacing)
    return case.scan.crop(box), case.reference.crop(box)
