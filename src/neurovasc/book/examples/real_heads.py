"""The public heads that have been fetched, with a model's calcium set against their labels."""

from collections.abc import Iterator

import numpy as np

from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, measure_calcium, predict
from neurovasc.image import Image, reorient
from neurovasc.io.scan import read_scan
from neurovasc.manifest.fetch import data_folder
from neurovasc.pretrained.recipes.calcium.anatomy import cut_site
from neurovasc.pretrained.recipes.calcium.heads import (
    HEADS,
    PLAIN_TEST_HEAD,
    load_head,
    read_labels,
)
from neurovasc.pretrained.recipes.calcium.trials import make_trials, slicings
from neurovasc.report.figures.real_scans import ScoredHead


def scored_heads(model: IcacModel) -> Iterator[ScoredHead]:
    """The training heads as scanned, and the test head in each slicing of the model's card."""
    for name in HEADS:
        if (file := data_folder() / "heads" / f"{name}.zip").is_file():
            scan = reorient(read_scan(file))
            yield _score(name, scan, *read_labels(name, scan), model)
    if (data_folder() / "heads" / f"{PLAIN_TEST_HEAD}.zip").is_file():
        head = load_head(data_folder(), PLAIN_TEST_HEAD)
        site = cut_site(head)
        for slicing in slicings(head, model.facts["recipe"]["tilts"]):
            trial = next(make_trials(slicing, site, 0, np.random.default_rng(0)))
            calcium, unsure = map(trial.scan.with_array, (trial.reference, ~trial.scored))
            name = head.name if slicing.tilt is None else f"{head.name}, resliced"
            yield _score(name, trial.scan, calcium, unsure, model)


def _score(name: str, scan: Image, calcium: Image, unsure: Image, model: IcacModel) -> ScoredHead:
    aligned = align(scan, model)
    mask = measure_calcium(predict(aligned, model), model).mask
    return ScoredHead.compare(name, scan, mask, calcium, unsure, aligned.alignment.transform[:3, 3])
