"""Worked examples of the statistics, recomputed with the functions that the analyses use."""

import pandas as pd
import yaml
from lifelines.datasets import load_rossi

from neurovasc.resources import MANIFEST
from neurovasc.stats.agreement import bland_altman, icc
from neurovasc.stats.cox import fit_cox
from neurovasc.stats.cox_bootstrap import CoxResampler
from neurovasc.tables.survival import SurvivalSpec, read_survival


def textbook_answers() -> pd.DataFrame:
    """A row for each known answer of ``data_manifest/textbook.yml``, with ours beside it."""
    examples = yaml.safe_load((MANIFEST / "textbook.yml").read_text(encoding="utf-8"))
    ratings = pd.DataFrame(examples["shrout_fleiss"]["columns"])
    flow = bland_altman(*examples["bland_altman"]["columns"].values())
    *covariates, measure = terms = list(examples["rossi"]["answers"])
    spec = SurvivalSpec(duration="week", event="arrest", measures=[measure], covariates=covariates)
    data = read_survival(load_rossi(), spec)
    reported = fit_cox(data.follow_up, data.measures[measure]).summary()["coefficient"]
    compiled = CoxResampler(data.follow_up, data.measures.to_numpy()).coefficients[0]
    ours = [
        ("shrout_fleiss", "ICC(2,1)", {"icc": icc(ratings, replications=0).value}),
        ("bland_altman", "Bland-Altman", {"bias": flow.bias, "sd": flow.sd}),
        ("rossi", "Cox, reported model", reported),
        ("rossi", "Cox, the bootstrap's solver", dict(zip(terms, compiled, strict=True))),
    ]
    table = pd.DataFrame(
        [
            (examples[name]["source"], method, quantity, known, values[quantity])
            for name, method, values in ours
            for quantity, known in examples[name]["answers"].items()
        ],
        columns=["example", "method", "quantity", "known", "recomputed"],
    )
    return table.assign(equal=table["recomputed"].round(4) == table["known"])
