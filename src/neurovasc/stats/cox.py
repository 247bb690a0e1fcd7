"""One Cox model, fitted by lifelines, and the test of its proportional hazards."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neurovasc.errors import InputError
from neurovasc.stats.cox_bootstrap import CoxResampler
from neurovasc.tables.survival import FollowUp

# lifelines' default stops up to 1e-5 short of the maximum.
TIGHT = {"precision": 1e-15, "r_precision": 0}


@dataclass(frozen=True)
class CoxModel:
    """A lifelines fit with Efron's ties. The measure's terms come last."""

    fitter: Any
    frame: pd.DataFrame
    terms: list[str]

    def summary(self) -> pd.DataFrame:
        """Each term's coefficient, and its hazard ratio with Wald's interval and P."""
        names = {"coef": "coefficient", "exp(coef)": "hazard_ratio"}
        names |= {"exp(coef) lower 95%": "wald_low", "exp(coef) upper 95%": "wald_high", "p": "p"}
        table = self.fitter.summary[list(names)].rename(columns=names)
        return table.set_axis(pd.Index(self.terms, name="term"))

    def linear_predictor(self) -> np.ndarray:
        """Each participant's log hazard, but for a constant."""
        return linear_predictor(self._columns(), self.fitter.params_.to_numpy())

    def proportional_hazards(self, *groupings: Sequence[str]) -> pd.Series:
        """P of the score test that a term's coefficient drifts with Kaplan-Meier time.

        This is the test of Grambsch and Therneau (1994) without their approximation, as in R's
        ``cox.zph`` since survival 3.0. lifelines has the approximation, which can be far off.
        A grouping gives each term a name, and terms of one name are tested together.
        """
        score, variance = self._drift()
        tests = {}
        for names in groupings or [self.terms]:
            for name in dict.fromkeys(names):
                own = np.flatnonzero([each == name for each in names])
                inverse = np.linalg.pinv(variance[np.ix_(own, own)], hermitian=True)
                tests[name] = stats.chi2.sf(score[own] @ inverse @ score[own], len(own))
        return pd.Series(tests)

    def _columns(self) -> np.ndarray:
        return self.frame[self.fitter.params_.index].to_numpy()

    def _drift(self) -> tuple[np.ndarray, np.ndarray]:
        """The score of the terms times time, and its variance given the fitted coefficients."""
        x, event = stats.zscore(self._columns()), self.frame["event"].to_numpy(bool)
        predictor = self.linear_predictor()
        risk = np.exp(predictor - predictor.mean())
        _, at = np.unique(self.frame["duration"], return_inverse=True)
        events, at_risk = np.bincount(at, event), np.bincount(at)[::-1].cumsum()[::-1]
        time = 1 - np.append(1, np.cumprod(1 - events / at_risk)[:-1])

        # Efron: the k-th of d tied events sees a risk set without k/d of each of them.
        when = np.sort(at[event])
        gone = (np.arange(len(when)) - np.searchsorted(when, when)) / events[when]
        weighted = pd.DataFrame(risk[:, None] * np.column_stack([np.ones(len(x)), x]))
        remaining = weighted.groupby(at).sum().to_numpy()[::-1].cumsum(axis=0)[::-1]
        tied = weighted.mul(event, axis=0).groupby(at).sum().to_numpy()
        sums = remaining[when] - gone[:, None] * tied[when]
        total, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        time = time - time[when].mean()

        def information(power: int) -> np.ndarray:
            weight = time[when] ** power
            hazard = np.bincount(when, weight / total, len(time)).cumsum()
            absent = np.bincount(when, weight * gone / total, len(time))
            expected = risk * (hazard[at] - event * absent[at])
            return (x.T * expected) @ x - (means.T * weight) @ means

        plain, cross, timed = map(information, range(3))
        score = time[at[event]] @ x[event] - time[when] @ means
        return score, timed - cross @ np.linalg.solve(plain, cross)


def linear_predictor(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The weighted sum of each row. Unlike a matrix product, it gives equal rows equal sums."""
    return (columns * coefficients).sum(axis=1)


def fit_cox(follow_up: FollowUp, measure: pd.Series | pd.DataFrame) -> CoxModel:
    """The model of a measure, taken as it is, or of its groups, adjusted for the covariates."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceWarning

    terms = [*follow_up.covariates.columns, *map(str, pd.DataFrame(measure).columns)]
    columns = np.column_stack([follow_up.covariates.to_numpy(float), measure])
    start = _maximum(follow_up, columns, terms)
    # Neutral names: a user's column may be called anything, "event" included.
    frame = pd.DataFrame(columns).add_prefix("x")
    frame = frame.assign(duration=follow_up.duration, event=follow_up.event)
    # Its warnings are guesses at what has just been tested exactly. Started from zero, it can
    # overshoot on a skewed measure and fail; it takes the start in SDs.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitter = CoxPHFitter().fit(
            frame,
            "duration",
            "event",
            initial_point=start * columns.std(axis=0, ddof=1),
            fit_options=TIGHT,
        )
    return CoxModel(fitter, frame, terms)


def fit_covariates(follow_up: FollowUp) -> np.ndarray:
    """The coefficients of the covariates alone. Stops, naming the column, if there are none."""
    columns = follow_up.covariates
    if not columns.shape[1]:
        return np.empty(0)
    return _maximum(follow_up, columns.to_numpy(float), list(columns), measure=False)


def _maximum(
    follow_up: FollowUp, columns: np.ndarray, terms: list[str], measure: bool = True
) -> np.ndarray:
    """The maximum of the likelihood. Stops, naming the column, if there is none."""
    events = int(follow_up.event.sum())
    if events < len(terms):
        raise InputError(
            f"The Cox model with {terms[-1]!r} cannot converge with {events} events for "
            f"{len(terms)} terms. Name fewer covariates."
        )
    others = replace(follow_up, covariates=pd.DataFrame(columns[:, :-1]))
    fit = CoxResampler(others, columns[:, -1:]).coefficients[0]
    for bad, cause in (
        (np.isinf(fit), "separates those with an event from those without"),
        (np.isnan(fit), "is constant, or follows from the other columns (collinear)"),
    ):
        if bad.any():
            names = " and ".join(repr(term) for term in itertools.compress(terms, bad))
            advice = "Leave it out, or merge its rare categories."
            if measure and bad[-1]:
                advice = "Check the column; to fit one form alone, set forms to per_sd or presence."
            raise InputError(f"The Cox model does not converge: {names} {cause}. {advice}")
    return fit
