"""Training samples from partly annotated scans."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import Image, reorient
from neurovasc.io.dicom_masks import from_dicom
from neurovasc.io.exposures import Exposures
from neurovasc.io.formats.decode_once import decode_once
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.output import digest
from neurovasc.io.scan import read_time_series
from neurovasc.parallel import parallel_map, require_all
from neurovasc.provenance import source_digest
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike, source_of
from neurovasc.vessels.features.columns import FEATURES
from neurovasc.vessels.model import Atlases
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import Candidates, find_candidates
from neurovasc.vessels.steps.prepare import PreparedScan, prepare_scan

MEMORY_GB = 3.0
#: A reference with a smaller share of candidates does not lie on the scan's vessels.
MIN_SURVIVING = 0.2
#: The most candidates that a cohort keeps for validation. They take up to 2.3 GB.
COHORT_CANDIDATES = 10_000_000


@dataclass(frozen=True, eq=False)
class ScanSamples:
    """The voxels of one scan that training needs, with their features and labels."""

    id: str
    #: Who the scan is of. Scans of one patient are left out together.
    patient: str
    spacing: np.ndarray
    #: The voxels that the forest learns from.
    features: np.ndarray
    labels: np.ndarray
    #: The candidates in the annotated region, on which the operating point is chosen.
    candidate_features: np.ndarray
    candidate_labels: np.ndarray
    #: How many voxels each of those stands for: 1, unless there were too many to keep.
    candidate_weight: float
    #: The annotated vessel voxels, and the share of them that are candidates.
    reference_voxels: int
    surviving: float
    #: SHA-256 of the files of the scan, the reference and the region, if it came from files.
    digests: tuple[str, ...] = ()
    #: The scan's ``PreparedScan.digest``.
    scan_digest: str = ""

    def thinned(self, most_candidates: int, seed: int) -> "ScanSamples":
        """These samples with no more candidates than that, each standing for more voxels."""
        count = len(self.candidate_labels)
        if count <= most_candidates:
            return self
        kept = np.sort(np.random.default_rng(seed).choice(count, most_candidates, replace=False))
        return replace(
            self,
            candidate_features=self.candidate_features[kept],
            candidate_labels=self.candidate_labels[kept],
            candidate_weight=self.candidate_weight * count / most_candidates,
        )


def sample_scan(
    name: str,
    scan: PreparedScan,
    reference: Image,
    region: Image | None,
    settings: VesselSettings,
    seed: int = 0,
    most_candidates: int = 500_000,
    found: Candidates | None = None,
) -> ScanSamples:
    """Draw the samples of one scan. Outside ``region``, an unlabelled voxel is not background.

    ``found`` saves finding the candidates again.
    """
    images, rng = scan.images, np.random.default_rng(seed)
    known = (
        images.valid.array if region is None else images.valid.array & (reorient(region).array > 0)
    )
    vessel = reorient(reference).array & known
    found = found or find_candidates(scan, settings)
    candidate = known & found.mask()
    vessels, candidates = np.flatnonzero(vessel), np.flatnonzero(candidate)
    if len(vessels) == 0 or len(candidates) == 0:
        raise InputError(
            "The region holds no annotated vessel, or no candidate. Check that the reference and "
            "the region belong to this scan."
        )

    def draw(voxels: np.ndarray, count: int) -> np.ndarray:
        return np.sort(rng.choice(voxels, min(count, len(voxels)), replace=False))

    count = max(1, round(settings.sample_share * len(vessels)))
    if settings.sampling == "balanced":
        # By position among the background voxels, of which a whole scan has too many to list.
        others = known & ~vessel
        ends = np.cumsum([np.count_nonzero(plane) for plane in others])
        ranks = np.sort(rng.choice(ends[-1], min(count, ends[-1]), replace=False))
        parts = zip(
            others,
            np.split(ranks, np.searchsorted(ranks, ends[:-1])),
            np.r_[0, ends[:-1]],
            strict=True,
        )
        background = [
            z * p.size + np.flatnonzero(p)[r - start] for z, (p, r, start) in enumerate(parts)
        ]
        training = np.sort(np.concatenate([draw(vessels, count), *background]))
    else:
        training = draw(candidates, 2 * count)
    checking = draw(candidates, most_candidates)

    chosen, voxels = np.zeros(vessel.shape, bool), np.union1d(training, checking)
    chosen.ravel()[voxels] = True
    features, labels = found.features(chosen), vessel.ravel()[voxels]
    learn, check = np.searchsorted(voxels, training), np.searchsorted(voxels, checking)
    _check_annotation(features[check], labels[check], region is not None)
    return ScanSamples(
        name,
        name,
        images.wtv.grid.spacing,
        features[learn],
        labels[learn],
        features[check],
        labels[check],
        len(candidates) / len(checking),
        len(vessels),
        float(candidate.ravel()[vessels].mean()),
    )


def _check_annotation(features: np.ndarray, labels: np.ndarray, has_region: bool) -> None:
    """Stop where, without a region, vessels that nobody annotated would be learnt as background."""
    if has_region or not labels.any():
        return
    wtv, t0, distance = (features[:, FEATURES.index(name)] for name in ("wtv", "t0", "distance"))
    plain = (distance < 0) & (np.abs(t0 - 40) < 60) & (wtv >= np.median(wtv[labels]))
    if plain.any() and labels[plain].mean() < 0.6:
        raise InputError(
            f"The reference covers only {labels[plain].mean():.0%} of the plainest vessel voxels, "
            "so the scan seems annotated in part. Add a region column: a mask of the part."
        )


def sample_cohort(
    cohort: TableLike,
    settings: VesselSettings,
    atlases: Atlases,
    work: Path,
    seed: int = 0,
    exposures: Exposures = None,
    scheduler: str | None = None,
) -> list[ScanSamples]:
    """The samples of each row that has a ``reference``. Finished scans are kept in ``work``."""
    table = read_cohort(cohort, require=("scan", "reference"))
    rows = table[table["reference"].notna()].to_dict("records")
    work.mkdir(parents=True, exist_ok=True)
    job = partial(_sample_row, settings, atlases, seed, exposures, work, len(rows))
    results = parallel_map(job, rows, MEMORY_GB, "Scans", scheduler)
    failures = [
        f"{row['id']}: {result}"
        for row, result in zip(rows, results, strict=True)
        if isinstance(result, InputError | OSError | MemoryError)
    ]
    if failures:
        raise InputError(
            f"{source_of(table).name}: {len(failures)} of {len(rows)} scans cannot be trained on. "
            "Mend or remove their rows.\n" + "\n".join(failures[:20])
        )
    return require_all(results)


def _sample_row(
    settings: VesselSettings,
    atlases: Atlases,
    seed: int,
    exposures: Exposures,
    work: Path,
    cohort_size: int,
    row: dict,
) -> ScanSamples:
    if not row["scan"]:
        raise InputError("The row names no scan.")
    series = read_time_series(
        row["scan"], exposures=row.get("exposures") or exposures, series=row.get("series") or None
    )
    reference = read_mask(row["reference"], series.grid)
    region = read_labels(row["region"], series.grid) if row.get("region") else None
    cavity = read_mask(from_dicom(row["cavity"], series.grid)) if row.get("cavity") else None
    digests = tuple(digest(row[c]) for c in ("scan", "reference", "region", "cavity") if row.get(c))
    made_with = settings.model_dump(), seed, source_digest()
    recipe = digests, row.get("series"), series.exposures, made_with
    key = hashlib.sha256(json.dumps(recipe).encode())
    for head, mask in atlases:
        key.update(head.array.tobytes() + mask.array.tobytes())
    names = {"id": row["id"], "patient": row.get("participant") or row["id"], "digests": digests}
    kept = work / f"{key.hexdigest()[:32]}.npz"
    if not kept.exists():
        scan = prepare_scan(decode_once(series), atlases, cavity)
        values = vars(sample_scan(row["id"], scan, reference, region, settings, seed))
        if values["surviving"] < MIN_SURVIVING:
            raise InputError(
                f"Contrast passes through only {values['surviving']:.0%} of the reference. Check "
                "that it belongs to this scan, and lies on its first time point."
            )
        values["scan_digest"] = scan.digest
        unfinished = kept.with_name(f"{row['id']}.unfinished.npz")
        np.savez(unfinished, **{name: value for name, value in values.items() if name not in names})
        unfinished.replace(kept)
    with np.load(kept) as archive:
        samples = ScanSamples(**{name: array[()] for name, array in archive.items()} | names)
    return samples.thinned(COHORT_CANDIDATES // cohort_size, seed)
