"""A simulated reader for the blinded visual comparison. It shows the tool, and proves nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurovasc.metrics.overlap import dice

_ANSWERS = ["blue substantially", "blue slightly", "equal", "red slightly", "red substantially"]


def grade_contours(
    contours: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]], seed: int = 0
) -> pd.DataFrame:
    """Answers for each (red, blue, truth) triple of masks, from a noisy look at the truth.

    The reader prefers the contour with fewer wrong pixels, as a share of all pixels marked.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for red, blue, truth in contours:
        lead = ((blue != truth).sum() - (red != truth).sum()) / (red | blue | truth).sum()
        answer = np.digitize(lead + rng.normal(0, 0.1), [-0.6, -0.1, 0.1, 0.6])
        accurate = any(np.array_equal(m, truth) or dice(truth, m) > 0.7 for m in (red, blue))
        rows.append(
            {
                "more_accurate": _ANSWERS[answer],
                "assessable": "yes" if rng.random() > 0.02 else "no",
                "one_accurate": "yes" if accurate else "no",
            }
        )
    return pd.DataFrame(rows)
