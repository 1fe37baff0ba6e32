"""Tables that set two or more audits side by side. Classes are matched by name."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.proof import Proof, proof_of
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.paper.rule import Rule, dfm_rates
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.statistics import Estimate, mean_of_rates

_VERDICT_COLUMNS = (
    "class verdict cause severity gap lost lost_low lost_high drawn_in drawn_in_low drawn_in_high "
    "sentence"
).split()
_ACCURACY_COLUMNS = "images study accuracy low high change change_low change_high n_images".split()
_RATE_COLUMNS = "tpr tpr_low tpr_high fpr fpr_low fpr_high n_images n_others".split()
_DFM_COLUMNS = ["study", "class", "top", *_RATE_COLUMNS, "paper_rule", "approximate"]
UNFILTERED = 1.0  # the `top` of rates for which every frequency is kept
_OVERLAP_COLUMNS = ["first", "second", "class", "mask", "overlap", "by_chance"]


@dataclass(frozen=True, eq=False)
class SideBySide:
    """These tables set several audits side by side. docs/mitigation.md describes them.

    Attributes:
        studies: the audits by name. The first is the baseline.
        verdicts: a row for each study and class.
        accuracy: a row for each set of images and study, with the change from the first study.
        recall: a row for each study, set of images and class.
        overlap: a row for each pair of studies, size of DFM and class.
    """

    studies: dict[str, AuditResult]
    verdicts: pd.DataFrame
    accuracy: pd.DataFrame
    recall: pd.DataFrame
    overlap: pd.DataFrame

    @classmethod
    def of(cls, studies: Mapping[str, AuditResult]) -> Self:
        """Return the tables for two or more audits by name, which must have a class in common."""
        if len(studies) < 2:
            raise InputError("A comparison needs two studies or more. Name another.")
        class_sets = [set(_labels_by_name(result)) for result in studies.values()]
        if not set.intersection(*class_sets):
            raise InputError(
                f"The studies {listing(studies)} have no class in common. Compare audits of the "
                "same classes."
            )
        verdicts = _stacked(
            {name: result.verdicts[_VERDICT_COLUMNS] for name, result in studies.items()}
        )
        recall = _stacked({name: result.recall for name, result in studies.items()})
        return cls(dict(studies), verdicts, _accuracy(recall), recall, _overlap(studies))

    @cached_property
    def proof(self) -> Proof:
        """Whether the last study has fixed what the first one found."""
        first, *_, last = self.studies.values()
        return proof_of(first, last)

    @cached_property
    def dfm_rates(self) -> pd.DataFrame:
        """The paper's Tables 2 and 3 in long form: a row for each study, class and size of DFM.

        A `top` of 1 has the rates with no filter. Studies without the paper's measures have no row.
        """
        tables = {
            name: _dfm_rates(result) for name, result in self.studies.items() if result.scores
        }
        return _stacked(tables)[_DFM_COLUMNS] if tables else pd.DataFrame(columns=_DFM_COLUMNS)

    @property
    def outcome(self) -> str:
        """The proof in a word or two: `fixed`, `not fixed`, `worse` or `unproven`."""
        return self.proof.outcome

    def caveats(self) -> list[str]:
        """Return a sentence for each way in which the studies differ in more than the model."""
        return [*self._test_image_caveats(), *self._deployment_caveats()]

    def _deployment_caveats(self) -> list[str]:
        counts = {name: each.shift.n_rated for name, each in self.studies.items() if each.shift}
        if len(set(counts.values())) <= 1:
            return []
        each_count = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        return [
            f"The models were rated on different numbers of deployment images ({each_count}). "
            "A model is not rated on images that it was trained on."
        ]

    def _test_image_caveats(self) -> list[str]:
        fingerprints = {result.provenance.data_fingerprint for result in self.studies.values()}
        class_lists = {tuple(_labels_by_name(result)) for result in self.studies.values()}
        if len(class_lists) > 1:
            return ["The studies differ in their classes. Accuracy is over those that all have."]
        if len(fingerprints) > 1:
            return [
                "The studies differ in their test images or preprocessing, not only in the model."
            ]
        return []


def study_names(folders: list[str]) -> list[str]:
    """Return the folders' names, with as much of their paths as tells them all apart."""
    paths = [Path(folder).expanduser().resolve().parts for folder in folders]
    deepest = max(map(len, paths), default=0)
    for depth in range(1, deepest + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    raise InputError("Name two or more studies to compare, each of them once.")


def _labels_by_name(result: AuditResult) -> dict[str, int]:
    """Return the label of each class of an audit, by the class's name."""
    return {str(name): label for label, name in enumerate(result.verdicts["class"])}


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the studies' `tables` as one, whose first column names the `study`."""
    table = pd.concat(tables, names=["study", None])
    table = table.reset_index("study").reset_index(drop=True)
    return table.astype({"class": str})


def _dfm_rates(result: AuditResult) -> pd.DataFrame:
    """Return one audit's rates with no filter, and then with each DFM kept."""
    assert result.scores
    dfms = dfm_rates(result.rates)
    is_flagged = Rule.parse(result.provenance.settings.paper_rule).passes(dfms)
    rates = dfms.assign(paper_rule=is_flagged, approximate=result.scores.approximate)
    if len(result.unfiltered_rates):
        marks = {"top": UNFILTERED, "paper_rule": False, "approximate": False}
        rates = pd.concat([result.unfiltered_rates.assign(**marks), rates], ignore_index=True)
    return rates.assign(**{"class": rates["label"].map(dict(enumerate(result.class_names)))})


def _accuracy(recall: pd.DataFrame) -> pd.DataFrame:
    """Return each study's balanced accuracy on each set of images, and its change from the first's.

    `recall` has a row for each study, set of images and class. On each set, only the classes count
    that every study of it has.
    """
    rows = []
    for images, of_images in recall.groupby("images", sort=False):
        n_studies = of_images["study"].nunique()
        is_in_all = of_images.groupby("class")["study"].transform("size") == n_studies
        baseline = None
        for study, classes in of_images[is_in_all].groupby("study", sort=False):
            recalls = classes["recall"].to_numpy()
            accuracy = Estimate(*mean_of_rates(recalls, classes["n_units"].to_numpy()))
            row = {
                "images": images,
                "study": study,
                "accuracy": accuracy.value,
                "low": accuracy.low,
                "high": accuracy.high,
                "n_images": classes["n_images"].sum(),
            }
            if baseline is None:
                baseline = accuracy
            else:
                change = change_between(baseline, accuracy)
                row |= {
                    "change": change.value,
                    "change_low": change.low,
                    "change_high": change.high,
                }
            rows.append(row)
    return pd.DataFrame(rows, columns=_ACCURACY_COLUMNS)


def change_between(before: Estimate, after: Estimate) -> Estimate:
    """Return the change between two accuracies, with its interval.

    The interval is Newcombe's, which takes the two test sets to be independent.
    """
    change = after.value - before.value
    margin_below = np.hypot(after.value - after.low, before.high - before.value)
    margin_above = np.hypot(after.high - after.value, before.value - before.low)
    return Estimate(change, float(change - margin_below), float(change + margin_above))


def _overlap(studies: Mapping[str, AuditResult]) -> pd.DataFrame:
    """Return how far the DFMs of each pair of studies overlap, if their images are of one size."""
    rows = []
    for (first_name, first), (second_name, second) in itertools.combinations(studies.items(), 2):
        if first.marks.shape[1:] == second.marks.shape[1:]:
            rows += [(first_name, second_name, *row) for row in _dfm_overlaps(first, second)]
    return pd.DataFrame(rows, columns=_OVERLAP_COLUMNS)


def _dfm_overlaps(
    first: AuditResult, second: AuditResult
) -> Iterator[tuple[str, str, float, float]]:
    """Yield the class, the mask's name, the overlap and its chance level, for each DFM of both.

    The overlap is the share of the smaller mask that lies in the larger. By chance it would be the
    share of all frequencies that the larger holds.
    """
    grid = grid_of(first.marks)
    second_labels = _labels_by_name(second)
    second_dfms = second.masks.get("dfm", {})
    for top, first_masks in first.masks.get("dfm", {}).items():
        if top not in second_dfms:
            continue
        for name, label in _labels_by_name(first).items():
            if name not in second_labels:
                continue
            first_mask = grid.from_map(first_masks[label])
            second_mask = grid.from_map(second_dfms[top][second_labels[name]])
            smaller, larger = sorted((int(first_mask.sum()), int(second_mask.sum())))
            in_both = int((first_mask & second_mask).sum())
            overlap = in_both / smaller if smaller else np.nan
            yield name, f"DFM, top {100 * top:g}%", overlap, larger / grid.count
