"""The labelled cases that thresholds are tuned on: the benchmarks', and the user's own."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.rule import Thresholds, has_shortcut, is_unsettled
from freq_shortcuts.auditing.verdicts.tuning import Study, TuningSettings
from freq_shortcuts.paper.rule import RATES, Rule
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.tables import read_table

MEASURES = ["gap", "tone_gap", "shape_gap", "lost", "drawn_in", "by_detail", "reach"]
ABOUT = ["family", "set", "case", "shortcut"]
SHIPPED = Path(__file__).with_name("cases.csv")
_OF_A_SHORTCUT = {"far": (5, 11), "tone": (1.5, 5), "subject": (5, 10), "moved": (0.15, 0.6)}
_OF_A_SHORTCUT |= {"near": (3.5, 7), "beyond_shapes": (1, 3), "followed": (0.3, 0.7)}
_OF_THE_PAPER = {"tpr": (0.3, 1), "fpr": (-0.3, 0.5), "top": (0.01, 0.14), "lead": (0, 0.9)}
_TRIALS_OF_THE_GATE = 60


@cache
def _shipped() -> pd.DataFrame:
    return pd.read_csv(SHIPPED)


def labelled_cases(own: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row has either a class's `MEASURES`, or the `RATES` of one of its DFMs, or both."""
    return pd.concat([_shipped(), own], ignore_index=True)


def read_cases(path: Path) -> pd.DataFrame:
    """The user's own: a table of verdicts or of DFMs' rates, with the column `shortcut` added."""
    table = read_table(path, (*RATES[:3], "shortcut"), (*MEASURES, "shortcut"))
    cases, columns = pd.DataFrame({"shortcut": table.flags("shortcut")}), set(table.cells)
    # In a verdict table, the DFM's rates are those in the columns `dfm_...`.
    prefix = "dfm_" if "dfm_tpr" in columns else ""
    if "tpr" in columns or (prefix and table.cells["dfm_tpr"].ne("").any()):
        for name in RATES[:3]:
            cases[name] = table.numbers(prefix + name, 1e-9 if name == "top" else 0, 1)
        cases["lead"] = table.numbers(prefix + "lead", -1, 1) if prefix + "lead" in columns else 1.0
    if set(MEASURES) <= columns:
        for name in MEASURES:
            cases[name] = table.numbers(name, *((0, 1e6) if name.endswith("gap") else (-1, 1)))
    if cases["shortcut"].nunique() < 2:
        raise InputError(
            f"{path} needs cases with shortcut true and with false. Add the other kind."
        )
    return cases.assign(family="yours", set="yours", case=[f"yours {n}" for n in range(len(cases))])


def tuned_thresholds(
    cases: pd.DataFrame, settings: TuningSettings, start: Thresholds
) -> tuple[Thresholds, pd.DataFrame]:
    """First those of a `shortcut`, and then the one of the gate. With a row for each trial."""
    rows = cases[[*ABOUT, *MEASURES]].dropna()
    study = Study("verdict", start, _OF_A_SHORTCUT, has_shortcut, rows, settings.false_alarms)
    best, trials = study.run(settings.trials)
    # A drawn trace that the model ignores is in the images all the same, and may stop the gate.
    rows = rows[rows["family"] != "drawn"]
    gate = Study("gate", best, {"doubtful": (3.5, 9)}, _fails_the_gate, rows, settings.stopped)
    best, more = gate.run(min(settings.trials, _TRIALS_OF_THE_GATE))
    return best, pd.concat([trials, more], ignore_index=True)


def tuned_rule(cases: pd.DataFrame, settings: TuningSettings) -> tuple[Rule, pd.DataFrame]:
    """With a row for each trial. The first has the paper's own values."""
    rows, budget = cases[[*ABOUT, *RATES]].dropna(), settings.false_alarms
    study = Study("rule", Rule(), _OF_THE_PAPER, lambda dfms, rule: rule.passes(dfms), rows, budget)
    return study.run(settings.trials)


def _fails_the_gate(measures: Mapping[str, np.ndarray], least: Thresholds) -> np.ndarray:
    return has_shortcut(measures, least) | is_unsettled(measures, least)
