"""The numbers that are fitted on the benchmark. `python -m benchmarks.deployment` prints them."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Calibration:
    """How the signals become a chance that the model is right, and chances become an outcome.

    Attributes:
        coefficients: of the logistic regression on the columns of `prior.predictors`.
        most_risk: `holds` allows at most this chance that the model loses over 20 points.
        least_certainty: `fails` needs at least this chance that it loses over 10.
        least_certainty_with_labels: the same from 10 true labels on, with which the chances are
            more reliable.
    """

    coefficients: tuple[float, ...] = (0.11, 2.21, 2.43, 0.97, -1.63, 0.13)
    most_risk: float = 0.075
    least_certainty: float = 0.975
    least_certainty_with_labels: float = 0.85

    def for_one_of(self, parts: int) -> Self:
        """Return the calibration for each of several sites, none of which is to fail by chance."""
        return replace(
            self,
            least_certainty=1 - (1 - self.least_certainty) / parts,
            least_certainty_with_labels=1 - (1 - self.least_certainty_with_labels) / parts,
        )
