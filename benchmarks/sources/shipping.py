"""The table of labelled cases that comes with the package, and the thresholds that it gives."""

import pandas as pd

from benchmarks.planted.truth import POSITIVE_LOSS
from benchmarks.real_images import RESULTS
from freq_shortcuts.auditing.verdicts.cases import ABOUT, MEASURES, SHIPPED, tuned_thresholds
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings

NEGATIVE_ROLES = ("unplanted", "decoy")
_LONG, _BEST = TuningSettings(trials=4000), 15
_NOWHERE = Thresholds(far=99, near=99, doubtful=0)  # no set has had a say in it, and it never wins


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def real_cases(rows: pd.DataFrame) -> pd.DataFrame:
    """A model is one case. A confound that costs no class 0.3 is neither kind, and is left out."""
    loses = rows.groupby("case")["true_lost"].transform("max") >= POSITIVE_LOSS
    rows = rows.assign(family="real", shortcut=rows["kind"] == "confounded")
    return rows[loses | ~rows["shortcut"]]


def drawn_cases(rows: pd.DataFrame) -> pd.DataFrame:
    """A class that loses 0.3 is one case, and a model's clean classes together are another."""
    rows = rows[rows["role"].isin(["positive", *NEGATIVE_ROLES])]
    rows = rows.assign(family="drawn", shortcut=rows["role"] == "positive")
    return rows.assign(case=rows["case"] + "-" + rows["class"].where(rows["shortcut"], "clean"))


def labelled() -> pd.DataFrame:
    """A row for each class's measures, and one for each of its DFMs."""
    drawn = read("sources_drawn").query("part == 'tuning'")
    rows = pd.concat([real_cases(read("sources")), drawn_cases(drawn)], ignore_index=True)
    dfms = pd.wide_to_long(
        rows.filter(regex=rf"^({'|'.join(ABOUT)}|(tpr|fpr|lead)_0.*)$").reset_index(),
        ["tpr", "fpr", "lead"], "index", "top", "_", r"0\.\d+",
    ).reset_index("top")  # fmt: skip
    return pd.concat([rows[[*ABOUT, *MEASURES]], dfms.dropna()], ignore_index=True)


def tuned_on(cases: pd.DataFrame) -> Thresholds:
    """Many points do about as well, so a run's study starts from the middle of the best."""
    trials = tuned_thresholds(cases, _LONG, _NOWHERE)[1].query("study == 'verdict'")
    best = trials[trials["false_alarms"] <= _LONG.false_alarms].nlargest(_BEST, "recall")
    middle = best.reindex(columns=list(Thresholds.model_fields)).median().round(2).dropna()
    return tuned_thresholds(cases, TuningSettings(), _NOWHERE.changed(middle.to_dict()))[0]


def ship() -> None:
    labelled().to_csv(SHIPPED, index=False, float_format="%.3g")
    print("The defaults of `Thresholds`, and those in conf/base:", tuned_on(pd.read_csv(SHIPPED)))
