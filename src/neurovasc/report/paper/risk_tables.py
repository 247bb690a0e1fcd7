"""The tables of a survival analysis, laid out for print. Every cell is text."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from neurovasc.report.paper.risk_words import RiskWords
from neurovasc.report.words import FORMS, number, p_value, sentence_case, with_interval
from neurovasc.stats.incidence import incidence_at
from neurovasc.stats.risk import ALL_TERMS, THE_MEASURE


def comparisons(words: RiskWords) -> pd.DataFrame:
    """The hazard ratios, measure by measure, each row with its ``label`` in words."""
    ratios = words.risk.hazard_ratios()
    labels = []
    for _, row in ratios.iterrows():
        if row["form"] == "tertiles":
            place = words.risk.groups[row["measure"]].names.index(row["level"])
            labels.append(words.groups(row["measure"], ranges=True)[place])
        else:
            labels.append("Present" if row["form"] == "presence" else sentence_case(words.per(row)))
    order = {name: place for place, name in enumerate(words.risk.groups)}
    return ratios.assign(label=labels).sort_values(
        "measure", key=lambda names: names.map(order), kind="stable"
    )


def hazard_table(words: RiskWords) -> pd.DataFrame:
    """Table 2: a row for each comparison, and the models side by side."""
    risk = words.risk
    event, count = risk.data.follow_up.event, len(risk.adjustments)
    reference = ["1.00 (reference)", ""] * count

    def rows_of(measure: str, part: pd.DataFrame) -> list[list[str]]:
        rows, present = [], risk.data.presence[measure].to_numpy(bool)
        for form, of_form in part.groupby("form", sort=False):
            if form == "presence":
                rows.append(["Absent", _out_of(event[~present].sum(), sum(~present)), *reference])
                of_form = of_form.assign(events=event[present].sum(), n=present.sum())
            for label, models in of_form.groupby("label", sort=False):
                cells = [
                    cell
                    for fit in models.itertuples()
                    for cell in (
                        with_interval(fit.hazard_ratio, fit.low, fit.high),
                        words.bootstrap_p(fit.p),
                    )
                ]
                people = _out_of(*models[["events", "n"]].iloc[0])
                rows.append([label, people, *(reference if models["p"].isna().all() else cells)])
            if form == "tertiles":
                trends = of_form.groupby("model")["p_trend"].first()
                rows.append(
                    [
                        "Trend over the groups",
                        "",
                        *(cell for p in trends for cell in ("", p_value(p))),
                    ]
                )
        return rows

    header = ["Comparison", "Events / participants"]
    for adjustment in risk.adjustments:
        model = f"Model {adjustment.number}: hazard" if count > 1 else "Hazard"
        header += [f"{model} ratio (95% CI)", "P"]
    return _by_measure(words, comparisons(words), rows_of, header)


def incidence_table(words: RiskWords, curves: pd.DataFrame) -> pd.DataFrame:
    """The cumulative incidence in percent, with a row for each group, at up to three times."""
    times = landmarks(words, curves)

    def rows_of(measure: str, part: pd.DataFrame) -> list[list[str]]:
        rows = []
        names = words.groups(measure, ranges=True)
        for name, (_, curve) in zip(names, part.groupby("group", sort=False), strict=True):
            percents = 100 * incidence_at(curve, times)[["incidence", "low", "high"]].to_numpy()
            rows.append([name, *(with_interval(at, low, high, 1) for at, low, high in percents)])
        return rows

    header = ["Group", *(f"At {words.duration(time)}, % (95% CI)" for time in times)]
    return _by_measure(words, curves, rows_of, header)


def landmarks(words: RiskWords, curves: pd.DataFrame) -> np.ndarray:
    """Up to three round times. At the last, a tenth of every group is still at risk.

    If follow-up was cut at a duration that every group reaches, the last is that.
    """
    keys = ["measure", "group"]
    end = curves.groupby(keys)["time"].max().min()
    if end != words.risk.spec.max_duration:
        steady = curves["at_risk"] >= curves.groupby(keys)["at_risk"].transform("max") / 10
        end = curves[steady].groupby(keys)["time"].max().min()
    times = words.times[(words.times > 0) & (words.times <= end)]
    return times[:: -((len(times) + 2) // 3)][::-1] if len(times) else np.array([end])


def concordance_table(words: RiskWords, concordance: pd.DataFrame) -> pd.DataFrame:
    """The C-statistic of each model's covariates, and with the measure added in each form."""

    def rows_of(_: str, part: pd.DataFrame) -> list[list[str]]:
        rows = []
        for model, fits in part.groupby("model"):
            base, low, high = fits[["c_without", "c_without_low", "c_without_high"]].iloc[0]
            name = f"Model {model}" if len(words.risk.adjustments) > 1 else "Model"
            rows.append([f"{name} without it", with_interval(base, low, high, 3), "", ""])
            for fit in fits.itertuples():
                full = with_interval(fit.c_with, fit.c_with_low, fit.c_with_high, 3)
                gain = with_interval(fit.difference, fit.low, fit.high, 3)
                rows.append([f"· with it, {FORMS[fit.form]}", full, gain, words.bootstrap_p(fit.p)])
        return rows

    header = ["Model", "C-statistic (95% CI)", "Difference (95% CI)", "P"]
    return _by_measure(words, concordance, rows_of, header)


def difference_table(words: RiskWords, differences: pd.DataFrame) -> pd.DataFrame:
    """The ratio of the hazard ratios of each pair of measures."""
    rows = []
    for (first, second), part in differences.groupby(["first", "second"], sort=False):
        rows.append([f"{words.labels(first)} over {words.labels.inline(second)}", "", ""])
        for row in part.itertuples():
            model = f", model {row.model}" if len(words.risk.adjustments) > 1 else ""
            ratio = with_interval(row.ratio, row.low, row.high)
            rows.append([sentence_case(FORMS[row.form]) + model, ratio, words.bootstrap_p(row.p)])
    return pd.DataFrame(rows, columns=["Comparison", "Ratio of hazard ratios (95% CI)", "P"])


def proportionality_table(words: RiskWords, tests: pd.DataFrame) -> pd.DataFrame:
    """P against proportional hazards: a column for each form, in the last model."""
    last = tests[tests["model"] == tests["model"].max()]
    forms = list(dict.fromkeys(last["form"]))
    names = {THE_MEASURE: "The measure", ALL_TERMS: "All terms together"}

    def rows_of(_: str, part: pd.DataFrame) -> list[list[str]]:
        values = part.set_index(["variable", "form"])["p"]
        return [
            [names.get(variable) or words.labels(variable)]
            + [p_value(values.get((variable, form), np.nan)) for form in forms]
            for variable in dict.fromkeys([THE_MEASURE, *part["variable"]])
        ]

    return _by_measure(words, last, rows_of, ["Variable", *(f"P, {FORMS[form]}" for form in forms)])


def coding_table(words: RiskWords) -> pd.DataFrame:
    """How each covariate enters the models."""
    coding = words.risk.data.coding.drop_duplicates("covariate")
    columns = coding["covariate"].map(words.labels), coding["entered_as"], coding["reference_level"]
    return pd.concat(columns, axis=1, keys=["Covariate", "Entered as", "Reference level"])


def _by_measure(
    words: RiskWords,
    frame: pd.DataFrame,
    rows_of: Callable[[str, pd.DataFrame], list[list[str]]],
    header: list[str],
) -> pd.DataFrame:
    """The rows of each measure, under a row with its name."""
    rows = []
    for measure in words.risk.groups:
        if len(part := frame[frame["measure"] == measure]):
            rows += [[words.labels(measure)] + [""] * (len(header) - 1), *rows_of(measure, part)]
    return pd.DataFrame(rows, columns=header)


def _out_of(events: int, people: int) -> str:
    return f"{number(events, 0)} / {number(people, 0)}"
