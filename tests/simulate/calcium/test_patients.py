import numpy as np
from scipy.spatial import cKDTree

from neurovasc.image import transform_points
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.metrics.overlap import dice
from neurovasc.simulate.calcium.patients import simulate_icac, write_icac_cohort
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.scanner import Protocol
from neurovasc.tables.cohort import read_cohort

FIELD = (56, 64, 72)


def test_a_threshold_scores_badly_even_where_it_knows_the_artery():
    case = simulate_icac(1, volume=150, field=FIELD)
    assert case.scan.array[case.reference.array].min() > 130
    assert not (case.reference.array & case.decoys.array).any()
    line = cKDTree(np.vstack([c.points for c in make_head(1).carotids.values()]))

    def distances(mask):
        points = transform_points(case.pose, case.scan.grid.to_points(np.argwhere(mask)))
        return line.query(points, distance_upper_bound=5)[0]

    assert distances(case.reference.array).max() < 4.5
    bright = case.scan.array > 130
    corridor = bright.copy()
    corridor[bright] = distances(bright) < 4
    assert dice(case.reference.array, bright) < 0.05
    assert 0 < dice(case.reference.array, corridor) < 0.5


def test_a_seed_gives_the_same_calcium_under_another_protocol():
    thin = simulate_icac(2, volume=300, field=FIELD)
    thick = simulate_icac(2, volume=300, field=FIELD, protocol=Protocol(0.8, 3.0))
    ours, theirs = (c.scan.grid.to_points(np.argwhere(c.reference.array)) for c in (thin, thick))
    assert np.median(cKDTree(ours).query(theirs)[0]) < 0.8
    assert np.array_equal(thin.scan.array, simulate_icac(2, volume=300, field=FIELD).scan.array)


def test_a_cohort_reads_back(tmp_path):
    table = read_cohort(write_icac_cohort(tmp_path, 2, field=FIELD), require=("scan", "reference"))
    assert {"observer2", "observer1_repeat", "age", "years", "stroke"} <= set(table)
    scans = [read_scan(path) for path in table["scan"]]
    assert not np.array_equal(scans[0].array, scans[1].array)
    for scan, path in zip(scans, table["reference"], strict=True):
        assert (scan.array[read_mask(path, scan.grid).array] > 130).all()
