"""From observations and thresholds to verdicts. No model is run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.measures import class_measures
from freq_shortcuts.auditing.verdicts.rule import decide
from freq_shortcuts.auditing.verdicts.second_source import attracts, falls
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.wording import sentences
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.schemas import JUDGEMENTS, OBSERVATIONS

_SMALLEST_RECALL = 1e-9  # so that a recall of 0 can be divided by


def judge(
    observations: Any,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Return a row for each class: its verdict, and the figures behind it. No model is run.

    Args:
        observations: an audit's result, or its table `observations`.
        thresholds: as in docs/verdicts.md. Those left out have their shipped values.
        alpha: the intervals hold with a chance of 1 - alpha.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> fs.judge(result, {"far": 4})["verdict"].tolist()  # the images are too few
        ['inconclusive', 'inconclusive']
    """
    table = getattr(observations, "observations", observations)
    if not isinstance(table, pd.DataFrame) or "label" not in table:
        raise InputError("These are no observations. Pass a result, or result.observations.")
    if table.empty or not set(OBSERVATIONS.columns) <= set(table):
        raise InputError("This result is from a release before 0.3.0. Audit the model again.")
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a chance between 0 and 1, such as 0.05.")
    if not isinstance(thresholds, Thresholds | Mapping | None):
        raise InputError(f"thresholds is {thresholds!r}. Name them, as in {{'far': 4}}.")
    measures = class_measures(table, alpha).rename(columns={"name": "class"})
    judged = with_verdicts(measures, Thresholds.parse(thresholds))
    chance = 1 / len(judged)
    halfway_to_always = (1 + chance) / 2
    return JUDGEMENTS.of(
        judged.assign(
            sentence=sentences(judged),
            cause=judged["cause"].where(judged["verdict"] == "shortcut", ""),
            is_fallback=judged["fallback_rate"] >= halfway_to_always,
        )
    )


def with_verdicts(measures: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Return the measures of one model's classes, with each one's verdict and its severity."""
    judged = measures.join(decide(measures, thresholds))
    return judged.assign(severity=_severity(judged))


def _severity(judged: pd.DataFrame) -> pd.Series:
    """Return how much harm each class's shortcut does, from 0 to 1, or 0 if it has none.

    That is the share of its recall that is lost, or the share of the other images that is drawn
    in, whichever is larger. Where other sources decided the verdict, the figures are theirs, and
    not an edit's. A class that `fell` to chance on mended images has the severity 1.
    """
    by_sources = judged["reason"] == "sources"
    lost = judged["source_lost"].where(by_sources, judged["lost"])
    recall = judged["source_recall_with"].where(by_sources, judged["recall_with"])
    drawn_in = judged["source_drawn_in"].where(by_sources, judged["drawn_in"])
    share_lost = lost / recall.clip(lower=_SMALLEST_RECALL)
    severity = pd.Series(np.fmax(share_lost, drawn_in))
    # A class can keep its recall and its FPR on a source of its own, while the others fail there.
    is_unharmed = by_sources & ~falls(judged) & ~attracts(judged)
    severity = severity.mask(is_unharmed, judged["source_lost"].max()).clip(0, 1)
    severity = severity.mask(judged["reason"] == "model_labelled", judged["shift_lost"])
    severity = severity.where(judged["verdict"] == "shortcut", 0.0)
    severity = severity.mask(judged["fell"], 1.0)
    return severity.abs()  # never -0.0
