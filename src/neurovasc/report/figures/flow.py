"""Flow charts of how many cases each step keeps."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from neurovasc.report.style import BLUE, GREY, wrap

#: A label, a count and, optionally, those who left since the step before, by reason.
Step = tuple[str, int] | tuple[str, int, Mapping[str, int]]

_LINE, _GAP = 0.19, 0.22  # inches


def flow_chart(steps: Sequence[Step]) -> Figure:
    """Draw the steps from top to bottom, with the exclusions beside the arrows.

    For example ``[("Scans", 242), ("Scored", 226, {"failed": 16})]``. Whatever part of a drop has
    no reason is shown as such, so that the chart always adds up.
    """
    boxes: list[tuple[bool, str]] = []
    for index, (label, count, *reasons) in enumerate(steps):
        left = {reason: n for group in reasons for reason, n in group.items() if n}
        unexplained = steps[index - 1][1] - count - sum(left.values()) if index else 0
        if unexplained > 0:
            left["other" if left else "left out"] = unexplained
        if index:
            boxes.append((False, "\n".join(wrap(f"{n:,} {why}", 3.3) for why, n in left.items())))
        boxes.append((True, f"{wrap(label, 2.6)}\nn = {count:,}"))

    heights = [_LINE * len(text.splitlines()) + _GAP for _, text in boxes]
    width = 6.8 if any(text for kept, text in boxes if not kept) else 3.2
    # The axes fill the figure, so that their units are inches, like those of the text.
    figure = plt.figure(figsize=(width, sum(heights) + 0.2))
    figure.set_layout_engine("none")
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(sum(heights) + 0.1, -0.1))
    ax.set_axis_off()
    top = 0.0
    for (kept, text), height in zip(boxes, heights, strict=True):
        middle = top + height / 2
        arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}
        if not kept:
            ax.annotate("", (1.6, top + height), (1.6, top), arrowprops=arrow)
        if text:
            if not kept:
                ax.annotate("", (3.1, middle), (1.6, middle), arrowprops=arrow)
            frame = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": BLUE if kept else GREY}
            x, side = (1.6, "center") if kept else (3.2, "left")
            ax.text(x, middle, text, ha=side, va="center", bbox=frame, parse_math=False)
        top += height
    return figure
