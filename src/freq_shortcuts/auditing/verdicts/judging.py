"""From observations and thresholds to verdicts. No model is run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.measures import class_measures
from freq_shortcuts.auditing.verdicts.rule import decide
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.wording import sentences
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.schemas import JUDGEMENTS, OBSERVATIONS


def judge(
    observations: Any,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """A row for each class: its verdict, and the figures behind it. No model is run.

    Args:
        observations: an audit's result, or its table `observations`.
        thresholds: as in docs/verdicts.md. Those left out have their shipped values.
        alpha: the intervals hold with a chance of 1 - alpha.
    """
    table = getattr(observations, "observations", observations)
    if not isinstance(table, pd.DataFrame) or "label" not in table:
        raise InputError("These are no observations. Pass a result, or result.observations.")
    if table.empty or not set(OBSERVATIONS.columns) <= set(table):
        raise InputError("This result lacks today's tests, so it can't be judged. Audit again.")
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a chance between 0 and 1, such as 0.05.")
    if not isinstance(thresholds, Thresholds | Mapping | None):
        raise InputError(f"thresholds is {thresholds!r}. Name them, as in {{'far': 4}}.")
    table = class_measures(table, alpha).rename(columns={"name": "class"})
    table = with_verdicts(table, Thresholds.parse(thresholds))
    return JUDGEMENTS.of(
        table.assign(
            sentence=sentences(table),
            cause=table["cause"].where(table["verdict"] == "shortcut", ""),
            is_fallback=table["fallback_rate"] >= (1 + 1 / len(table)) / 2,
        )
    )


def with_verdicts(measures: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Return the measures of one model's classes, with each one's verdict and its severity."""
    table = measures.join(decide(measures, thresholds))
    is_measured = table["reason"] == "sources"
    lost, recall, drawn_in = (
        table[f"source_{name}"].where(is_measured, table[name])
        for name in ("lost", "recall_with", "drawn_in")
    )
    severity = np.fmax(lost / recall.clip(lower=1e-9), drawn_in).clip(0, 1)
    severity = pd.Series(severity).where(table["verdict"] == "shortcut", 0.0)
    return table.assign(severity=severity.mask(table["fell"], 1.0).abs())
