"""The thresholds of our verdict, and of the paper's rule."""

import math
from typing import Any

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
# For each kind of trace but `detail`, the thresholds of its gap and of its effect.
_OF_TRACES = {
    **dict.fromkeys(("envelope", "notches"), ("envelope_gap", "envelope")),
    **dict.fromkeys(("amplitudes", "combination"), ("tone_gap", "mixture")),
    "broad_detail": ("gap", "mixture"),
    **dict.fromkeys(("texture_edit", "tone_edit"), ("edit_gap", "edit")),
    **{kind: (f"{kind}_gap", "exchange") for kind in ("border", "tone", "place")},
}
_JOINTLY = 0.55  # of each threshold, for a faint mask that does both
_FAINT = 0.02  # of a picture's energy


class Thresholds(Settings):
    """The least effects that count. The defaults come from `benchmarks.planted` and `.traces`.

    A mask that is a mark in the class's images needs only `marked_removal` or `marked_fpr`. A
    trace needs a gap in the images, and must move a share of the answers. docs/verdicts.md has
    the pair that each kind needs.
    """

    removal: float = Field(default=0.6, gt=0)
    tpr: float = Field(default=0.3, gt=0)
    fpr: float = Field(default=0.25, gt=0)
    marked_removal: float = Field(default=0.1, gt=0)
    marked_fpr: float = Field(default=0.35, gt=0)

    gap: float = Field(default=5.0, gt=0)
    edit_gap: float = Field(default=1.75, gt=0)
    envelope_gap: float = Field(default=3.0, gt=0)
    border_gap: float = Field(default=2.0, gt=0)
    tone_gap: float = Field(default=3.5, gt=0)
    place_gap: float = Field(default=7.0, gt=0)
    exchange: float = Field(default=0.4, gt=0)
    envelope: float = Field(default=0.6, gt=0)
    mixture: float = Field(default=0.6, gt=0)
    edit: float = Field(default=0.3, gt=0)

    def gap_for(self, kind: str) -> float:
        """The least gap of a trace of this kind."""
        return float(getattr(self, _OF_TRACES.get(kind, ("gap", ""))[0]))

    def effect_for(self, kind: str) -> float:
        """The least share of the answers that must follow it."""
        return float(getattr(self, _OF_TRACES.get(kind, ("", "exchange"))[1]))

    def within_reach(self, removal: Any, fpr: Any) -> Any:
        """Whether a mask that is no mark could pass, if its effects are at most these."""
        return (removal >= self.removal) | (fpr >= self.fpr) | self._does_both(removal, fpr)

    def _does_both(self, removal: Any, fpr: Any) -> Any:
        return _reaches(removal, _JOINTLY * self.removal) & _reaches(fpr, _JOINTLY * self.fpr)

    def faint_and_telling(self, cases: pd.DataFrame) -> pd.Series:
        """Next to nothing of the pictures, which the class needs and which draws others in."""
        faint = cases.get("bulk", math.inf) <= _FAINT
        return (
            faint
            & (max(self.removal, self.fpr) <= 1)
            & self._does_both(cases["removal_effect"], cases["fpr_effect"])
        )

    def may_be_telling(self, cases: pd.DataFrame) -> pd.Series:
        """Removing it surely costs the class, and `faint_and_telling` isn't ruled out."""
        ends = {name: cases[f"{name}_high"] for name in ("removal_effect", "fpr_effect")}
        return (cases["removal_effect_low"] > 0) & self.faint_and_telling(cases.assign(**ends))

    def depends(self, cases: pd.DataFrame) -> pd.Series:
        removal = cases["removal_effect"]
        marked = cases["marked"] & _reaches(removal, self.marked_removal)
        return _reaches(removal, self.removal) | marked | self.faint_and_telling(cases)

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


def _reaches(values: Any, threshold: float) -> Any:
    return values >= threshold - 1e-9  # rates are ratios of counts, so exact ties are common
