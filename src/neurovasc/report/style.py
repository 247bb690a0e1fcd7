"""One look for every figure, in colours that colour-blind readers can tell apart (Okabe-Ito)."""

from collections.abc import Iterable
from textwrap import fill

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#777777"
PALETTE = [BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, GREY]

# Contours on grey scans.
REFERENCE, PREDICTION = SKY, ORANGE
_CONTOURS = [PREDICTION, REFERENCE, GREEN, PURPLE, YELLOW]


def use_style() -> None:
    """Set the style for the figures that follow."""
    import seaborn as sns  # slow to import, and the reports need only the colours

    sns.set_theme(
        context="paper",
        style="ticks",
        palette=PALETTE,
        font="DejaVu Sans",
        font_scale=1.1,
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "figure.constrained_layout.use": True,
            "figure.dpi": 110,
            "image.cmap": "gray",
            "svg.hashsalt": "neurovasc",  # the same figure gives the same file
        },
    )


def colours_for(labels: Iterable[str]) -> list[str]:
    """One colour a label. The reference (or manual) mask is blue in every figure."""
    is_reference = [label.lower().startswith(("reference", "manual")) for label in labels]
    first = is_reference.index(True) if any(is_reference) else None
    others = [c for c in _CONTOURS if first is None or c != REFERENCE] * len(is_reference)
    return [REFERENCE if i == first else others.pop(0) for i in range(len(is_reference))]


def wrap(text: str, inches: float, points: float = 10.5) -> str:
    """The text in lines no wider than that. A user's names may be of any length."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family="DejaVu Sans", size=points)

    def fits(line: str) -> bool:
        return text_to_path.get_text_width_height_descent(line, font, False)[0] <= 72 * inches

    letters = int(72 * inches / (0.45 * points))  # more than fit of ordinary text
    while letters > 2 and not all(map(fits, fill(text, letters).splitlines())):
        letters -= 2
    return fill(text, letters)
