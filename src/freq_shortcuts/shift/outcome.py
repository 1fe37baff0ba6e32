"""Whether the model holds on the shifted images, fails there, or the images don't settle it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.rates import Rates
from freq_shortcuts.utils.limits import A_COLLAPSE, HARMLESS_DROP, ROUNDING

Outcome = Literal["holds", "fails", "unsettled"]
LARGE_DROP = 0.2  # which `holds` must make unlikely
FEWEST_LABELS = 10  # that can settle the outcome where the reference model is not trusted
_FEWEST_OF_A_CLASS = 5  # groups or single images, for a class's recall to count
_CERTAIN_COLLAPSE = 0.975


@dataclass(frozen=True)
class Chances:
    """All that the outcome depends on.

    Attributes:
        drop: the estimate of how much accuracy the model loses.
        of_a_drop: the chance that this is more than is harmless.
        of_a_large_drop: the chance that it is over 20 points.
        may_collapse: whether the estimate of some class's recall has collapsed.
        collapses: whether that is certain.
        has_labels: whether enough of the images have a true label, or all of them.
        lacks_a_judge: whether they haven't, and the reference model is not trusted.
    """

    drop: float
    of_a_drop: float
    of_a_large_drop: float
    may_collapse: bool
    collapses: bool
    has_labels: bool
    lacks_a_judge: bool

    @classmethod
    def of(cls, rates: Rates, has_labels: bool, is_trusted: bool) -> Self:
        """Return the chances that the `rates` give."""
        return cls(
            drop=float(rates.drop.value),
            of_a_drop=float(rates.drop.chance_above(HARMLESS_DROP)),
            of_a_large_drop=float(rates.drop.chance_above(LARGE_DROP)),
            may_collapse=bool(_fallen(rates).any()),
            collapses=bool(collapsed(rates).any()),
            has_labels=has_labels,
            lacks_a_judge=not (has_labels or is_trusted),
        )


def collapsed(rates: Rates) -> np.ndarray:
    """Return whether each class's recall has surely collapsed."""
    return _fallen(rates) & (rates.falls.chance_above(A_COLLAPSE) >= _CERTAIN_COLLAPSE)


def _fallen(rates: Rates) -> np.ndarray:
    has_enough = rates.units >= _FEWEST_OF_A_CLASS - ROUNDING
    return has_enough & (rates.falls.value > A_COLLAPSE + ROUNDING)


def outcome_of(chances: Chances, calibration: Calibration) -> tuple[Outcome, str]:
    """Return the outcome, and its reason as docs/deployment.md lists them."""
    has_dropped = chances.drop > HARMLESS_DROP + ROUNDING
    certainty = calibration.least_certainty
    if chances.has_labels:
        certainty = calibration.least_certainty_with_labels
    if chances.lacks_a_judge:
        return "unsettled", "reference"
    if has_dropped and chances.of_a_drop >= certainty:
        return "fails", "drop"
    if chances.collapses:
        return "fails", "collapse"
    if has_dropped or chances.of_a_large_drop > calibration.most_risk:
        return "unsettled", "drop"
    if chances.may_collapse:
        return "unsettled", "collapse"
    return "holds", ""
