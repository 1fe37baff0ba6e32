"""The table of labelled cases that comes with the package, and the thresholds that it gives."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.planted.truth import POSITIVE_LOSS
from benchmarks.real_images import RESULTS
from freq_shortcuts.auditing.verdicts.cases import (
    ABOUT,
    FURTHER_MEASURES,
    MEASURES,
    SHIPPED,
    SHIPPED_TRIALS,
    run_studies,
    verdict_cases,
    verdict_studies,
)
from freq_shortcuts.auditing.verdicts.files_and_edits import edit_measures
from freq_shortcuts.auditing.verdicts.scoring import ScoredCases
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings
from freq_shortcuts.paper.rule import RATES

_LONG = TuningSettings(trials=600)
_STUDIES = 5


def read(name: str) -> pd.DataFrame:
    table = pd.read_csv(RESULTS / f"{name}.csv")
    return table.assign(
        **{c: table[c].astype(object).fillna("") for c in {"trace", "files"} & {*table}}
    )


def real_cases(rows: pd.DataFrame) -> pd.DataFrame:
    """A model is one case. A confound that costs no class 0.3 is neither kind, and is left out."""
    loses = rows.groupby("case")["true_lost"].transform("max") >= POSITIVE_LOSS
    rows = rows.assign(family="real", shortcut=rows["kind"] == "confounded")
    return rows[loses | ~rows["shortcut"]]


def drawn_roles(rows: pd.DataFrame) -> pd.Series:
    """Two classes share their verdict, so the class beside a decoy is counted as one too."""
    each = rows.groupby("case")["role"]
    is_beside_a_decoy = (each.transform("size") == 2) & each.transform(lambda r: "decoy" in set(r))
    return rows["role"].mask(is_beside_a_decoy, "decoy")


def drawn_cases(rows: pd.DataFrame) -> pd.DataFrame:
    """A class that loses 0.3 is one case, and a model's unplanted classes together are another.

    A decoy is neither. Its trace is in the images, and the edits may find that it moves answers.
    """
    rows = rows[drawn_roles(rows).isin(["positive", "unplanted"])]
    rows = rows.assign(family="drawn", set=rows["case"], shortcut=rows["role"] == "positive")
    return rows.assign(case=rows["case"] + "-" + rows["class"].where(rows["shortcut"], "clean"))


def _as_the_rule_reads(rows: pd.DataFrame) -> pd.DataFrame:
    models = (edit_measures(model) for _, model in rows.groupby("case", sort=False))
    return pd.concat(models).assign(model_name=rows["case"])


def labelled() -> pd.DataFrame:
    """A row for each class's measures, and one for each of its DFMs."""
    real = real_cases(_as_the_rule_reads(read("sources")))
    drawn = drawn_cases(_as_the_rule_reads(read("sources_drawn").query("part == 'tuning'")))
    rows = pd.concat([real, drawn], ignore_index=True)
    dfms = read("sources_dfms").rename(columns={"case": "model_name"})
    dfms = rows[[*ABOUT, "model_name", "label"]].merge(dfms)[[*ABOUT, *RATES]]
    return pd.concat([rows[[*ABOUT, *MEASURES, *FURTHER_MEASURES]], dfms], ignore_index=True)


def tuned_on(table: pd.DataFrame) -> Thresholds:
    """The median of several studies, which never try the shipped thresholds.

    One study leaves a threshold anywhere in its range if the cases say little about it.
    """
    cases = ScoredCases.of(verdict_cases(table))
    everything = np.ones(len(cases.cases), dtype=bool)
    thresholds = Thresholds()
    for study in verdict_studies(_LONG):
        repeats = [replace(study, seed=seed) for seed in range(_STUDIES)]
        found = [each.run(cases, everything, thresholds, tries_start=False)[0] for each in repeats]
        thresholds = Thresholds(**pd.DataFrame(map(dict, found)).median())
    return thresholds


def ship() -> None:
    labelled().to_csv(SHIPPED, index=False, float_format="%.3g")
    print("The defaults of `Thresholds`, and those in conf/base:", tuned_on(pd.read_csv(SHIPPED)))


def trials() -> None:
    """The trials of the default studies, which start from the defaults of `Thresholds`."""
    run_studies(pd.read_csv(SHIPPED), TuningSettings()).to_csv(SHIPPED_TRIALS, index=False)
