"""Everything that an audit found."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.affected_images import Gallery
from freq_shortcuts.auditing.baseline import Baseline, with_decisions_of_format_3
from freq_shortcuts.auditing.findings import Finding
from freq_shortcuts.auditing.gate import Status, open_findings, status_of
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.provenance import AuditProvenance
from freq_shortcuts.auditing.recall import CLEAN, SHIFTED
from freq_shortcuts.auditing.result_files import read_fields, write_fields
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.verdicts.columns import without_values
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.utils import schemas
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.statistics import Estimate, mean_of_rates
from freq_shortcuts.utils.tables import to_nfc


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Record):
    """What `audit` returns. docs/outputs.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class and edit that was tried.
        observations: a row for each rated image and edit. `judge` replays them.
        recall: of each class, on the audited images and on any shifted ones.
        by_source: the same for each class and source, where the sources are known.
        images: a row for each audited image and each trace that a `shortcut` verdict is about.
        columns: a row for each class and each other column of the user's list.
        frequencies: those of each shortcut that is a pattern.
        trials: Optuna's trials.
        differences: by label, how a class that stands out differs from the rest.
        marks: bool `[K, H, W]`, the frequencies of the differences that are a pattern or a band.
        patterns: by label, for such a shortcut: the whole of its pattern.
        examples: by label, uint8 `[view, image, C, H, W]`: as they are, edited to match the other
            classes, and the difference at full contrast.
        spectra: by label, float `[H, W]`: by how many decibels the class is above the others.
        samples: by label, uint8 `[C, H, W]`: an image of each of the first classes.
        class_examples: by label, uint8 `[image, C, H, W]`: a few thumbnails of those classes.
        confusion: a row for each `class` and what its test images are `predicted` as, with their
            `count`. It is empty in a result of an earlier release.
        galleries: by label, some images' numbers in `images`, and their thumbnails.
        levels: black and white, in the units of the model's input.
        scores, adcs: the paper's, or None where its measures were skipped.
        masks: `{search: {top: bool [K, H, W]}}`.
        rates: their TPR and FPR in long form, by class, search, top, control and filter.
        unfiltered_rates: each class's TPR and FPR with no filter, on the images that its masks were
            rated on. It is empty in a result of an earlier release.
        transfer: rates on out-of-distribution images, if there were any.
        heat_maps: float `[K, H, W]`, if asked for: the error rate under each added frequency.
        provenance: settings, thresholds, accuracy, fingerprints and versions. `about` gives the
            same as a dict.
        earlier: of a result of format 1 or 2, what today's results have no place for, as data.
        accepted: the findings that the user has accepted, here or in the baseline.
        baseline: what is kept of the earlier audit that this one was set against, if any.
        left_out: how many images were no evidence about the model, and why.
        shift: whether the model works on the shifted images, or None if there were none.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> result.about["accuracy"], result.verdicts["reason"].tolist(), result.passes
        (1.0, ['few_images', 'few_images'], False)
    """

    verdicts: pd.DataFrame
    rates: pd.DataFrame
    recall: pd.DataFrame
    frequencies: pd.DataFrame
    trials: pd.DataFrame
    transfer: pd.DataFrame
    masks: dict[str, dict[float, Tensor]]
    marks: Tensor
    patterns: dict[int, Pattern]
    scores: FrequencyScores | None
    adcs: Tensor | None
    heat_maps: Tensor | None
    provenance: AuditProvenance
    observations: pd.DataFrame = field(default_factory=schemas.OBSERVATIONS.of)
    findings: pd.DataFrame = field(default_factory=schemas.FINDINGS.of)
    by_source: pd.DataFrame = field(default_factory=schemas.BY_SOURCE.of)
    images: pd.DataFrame = field(default_factory=schemas.IMAGES.of)
    columns: pd.DataFrame = field(default_factory=schemas.COLUMNS.of)
    differences: dict[int, Difference] = field(default_factory=dict)
    examples: dict[int, Tensor] = field(default_factory=dict)
    spectra: dict[int, Tensor] = field(default_factory=dict)
    samples: dict[int, Tensor] = field(default_factory=dict)
    galleries: dict[int, Gallery] = field(default_factory=dict)
    levels: Levels | None = None
    earlier: dict[str, Any] = field(default_factory=dict)
    accepted: tuple[Finding, ...] = ()
    baseline: Baseline | None = None
    left_out: LeftOut = LeftOut()
    shift: Shift | None = None
    class_examples: dict[int, Tensor] = field(default_factory=dict)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    unfiltered_rates: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def gate(self) -> list[Finding]:
        """The open findings, which are all that stops the model from shipping."""
        earlier = self.baseline.findings if self.baseline else ()
        return open_findings(self, earlier, self.accepted, self.min_accuracy)

    @property
    def passes(self) -> bool:
        """Whether the gate has no open finding."""
        return not self.gate

    @property
    def status(self) -> Status:
        """`go` if the model passes, `stop` if an open finding is confirmed, and else `unsure`."""
        return status_of(self.gate)

    @property
    def open_findings(self) -> pd.DataFrame:
        """The rows of `verdicts` of the classes that have an open finding, by urgency."""
        names = [finding.class_name for finding in self.gate]
        return by_urgency(self.verdicts[self.verdicts["class"].map(to_nfc).isin(names)])

    @property
    def class_names(self) -> list[str]:
        """The names of the audited classes, by label."""
        return [str(name) for name in self.verdicts["class"]]

    @property
    def min_accuracy(self) -> float | None:
        """The least accuracy that the user asked for, if any."""
        return self.provenance.settings.min_accuracy

    @property
    def about(self) -> dict[str, Any]:
        """The `provenance` as a dict, which is the content of `about.json`."""
        return self.provenance.as_dict()

    @property
    def test_recall(self) -> pd.DataFrame:
        """The rows of `recall` for the audited images."""
        return self.recall[self.recall["images"] == CLEAN]

    @property
    def test_accuracy(self) -> Estimate:
        """The balanced accuracy on the audited images."""
        return _balanced_accuracy(self.test_recall)

    @property
    def expected_accuracy(self) -> Estimate | None:
        """The estimated balanced accuracy without any shortcut. Format 1 has none."""
        return self.provenance.expected_accuracy

    @property
    def shifted_accuracy(self) -> Estimate | None:
        """The balanced accuracy on the user's shifted images, if they all have labels."""
        rows = self.recall[self.recall["images"] == SHIFTED]
        return _balanced_accuracy(rows) if len(rows) else None

    @property
    def scored(self) -> str:
        """How the paper's scores were found, in words."""
        return self.scores.description if self.scores else "skipped"

    def __repr__(self) -> str:
        counts = self.verdicts["verdict"].value_counts().items()
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts)
        return f"{type(self).__name__}({verdicts}; scores: {self.scored})"

    def without_pictures(self) -> Self:
        """Return a copy without the user's images, their names, and the values of their columns."""
        columns, sentences = without_values(self.columns, self.verdicts["sentence"])
        source_numbers = pd.factorize(self.by_source["source"])[0]
        earlier = {name: data for name, data in self.earlier.items() if "examples" not in name}
        return replace(
            self,
            verdicts=self.verdicts.assign(sentence=sentences),
            columns=columns,
            examples={label: views[:, :0] for label, views in self.examples.items()},
            earlier=earlier,
            by_source=self.by_source.assign(source=[f"source {n + 1}" for n in source_numbers]),
            galleries={},
            samples={},
            class_examples={},
            shift=self.shift.without_pictures() if self.shift else None,
            images=schemas.IMAGES.of(self.images.assign(file=self.images["image"])),
            provenance=self.provenance.anonymous(),
        )

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write the tables, masks, figures and HTML page, and return the page's path.

        Args:
            folder: where to write. An earlier result there is replaced.
            pictures: if False, no file holds any of the images, the name of one, or the value of
                a column.
        """
        from freq_shortcuts.results import save_audit

        return save_audit(self, Path(folder).expanduser(), pictures)

    def log_to_mlflow(self, step: int | None = None) -> None:
        """Log the verdicts and their figures into the caller's active run, under `shortcuts/`.

        Args:
            step: of the metrics, such as the epoch.
        """
        from freq_shortcuts.results import log_audit_to_mlflow

        log_audit_to_mlflow(self, step)

    def _repr_html_(self) -> str:
        from freq_shortcuts.results import audit_as_html

        return audit_as_html(self)

    def _repr_markdown_(self) -> str:
        from freq_shortcuts.results import audit_as_markdown

        return audit_as_markdown(self)

    def write(self, empty_folder: Path) -> None:
        """Write the numbers into a folder that is being filled."""
        write_fields(vars(self), empty_folder)

    def store(self, folder: Path) -> None:
        """Replace any result in the `folder` with these numbers alone, and no report."""
        with result_folder(folder) as scratch:
            self.write(scratch)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Return the result that this release, or an earlier one, has stored in the `folder`."""
        fields = read_fields(Path(folder).expanduser())
        result = cls(**fields)
        if "shift" not in fields and (accuracy := result.shifted_accuracy):
            shifted_recall = result.recall[result.recall["images"] == SHIFTED]
            shift = Shift.of_format_4(accuracy, result.test_recall, shifted_recall)
            result = replace(result, shift=shift)
        return result if "accepted" in fields else with_decisions_of_format_3(result)


def _balanced_accuracy(recall: pd.DataFrame) -> Estimate:
    """Return the mean of the classes' recalls, with its interval."""
    rates = recall["recall"].to_numpy(float)
    return Estimate(*mean_of_rates(rates, recall["n_units"].to_numpy(float)))


def by_urgency(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the shortcuts by severity, and then the other verdicts by their gap.

    A class with a source of its own, or that others collapse into, precedes those that it harms.
    """
    urgency = verdicts["verdict"].map({name: place for place, name in enumerate(VERDICTS)})
    harms_others = verdicts["own_source"] | (verdicts["reason"] == "absorbs")
    keys: list[pd.Series] = [
        urgency.fillna(len(VERDICTS)),
        ~harms_others,
        -verdicts["severity"],
        -verdicts["gap"],
    ]
    return verdicts.iloc[np.lexsort([key.to_numpy(float) for key in reversed(keys)])]
