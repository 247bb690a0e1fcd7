"""One look for every figure, in colours that colour-blind readers can tell apart (Okabe-Ito)."""

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#777777"
PALETTE = [BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, GREY]

# Contours on grey scans.
REFERENCE, PREDICTION = SKY, ORANGE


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
