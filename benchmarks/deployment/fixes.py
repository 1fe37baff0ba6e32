"""What training on model-labelled images gains, and whether the proof says so.

It follows a user who gives no labels, is asked for 20 to test the fix, and runs it again. Another
labels the 20 images that the first audit asks for, before the training.
"""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

import freq_shortcuts as fs
from benchmarks.deployment.features import features_of, images_of
from benchmarks.deployment.scenarios import settings_of
from benchmarks.runner import each
from benchmarks.sources import truth
from benchmarks.sources.cases import Case, files_of
from benchmarks.tables import keep, show
from freq_shortcuts.auditing.differences import gaps_of
from freq_shortcuts.auditing.proof import proof_of
from freq_shortcuts.auditing.sampling import sample_images
from freq_shortcuts.auditing.shifted.estimating import estimate_shift
from freq_shortcuts.auditing.shifted.features import extract_features
from freq_shortcuts.auditing.shifted.predictions import predict_shifted
from freq_shortcuts.auditing.steps import Extras, run_audit
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.labelling import UNLABELLED
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.unlabelled import relabelled
from freq_shortcuts.models.binding import BoundModel, bind_model_to_images
from freq_shortcuts.models.reference import Reference, ReferenceChoice, load_reference
from freq_shortcuts.training.adaptation import ShiftedWork, lent_with_guesses
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.retraining import Treatment, train_with_remedy
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.training.treatments import retest_images
from freq_shortcuts.utils.fingerprints import derived_seed

CLASSES = {"leaves": 2, "solar_cells": 2, "blood": 2, "aerial": 3, "office": 3}
SEEDS = (0, 1, 2)
_MOST_SHIFTED = 300
_RECIPE = {"epochs": 15, "batch_size": 16, "learning_rate": 0.02, "schedule": "cosine", "size": 32}
_TRAINING = TrainingSettings.parse(
    _RECIPE | {"architecture": {"width": 8}, "augmentation": "crop_flip"}
)
_SETTINGS = fs.AuditSettings(paper=False, illustrated=0, stop_near_chance=False)
_HARMLESS = 0.1  # of the accuracy
_A_GAIN = 0.05


@dataclass(frozen=True, eq=False)
class _StoredReference(Reference):
    """The default reference model, which looks up the features that it has computed before."""

    set: str = ""

    @cached_property
    def _rows(self) -> dict[int, int]:
        paths = tuple(images_of(self.set)["path"])
        files = ImageFiles(paths, torch.zeros(len(paths), dtype=torch.long), ("any",))
        return {key: row for row, key in enumerate(_keys(files.prepared(self.preprocessing)))}

    def features(self, images: ImageSet, *_: object) -> torch.Tensor:
        return torch.tensor(features_of(self.set)[[self._rows[key] for key in _keys(images)]])


def _keys(images: ImageSet) -> list[int]:
    return [zlib.crc32(pixels.numpy().tobytes()) for pixels in images.store[images.rows]]


def cases() -> Iterator[Case]:
    for (name, count), kind, number in itertools.product(
        CLASSES.items(), ("confounded", "one_source"), SEEDS
    ):
        seed = derived_seed("rated deployment fixes", name, kind, number)
        rng = np.random.default_rng(seed)
        labels = sorted(rng.permutation(sorted(set(files_of(name)["label"])))[:count].tolist())
        home, away = rng.permutation(sorted(set(files_of(name)["source"]))).tolist()
        sources = dict.fromkeys(labels, (home,))
        if kind == "confounded":
            sources[labels[rng.integers(count)]] = (away,)
        tested = (home, away) if kind == "confounded" else (home,)
        yield Case(f"{name}-{kind}-{number}", name, kind, "small", 32, seed, sources, tested)


def _estimate(model: BoundModel, images: ImageSets, choice: ReferenceChoice):
    sample = sample_images(model, images, None, _SETTINGS, 0)
    predictions = predict_shifted(model, images, sample)
    features = extract_features(choice, model, images, sample, gaps_of(sample), predictions)
    shift = estimate_shift(predictions, features, sample, _SETTINGS).shift
    return shift, ShiftedWork(predictions, features, sample)


@torch.no_grad()
def _is_right(model: fs.Classifier, files: ImageFiles) -> pd.Series:
    images = files.prepared(model.preprocessing)
    return pd.Series(model(images.inputs()).argmax(1) == images.labels, images.labels.numpy())


def fix(case: Case) -> pd.DataFrame:
    setting = next(settings_of(case))
    pool = setting.pools["another"].sample(frac=1, random_state=0)
    # A verdict needs 20 groups of a class, so the test set gets all that the deployment doesn't.
    at_home = setting.pools["same"]
    spare = at_home[~at_home["group"].isin(pool["group"])]
    test = truth.as_files(case, pd.concat([setting.test, spare]))
    training = truth.images_of(case, learned=True)
    labelled = truth.as_files(case, pool.head(_MOST_SHIFTED))
    names = (*labelled.class_names, UNLABELLED)

    def with_labels(paths: list[str]) -> ImageFiles:
        is_known = torch.tensor([str(path) in paths for path in labelled.paths])
        return relabelled(labelled, labelled.labels.where(is_known, len(names) - 1), names)

    choice = ReferenceChoice()
    vars(choice)["reference"] = _StoredReference(load_reference().model, case.set)
    first = bind_model_to_images(train(training, _TRAINING, seed=case.seed), test)
    images = ImageSets.of(train=training, test=test, shifted=with_labels([]))
    shift, work = _estimate(first, images, choice)

    def retrained(treatment: Treatment) -> BoundModel:
        mode = MitigationSettings(mode="retrain")
        model = train_with_remedy(first, treatment, None, mode, _TRAINING, case.seed)
        return bind_model_to_images(model, test)

    treatment = Treatment(lent_with_guesses(images, work, 0), None, None, is_model_labelled=True)
    lent = treatment.images["lent"]
    new = retrained(treatment)
    true_labels = labelled.labels[[labelled.paths.index(path) for path in lent.paths]]
    every_label = treatment.images.having(lent=replace(lent, labels=true_labels))
    best = retrained(Treatment(every_label, None, None))

    asked = images.having(shifted=with_labels(shift.to_label["path"].tolist()))
    informed = lent_with_guesses(asked, _estimate(first, asked, choice)[1], 0)
    with_20_labels = retrained(Treatment(informed, None, None, is_model_labelled=True))

    retest = retest_images(treatment, work.predictions)
    answered = with_labels(_estimate(new, retest, choice)[0].to_label["path"].tolist())
    before, after = (
        run_audit(model, sets.having(shifted=answered), _SETTINGS, 0, Extras(reference=choice))
        for model, sets in ((first, images), (new, retest))
    )
    groups = pool["group"][pool["path"].isin(lent.paths)]
    rated = truth.as_files(case, pool[~pool["group"].isin(groups)])
    row = {"case": case.name, "set": case.set, "kind": case.kind, "first_outcome": shift.outcome}
    models = {"no_fix": first, "no_labels": new, "20_labels": with_20_labels, "every_label": best}
    for name, model in models.items():
        right, at_home = (_is_right(model.classifier, files) for files in (rated, test))
        row[name] = right.mean()
        row[f"{name}_test"] = at_home.mean()
        row[f"{name}_drop"] = at_home.groupby(level=0).mean()[right.index].mean() - right.mean()
    proof = proof_of(before, after)
    row |= {"guesses_right": (lent.labels == true_labels).float().mean().item()}
    row |= {"failed_with_labels": before.shift.outcome, "holds_after": after.shift.outcome}
    row |= {"open_after": " ".join(f"{each.kind}:{each.cause}" for each in after.gate)}
    return pd.DataFrame([row | {"outcome": proof.outcome, "why": proof.why}])


def _gains(rows: pd.DataFrame) -> pd.Series:
    means = rows[["no_fix", "no_labels", "20_labels", "every_label", "guesses_right"]].mean()
    gains = {"models": len(rows), **means}
    for name in ("no_labels", "20_labels"):
        gap = means["every_label"] - means["no_fix"]
        gains[f"{name} closed"] = (means[name] - means["no_fix"]) / gap
        gains[f"{name} harmed"] = (rows[name] < rows["no_fix"] - _A_GAIN).sum()
    return pd.Series(gains)


def report(table: pd.DataFrame) -> None:
    """`mitigate` trains only where the first outcome is `fails`. Here the others are too."""
    for key in ("first_outcome", "set", "kind"):
        show(f"Accuracy by {key}", table.groupby(key).apply(_gains).reset_index())
    show("Accuracy in all", _gains(table).to_frame().T)
    is_true = (table["no_labels_drop"] <= _HARMLESS) & (table["no_fix_drop"] > _HARMLESS)
    is_true &= table["no_labels"] - table["no_fix"] >= _A_GAIN
    show("Outcomes", pd.crosstab(is_true.rename("a true fix"), table["outcome"]).reset_index())


if __name__ == "__main__":
    keep(found := each(fix, ((case.name, (case,)) for case in cases())), "deployment_fixes")
    report(found)
