"""The results and the methods of a survival analysis in sentences, made from the run."""

import numpy as np
import pandas as pd

from neurovasc.provenance import software
from neurovasc.report.paper.references import cite
from neurovasc.report.paper.risk_tables import comparisons, landmarks
from neurovasc.report.paper.risk_words import PER_YEAR, RiskWords
from neurovasc.report.words import account, listing, p_value, with_interval
from neurovasc.stats.groups import NONE
from neurovasc.stats.incidence import incidence_at
from neurovasc.stats.risk import THE_MEASURE


def participants(words: RiskWords) -> str:
    """Who was analysed, and who was left out and why."""
    rows, data = words.risk.rows, words.risk.data
    return account(rows.total, len(data.follow_up), rows.excluded | data.excluded)


def results(words: RiskWords, curves: pd.DataFrame, concordance: pd.DataFrame) -> list[str]:
    """A paragraph on the follow-up, and one for each measure from the last model."""
    risk, follow_up = words.risk, words.risk.data.follow_up
    span = f"a median follow-up of {words.duration(np.median(follow_up.duration))}"
    if words.time_unit:
        span += f" ({follow_up.duration.sum() / PER_YEAR[words.time_unit]:,.0f} person-years)"
    first = (
        f"During {span}, {follow_up.event.sum():,} of {len(follow_up):,} participants had the event"
    )
    if (name := words.labels.inline(risk.spec.event)) not in ("event", "status", "outcome"):
        first += f" ({name})"
    if follow_up.competing is not None:
        first += f", and {follow_up.competing.sum():,} had a competing event first"
    last = risk.adjustments[-1]
    paragraphs = [f"{first}. The hazard ratios that follow are {words.adjusted(last)}."]
    ratios, time = comparisons(words), landmarks(words, curves)[-1:]
    for measure, p in risk.group_tests().items():
        own = ratios[(ratios["measure"] == measure) & (ratios["model"] == last.number)]
        gains = concordance[concordance["model"] == last.number]
        sentences = [
            _hazard_ratios(words, own),
            _incidence(words, measure, curves[curves["measure"] == measure], time, p),
            _gain(gains[gains["measure"] == measure]) if last.covariates else "",
        ]
        paragraphs.append(" ".join(filter(None, sentences)))
    return paragraphs


def _hazard_ratios(words: RiskWords, ratios: pd.DataFrame) -> str:
    parts = []
    for _, row in ratios.groupby("form", sort=False).tail(1).iterrows():
        ratio = with_interval(row["hazard_ratio"], row["low"], row["high"])
        if row["form"] == "tertiles":
            lowest = "none" if words.risk.groups[row["measure"]].names[0] == NONE else "the lowest"
            trend = p_value(row["p_trend"], prefix=True)
            parts.append(f"{ratio} for the highest tertile against {lowest} (trend {trend})")
        else:
            parts.append(f"{ratio} {'for ' * (row['form'] == 'presence')}{words.per(row)}")
    if not parts:
        return ""
    name = words.labels.inline(ratios["measure"].iloc[0])
    return f"For {name}, the hazard ratio (95% CI) was {listing(parts)}."


def _incidence(
    words: RiskWords, measure: str, curves: pd.DataFrame, time: np.ndarray, p: float
) -> str:
    if np.isnan(p):  # a single group
        return ""
    lowest, *_, highest = [
        with_interval(100 * row.incidence, 100 * row.low, 100 * row.high, 1, "%")
        for _, curve in curves.groupby("group", sort=False)
        for row in incidence_at(curve, time).itertuples()
    ]
    return (
        f"At {words.duration(time[0])} the cumulative incidence was {highest} in the "
        f"highest group of {words.labels.inline(measure)} and {lowest} in the lowest "
        f"({words.test_of_curves} over all groups, {p_value(p, prefix=True)})."
    )


def _gain(gains: pd.DataFrame) -> str:
    """The change in C for one form that is chosen beforehand, never for the best."""
    if gains.empty:
        return ""
    row = gains.sort_values("form", key=lambda form: form != "per_sd", kind="stable").iloc[0]
    form = {"presence": "its presence", "log_per_sd": "its logarithm", "tertiles": "its tertiles"}
    return (
        f"Adding {form.get(row['form'], 'it per SD')} took the C-statistic from "
        f"{row['c_without']:.3f} to {row['c_with']:.3f}, a difference of "
        f"{with_interval(row['difference'], row['low'], row['high'], 3)}."
    )


def cautions(words: RiskWords, proportionality: pd.DataFrame) -> list[str]:
    """What the reader of the results should know, under the labels of the page."""
    notes = words.risk.cautions(words.labels.inline)
    own = proportionality[proportionality["variable"] == THE_MEASURE]
    tests = own[own["model"] == own["model"].max()].groupby("measure", sort=False)["p"]
    drifting = [name for name, p in tests if p.min() * len(p) < 0.05]
    if drifting:
        notes.append(
            f"The hazard ratio of {listing(map(words.labels.inline, drifting))} changes over the "
            "follow-up (test of proportional hazards, P < 0.05 after allowing for the number of "
            "forms). The ratio given is an average over time."
        )
    return notes


def methods(words: RiskWords) -> list[str]:
    """A paragraph on who was followed and for how long, and one on the statistics."""
    return [" ".join([participants(words), *_follow_up(words)]), " ".join(_statistics(words))]


def _follow_up(words: RiskWords) -> list[str]:
    spec, label = words.risk.spec, words.labels.inline
    value = f" (value {spec.event_value.replace('|', ' or ')})" if spec.event_value else ""
    sentences = [f"The outcome was {label(spec.event)}{value}."]
    if spec.include:
        sentences.append(f"Participants had to meet {listing(spec.include)}.")
    if spec.censor_date:
        sentences.append(f"Those without an end date were followed until {spec.censor_date}.")
    if spec.max_duration:
        sentences.append(f"Follow-up was cut at {words.duration(spec.max_duration)}.")
    if spec.end_date:
        sentences.append(f"Follow-up ended on {spec.end_date}.")
    return [*sentences, "All models used the same participants, who had no missing value."]


def _statistics(words: RiskWords) -> list[str]:
    risk, label = words.risk, words.labels.inline
    forms, competing = {fit.form for fit in risk.fits}, risk.data.follow_up.competing is not None
    sentences = [
        f"Hazard ratios come from {'cause-specific ' * competing}Cox models with Efron's method "
        "for ties, one for each measure and form.",
        words.models,
    ]
    categories = risk.data.coding.query("entered_as == 'category'").drop_duplicates("covariate")
    levels = [f"{c.reference_level} for {label(c.covariate)}" for c in categories.itertuples()]
    if levels:
        sentences.append(f"Reference levels: {listing(levels)}.")
    if "presence" in forms:
        given = listing(map(label, risk.data.presence_columns))
        if given:
            sentences.append(f"The presence of {given} was taken from the table's own column.")
        if len(risk.data.presence_columns) < len(risk.groups):
            sentences.append(f"Presence {'otherwise ' * bool(given)}meant a value above zero.")
    if forms & {"per_sd", "log_per_sd"}:
        sentences.append("An SD is that among the participants analysed.")
    if any(groups.are_tertiles for groups in risk.groups.values()):
        apart = listing(label(name) for name, own in risk.groups.items() if NONE in own.names)
        text = "Groups are tertiles of the participants analysed"
        text += f"; for {apart}, those with none and tertiles of the rest." if apart else "."
        sentences.append(text)
    if "tertiles" in forms:
        sentences.append("The test for trend is Wald's, of the group's number as one term.")
    sentences.append(
        f"The 95% confidence intervals (CI) of hazard ratios and C-statistics are percentiles of "
        f"{risk.replications:,} bootstrap resamples of the participants (seed {risk.seed}). "
        "Their P values are two-sided, and come from the same resamples."
    )
    if len(risk.groups) > 1:
        sentences.append("Measures were compared on the same resamples.")
    if competing:
        value = risk.spec.competing_value.replace("|", " or ")
        sentences.append(
            f"The competing event ({'value ' * ('=' not in value)}{value}) ended follow-up. "
            f"Cumulative incidence is the Aalen-Johansen estimate {cite('aalen1978')}, compared "
            f"by Gray's test {cite('gray1988')}."
        )
    else:
        sentences.append(
            "Cumulative incidence is one minus the Kaplan-Meier estimate, compared by the "
            "log-rank test; no competing event was allowed for."
        )
    versions = software()["versions"]
    return [
        *sentences,
        f"Harrell's C-statistic {cite('harrell1982')} was computed on the participants that the "
        "models were fitted on; its differences were tested on paired resamples, without "
        "refitting. Proportional hazards were checked by the score test against Kaplan-Meier "
        f"time {cite('grambsch1994')}. The analysis used neurovasc {versions['neurovasc']} and "
        f"lifelines {versions['lifelines']} {cite('lifelines2019')}.",
    ]
