"""What a Cox model needs of each participant, besides the measure under study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class FollowUp:
    """Durations, events (True or False) and numeric covariates, with nothing missing.

    The index of ``covariates`` says which rows of the user's table these are.
    """

    duration: np.ndarray
    event: np.ndarray
    covariates: pd.DataFrame

    def __len__(self) -> int:
        return len(self.duration)
