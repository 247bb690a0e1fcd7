"""The README repeats the headline figures, which must stay those that are stored."""

from neurovasc.io.model import read_model
from neurovasc.resources import MODELS, ROOT, read_measured

README = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())


def test_accuracy_is_the_model_cards():
    calcium = read_model(MODELS / "icac", "icac").card["accuracy"]["overall"]
    shares = ("definite_present_share", "none_present_share", "strict_present_share")
    expected = [f"{calcium['real_f1']:.2f}", f"{calcium['none_false_mm3']:.1f} mm³"]
    expected += [f"{calcium[name]:.0%}" for name in shares]
    for row in read_model(MODELS / "vessels", "vessels").card["accuracy"]["real_trees"]:
        expected += [f"{row['dice']:.2f}, {row['dice_no_ring']:.2f}"]
        expected += [f"{row['artery_dice']:.2f}, {row['vein_dice']:.2f}"]
    assert f"on {calcium['heads']} real heads, each scored" in README
    assert [cell for cell in expected if f"| {cell} |" not in README] == []


def test_speed_is_the_benchmarks():
    for job in ("vessels", "icac", "cox"):
        row = read_measured(f"speed_{job}")["results"]["ratios"][0]
        assert f" {row['baseline_s'] / row['neurovasc_s']:.0f}x" in README
