"""The last step of an audit: gathering the result."""

import importlib.metadata
import os
import platform
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.calibration import Calibration
from freq_shortcuts.auditing.rating import Ratings
from freq_shortcuts.auditing.robustness import Robustness
from freq_shortcuts.auditing.searching import Searches, Shortlist
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.base.version import VERSION
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.search.completion import find_pattern
from freq_shortcuts.search.marks import find_marks
from freq_shortcuts.search.ranking import Candidate
from freq_shortcuts.search.scores import FrequencyScores
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.inpainting import inpainted
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.spectrum.spikes import spikes
from freq_shortcuts.verdicts.findings import Findings, by_urgency
from freq_shortcuts.verdicts.wording import FREQUENCY_COLUMNS, listed_frequencies

_EXAMPLES = 3
_PACKAGES = ("torch", "torchvision", "timm", "numpy", "pandas", "optuna", "kedro", "mlflow")


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Findings):
    """What `audit` returns. Its attributes are those of `Findings`."""

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, masks, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.audit_exhibits import audit_exhibits
        from freq_shortcuts.report.page import Report

        return Report(self, audit_exhibits(self)).save(Path(folder).expanduser())


def versions() -> dict[str, str]:
    found = {"freq_shortcuts": VERSION, "python": platform.python_version()}
    for name in _PACKAGES:
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def gather_result(
    task: AuditTask,
    adcs: Tensor,
    scores: FrequencyScores,
    searches: Searches,
    shortlist: Shortlist,
    calibration: Calibration,
    ratings: Ratings,
    verdicts: pd.DataFrame,
    transfer: pd.DataFrame,
    robustness: Robustness,
) -> AuditResult:
    subject, grid = task.subject, task.subject.evaluator.grid
    task.runner.close()
    model = subject.model
    known = isinstance(model, Classifier)
    about = {
        "model": model.name if isinstance(model, Classifier) else type(model).__name__,
        "image_shape": list(task.images.shape),
        "images": len(task.images),
        "accuracy": task.accuracy,
        "warnings": task.warnings,
        "skipped": dict(getattr(subject.images, "skipped", ())),
        "grouped": task.images.groups is not None,
        "preprocessing": model.preprocessing.in_words() if isinstance(model, Classifier) else None,
        "seed": task.seed,
        "budget": task.budget,
        "device": subject.evaluator.device.type,
        "outputs": subject.evaluator.outputs,
        "predict_among": "all" if subject.evaluator.among_all else "mapped",
        "thresholds": calibration.thresholds.model_dump(),
        "tuned_rule": calibration.rule.model_dump(),
        "settings": task.settings.model_dump(mode="json"),
        "data_fingerprint": task.images.fingerprint(),
        "weights_fingerprint": model.fingerprint() if known else None,  # type: ignore[attr-defined]
        "versions": versions(),
    }
    illustrated = by_urgency(verdicts)["label"][: task.settings.illustrated].tolist()
    marks = _marks(task)
    return AuditResult(
        verdicts=verdicts,
        rates=ratings.rates,
        frequencies=_frequencies(task, shortlist, verdicts),
        trials=calibration.trials,
        transfer=transfer,
        recall=robustness.recall,
        heat_maps=robustness.heat_maps,
        masks={
            name: {
                top: grid.to_map(torch.stack([s.masks[top] for s in found]))
                for top in found[0].masks
            }
            for name, found in searches.items()
        },
        tested_masks=grid.to_map(torch.stack([chosen.mask for chosen in shortlist.chosen])),
        marks=grid.to_map(marks),
        patterns=_patterns(task, shortlist, verdicts, marks),
        scores=scores,
        adcs=adcs,
        examples={label: _examples(task, label, shortlist.chosen[label]) for label in illustrated},
        about=about,
    )


def _marks(task: AuditTask) -> Tensor:
    """`[K, F]`, from all the audited images, which show more than the search half did."""
    marks = torch.zeros(len(task.images.class_names), task.subject.evaluator.grid.count).bool()
    for label, row in enumerate(marks):
        for mark in find_marks(task.sample(task.images, label), task.seed):
            row |= mark.mask
    return marks


def _patterns(
    task: AuditTask, shortlist: Shortlist, verdicts: pd.DataFrame, marks: Tensor
) -> dict[int, Pattern]:
    """A pattern that has nothing in common with the tested mask is not what the model uses."""
    patterns, grid = {}, task.subject.evaluator.grid
    for label in verdicts.query("verdict == 'shortcut'")["label"]:
        if marks[label].any():
            tested = shortlist.chosen[label].mask
            found = find_pattern(tested | marks[label], *task.sample(task.images, label).tensors())
            if (grid.from_map(found.mask) & tested).any():
                patterns[label] = found
    return patterns


def _frequencies(task: AuditTask, shortlist: Shortlist, verdicts: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for label in verdicts.query("verdict == 'shortcut'")["label"]:
        sample = task.sample(task.images, label)
        about = {"class": task.images.class_names[label], "label": label}
        found = spikes(*sample.tensors())
        listed = listed_frequencies(shortlist.chosen[label], found, task.subject.evaluator.grid)
        rows += [about | row for row in listed]
    return pd.DataFrame(rows, columns=["class", "label", *FREQUENCY_COLUMNS])


def _examples(task: AuditTask, label: int, chosen: Candidate) -> Tensor:
    """The class's first held-out images, and not its most telling ones."""
    images = task.held_out
    whole = images.of_class(label).inputs(slice(_EXAMPLES)).float()
    kept = filtered(whole, chosen.mask)
    removed = inpainted(whole, chosen.mask) if chosen.marked else whole - kept
    views = images.denormalise(torch.stack([whole, kept, removed]))
    if images.normalised:  # the normalisation is unknown
        views = (views - views[0].min()) / (views[0].max() - views[0].min()).clamp(min=1e-12)
    pattern = 0.5 + kept / (
        2 * kept.abs().amax((1, 2, 3), keepdim=True) + 1e-4 * whole.abs().max() + 1e-30
    )
    views = torch.cat([views, pattern[None]])
    channels = 3 if views.shape[2] == 3 else 1
    return (views[:, :, :channels] * 255).round().clamp(0, 255).to(torch.uint8)
