"""The README repeats the headline figures, which must stay those that are stored."""

from neurovasc.io.model import read_model
from neurovasc.resources import MODELS, ROOT, read_measured

README = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())


def test_accuracy_is_the_model_cards():
    calcium = read_model(MODELS / "icac", "icac").card["accuracy"]["overall"]
    expected = [f"{calcium['f1']:.2f}", f"{calcium['icc']:.3f}", f"{calcium['false_mm3']:.1f} mm³"]
    trees = read_model(MODELS / "vessels", "vessels").card["accuracy"]["real_trees"]
    restless = [row for row in trees if row["motion_mm"] > 1]
    expected += [f"{row['dice']:.3f}, {row['dice_no_ring']:.3f}" for row in restless]
    expected += [f"{read_measured('alignment')['results']['all']['right']} of 100"]
    assert [cell for cell in expected if f"| {cell} |" not in README] == []


def test_speed_is_the_benchmarks():
    for job in ("vessels", "icac", "cox"):
        row = read_measured(f"speed_{job}")["results"]["ratios"][0]
        assert f" {row['baseline_s'] / row['neurovasc_s']:.0f}x" in README
