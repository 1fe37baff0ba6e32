"""What a stage of the verdict says of each class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

UNDECIDED = ""  # the verdict of a stage that leaves a class to the others


class Ruling(NamedTuple):
    """The `verdict` and the `reason` of the classes that it `applies` to."""

    applies: Any
    verdict: str
    reason: str


def first_that_applies(rulings: Sequence[Ruling], index: pd.Index) -> pd.DataFrame:
    """Return each class's `verdict` and `reason`, which are empty where no ruling applies."""
    conditions = [np.broadcast_to(np.asarray(r.applies, bool), len(index)) for r in rulings]
    verdicts = np.select(conditions, [ruling.verdict for ruling in rulings], UNDECIDED)
    reasons = np.select(conditions, [ruling.reason for ruling in rulings], "")
    return pd.DataFrame({"verdict": verdicts, "reason": reasons}, index)
