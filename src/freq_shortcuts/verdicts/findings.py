"""What the observations say of each cue: whether it is in the images, and whether it is used."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from freq_shortcuts.verdicts.effects import draws_in, leads, needed
from freq_shortcuts.verdicts.observations import OWN_SIDE, SEARCHED, Answers
from freq_shortcuts.verdicts.statistics import Effect, wilson_interval

_LEAST_SPREAD = 0.5  # of the strength, whose unit is a class's usual spread
_UNMEASURED = Effect(math.nan, math.nan, math.nan, 1.0)


def _presence(own: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """The `gap` is between the medians, so a trace need not be in every image of the class."""
    test = stats.mannwhitneyu(own, others, alternative="greater", method="asymptotic")
    auc, count = test.statistic / len(own) / len(others), min(len(own), len(others))
    spread = max(stats.iqr(others, rng=(10, 90)) / 2.563, _LEAST_SPREAD)
    low, high = wilson_interval(auc * count, count)
    gap = (np.median(own) - np.median(others)) / spread
    return {
        "present": auc,
        "present_low": low,
        "present_high": high,
        "gap": gap,
        "present_p": test.pvalue,
    }


def _use(answers: Answers) -> dict[str, Any]:
    """An exchange is set against donors of the images' own side, and an edit against no edit."""
    exchanged = answers.has("removed", OWN_SIDE)
    pairs, row = {}, dict[str, float]()
    if answers.has("removed"):
        before = answers.own("removed", OWN_SIDE) if exchanged else answers.own("clean")
        after = answers.own("removed")
        pairs["lost"] = (before, after, True)
        row |= {"recall_with": (before > 0).mean(), "recall_without": (after > 0).mean()}
    if answers.has("pasted"):
        before = answers.others("pasted", OWN_SIDE) if exchanged else answers.others("clean")
        pairs["drawn_in"] = (after := answers.others("pasted"), before, False)
        row["taken"] = (after > 0).mean()
    both = leads(answers, [list(pairs.values())], each=True)
    for name in ("lost", "drawn_in"):
        row |= _columns(name, leads(answers, [[pairs[name]]]) if name in pairs else _UNMEASURED)
    return row | _columns("used", both) | {"used_p": both.p}


def _columns(name: str, effect: Effect) -> dict[str, float]:
    return {name: effect.size, f"{name}_low": effect.low, f"{name}_high": effect.high}


def measured(observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class and kind of cue."""
    rows = []
    for _, part in observations.groupby(["label", "kind"], sort=False):
        answers, first = Answers(part), part.iloc[0]
        row = {name: first[name] for name in ("label", "kind", "cause", "explained")}
        row |= {"description": first["cue"]} | _presence(*answers.strengths())
        if first["kind"] == SEARCHED:
            row |= _columns("lost", needed(answers)) | _columns("drawn_in", draws_in(answers))
        else:
            row |= _use(answers)
        rows.append(row)
    return pd.DataFrame(rows)
