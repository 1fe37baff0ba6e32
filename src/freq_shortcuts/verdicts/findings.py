"""What the observations say of each cue: whether it is in the images, and whether it is used."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from freq_shortcuts.verdicts.effects import draws_in, leads, needed
from freq_shortcuts.verdicts.observations import ITSELF, OWN_SIDE, SEARCHED, Answers
from freq_shortcuts.verdicts.statistics import UNMEASURED, Effect, rate, wilson_interval

_WEIGHTS = (0.65, 0.35)  # of the recall lost, which is what fails in the field, and of drawing in
_LEAST_SPREAD = 0.5  # of the strength, whose unit is a class's usual spread


def gap_of(own: np.ndarray, others: np.ndarray) -> float:
    """Between the medians, so that a trace need not be in every image of the class."""
    low, middle, high = np.quantile(others, [0.1, 0.5, 0.9])
    return float((np.median(own) - middle) / max((high - low) / 2.563, _LEAST_SPREAD))


def presence(own: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """From a cue's strengths: their AUC with its interval and Mann and Whitney's test."""
    ranks, count = stats.rankdata(np.concatenate([own, others])), min(len(own), len(others))
    lead = (ranks[: len(own)].mean() - ranks.mean()) / len(others)
    error = ranks.std(ddof=1) / np.sqrt(len(own) * len(others) * len(ranks))
    low, high = wilson_interval((0.5 + lead) * count, count)
    return {
        "present": 0.5 + lead,
        "present_low": low,
        "present_high": high,
        "gap": gap_of(own, others),
        "present_p": float(special.ndtr(-lead / error)) if error else 1.0,
    }


def use(answers: Answers) -> dict[str, Any]:
    """An exchange is set against donors of the images' own side, and an edit against no edit."""
    exchanged = answers.has("removed", OWN_SIDE)
    pairs = {}
    if answers.has("removed"):
        before = answers.own("removed", OWN_SIDE) if exchanged else answers.own("clean")
        pairs["lost"] = (before, answers.own("removed"), True)
    if answers.has("pasted"):
        before = answers.others("pasted", OWN_SIDE) if exchanged else answers.others("clean")
        pairs["drawn_in"] = (answers.others("pasted"), before, False)
    row = _shares(answers, OWN_SIDE)
    for name in ("lost", "drawn_in"):
        row |= _columns(name, leads(answers, [[pairs[name]]]) if name in pairs else UNMEASURED)
    both = (
        leads(answers, [list(pairs.values())], weights=_WEIGHTS if len(pairs) == 2 else ())
        if pairs
        else UNMEASURED
    )
    return row | _columns("used", both) | {"used_p": both.p}


def _shares(answers: Answers, control: str) -> dict[str, float]:
    """The recall of each side with the cue and without, where the `control` does the same harm."""
    row: dict[str, float] = {}
    if answers.has("removed"):
        after = answers.own("removed")
        before = answers.own(*_or_clean(answers, "removed", control))[: len(after)]
        row |= {"recall_with": _share(before), "recall_without": _share(after)}
    if answers.has("pasted"):
        after = answers.theirs("pasted")
        before = answers.theirs(*_or_clean(answers, "pasted", control))[: len(after)]
        row |= {"others_with": _share(after), "others_without": _share(before)}
        row["taken"] = _share(answers.others("pasted"))
    return row


def _share(margins: np.ndarray) -> float:
    return rate("tpr", margins)["tpr"]


def _or_clean(answers: Answers, edit: str, control: str) -> tuple[str, str]:
    return (edit, control) if answers.has(edit, control) else ("clean", ITSELF)


def _columns(name: str, effect: Effect) -> dict[str, float]:
    return {name: effect.size, f"{name}_low": effect.low, f"{name}_high": effect.high}


def measured(observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class and kind of cue."""
    rows = []
    for _, part in observations.groupby(["label", "kind"], sort=False):
        answers = Answers(part)
        row = {
            n: answers.first(n)
            for n in ("label", "kind", "cause", "explained", "lacking", "complete")
        }
        row |= {"description": answers.first("cue")} | presence(*answers.strengths())
        if row["kind"] == SEARCHED:
            row |= _columns("lost", needed(answers)) | _columns("drawn_in", draws_in(answers))
            row |= _shares(answers, next(iter(answers.baselines("removed")), ""))
        else:
            row |= use(answers)
        rows.append(row)
    return pd.DataFrame(rows)
