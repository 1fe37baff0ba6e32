"""The thresholds of our verdict, and of the paper's rule."""

import pandas as pd
from pydantic import Field

from freq_shortcuts.base.config import Settings

EFFECTS = ("removal_effect", "tpr_effect", "fpr_effect")
EFFECT_OF = {
    "removal": "removal_effect",
    "marked_removal": "removal_effect",
    "tpr": "tpr_effect",
    "fpr": "fpr_effect",
    "marked_fpr": "fpr_effect",
}


class Thresholds(Settings):
    """The least effects that count. The defaults come from `benchmarks.planted` and `.traces`.

    A mask that is a mark in the class's images needs only `marked_removal` or `marked_fpr`. A
    trace needs a `gap` in the images, or the gap of its own kind, and an `exchange` or a named
    `edit` that moves that share of the answers.
    """

    removal: float = Field(default=0.6, gt=0)
    tpr: float = Field(default=0.3, gt=0)
    fpr: float = Field(default=0.25, gt=0)
    marked_removal: float = Field(default=0.1, gt=0)
    marked_fpr: float = Field(default=0.35, gt=0)

    gap: float = Field(default=3.5, gt=0)
    edit_gap: float = Field(default=2.5, gt=0)
    tone_gap: float = Field(default=4.5, gt=0)
    place_gap: float = Field(default=7.0, gt=0)
    exchange: float = Field(default=0.35, gt=0)
    edit: float = Field(default=0.3, gt=0)

    def depends(self, cases: pd.DataFrame) -> pd.Series:
        removal = cases["removal_effect"]
        marked = cases["marked"] & _reaches(removal, self.marked_removal)
        return _reaches(removal, self.removal) | marked

    def draws_in(self, cases: pd.DataFrame) -> pd.Series:
        drawn = cases["fpr_effect"]
        enough = _reaches(cases["tpr_effect"], self.tpr)
        return (enough & _reaches(drawn, self.fpr)) | (
            cases["marked"] & _reaches(drawn, self.marked_fpr)
        )

    def passes(self, cases: pd.DataFrame) -> pd.Series:
        return self.depends(cases) | self.draws_in(cases)


class Rule(Settings):
    """The paper's rule: a DFM of at most `top` whose TPR and FPR are both high.

    The defaults reproduce the shortcuts that the paper names in its Tables 2 and 3.
    """

    tpr: float = Field(default=0.7, ge=0)
    fpr: float = Field(default=0.115, ge=0)
    top: float = Field(default=1.0, gt=0, le=1)

    def passes(self, cases: pd.DataFrame) -> pd.Series:
        high = _reaches(cases["tpr"], self.tpr) & _reaches(cases["fpr"], self.fpr)
        return high & (cases["top"] <= self.top)


def _reaches(values: pd.Series, threshold: float) -> pd.Series:
    return values >= threshold - 1e-9  # rates are ratios of counts, so exact ties are common
