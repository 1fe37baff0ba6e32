"""From the evidence to a result with its verdicts. No model is run."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import torch

from freq_shortcuts.auditing.affected_images import (
    carriers,
    class_examples,
    one_for_a_pair,
    strengths_by_class,
)
from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.explaining import explain
from freq_shortcuts.auditing.provenance import AuditProvenance, RecordedSettings
from freq_shortcuts.auditing.recall import SHIFTED
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.result import ANOTHER_OUTPUT
from freq_shortcuts.auditing.threshold_selection import thresholds_of
from freq_shortcuts.auditing.verdicts.columns import associations, column_sentences
from freq_shortcuts.auditing.verdicts.expected_accuracy import expected_accuracy
from freq_shortcuts.auditing.verdicts.judging import judge
from freq_shortcuts.auditing.verdicts.measures import UNEDITED, edit_effects
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.schemas import FINDINGS, IMAGES, RATES, RECALL, TRANSFER, VERDICT_TABLE
from freq_shortcuts.utils.statistics import Estimate
from freq_shortcuts.utils.version import versions


def judged_result(
    observations: pd.DataFrame,
    evidence: Evidence,
    sample: AuditSample,
    trials: pd.DataFrame,
    settings: AuditSettings,
) -> AuditResult:
    """Return the result with its verdicts and their explanation, but not the paper's measures."""
    thresholds = thresholds_of(trials, settings)
    judgements = judge(observations, thresholds, settings.alpha)
    verdicts = VERDICT_TABLE.of(
        judgements.assign(display_name=evidence.display_names, paper_measures="skipped")
    )
    effects = edit_effects(observations, settings.alpha).join(verdicts["class"], on="label")
    explanation = explain(verdicts, evidence.proposals, sample, settings.illustrated)
    if settings.fixes_thresholds:  # a run from the node `judge` may still have the verdict's trials
        trials = trials[trials["study"] == "rule"]
    result = AuditResult(
        verdicts=verdicts,
        rates=RATES.of(),
        recall=RECALL.of(pd.concat([sample.recall, evidence.sources.recall])),
        frequencies=explanation.frequencies,
        trials=trials,
        transfer=TRANSFER.of(),
        masks={},
        marks=explanation.marks,
        patterns=explanation.patterns,
        scores=None,
        adcs=None,
        heat_maps=None,
        provenance=_provenance(judgements, evidence, sample, thresholds, settings),
        observations=observations,
        findings=FINDINGS.of(effects[effects["edit"] != UNEDITED]),
        by_source=evidence.sources.by_source,
        differences=evidence.proposals.appearance.differences,
        examples=explanation.examples,
        spectra=explanation.spectra,
        samples=explanation.samples,
        class_examples=class_examples(sample.images, explanation.samples),
        confusion=_confusion(sample.images),
        levels=evidence.proposals.gaps.levels,
        left_out=evidence.sources.left_out,
        shift=evidence.sources.shift,
    )
    result = _with_affected_images(result, evidence, sample, settings.illustrated)
    result = _with_columns(result, sample)
    return result if settings.pictures else result.without_pictures()


def _predictions(images: ImageSet) -> np.ndarray:
    """Return the name of the class that the model predicts for each image."""
    assert images.logits is not None
    names = np.array([*images.class_names, ANOTHER_OUTPUT], dtype=object)
    return names[images.logits.argmax(1).clamp(max=len(images.class_names)).numpy()]


def _confusion(images: ImageSet) -> pd.DataFrame:
    """Return the `count` of the images for each `class` and what they are `predicted` as."""
    classes = np.array(images.class_names, dtype=object)[images.labels.numpy()]
    pairs = pd.DataFrame({"class": classes, "predicted": _predictions(images)}, dtype=str)
    return pairs.value_counts().sort_index().reset_index()


def _provenance(
    judgements: pd.DataFrame,
    evidence: Evidence,
    sample: AuditSample,
    thresholds: Thresholds,
    settings: AuditSettings,
) -> AuditProvenance:
    recall = sample.recall
    further_recall = evidence.sources.recall
    shifted_recall = further_recall[further_recall["images"] == SHIFTED]
    expected = expected_accuracy(judgements, recall["n_units"].to_numpy(), shifted_recall)
    shift = evidence.sources.shift
    if shift and not shift.is_measured and shift.accuracy.value < expected.value:
        expected = Estimate(**vars(shift.accuracy))
    return AuditProvenance(
        **asdict(evidence.description),
        image_shape=sample.images.shape,
        images=len(sample.images),
        accuracy=float(recall["recall"].mean()),
        expected_accuracy=expected,
        warnings=sample.warnings,
        skipped=sample.skipped | evidence.sources.skipped,
        grouped=sample.given_groups is not None,
        synthetic=sample.is_drawn,
        fell_when_mended=sample.fell_when_mended,
        data_fingerprint=sample.fingerprint(),
        budget=evidence.budget,
        seed=sample.seed,
        thresholds=dict(thresholds),
        tuned_rule={},
        settings=RecordedSettings(**settings.model_dump(mode="json")),
        versions=versions(),
    )


def _with_affected_images(
    result: AuditResult, evidence: Evidence, sample: AuditSample, illustrated: int
) -> AuditResult:
    """Return the result with its `images` and `galleries`, which show who carries each shortcut."""
    images = sample.images
    verdicts = result.verdicts
    classes = len(verdicts)
    flagged = by_urgency(verdicts[verdicts["verdict"] == "shortcut"])["label"].tolist()
    shown = one_for_a_pair(flagged, result.differences, classes)
    causes = {label: verdicts["cause"][label] for label in shown}
    table = pd.DataFrame({"file": sample.files, "predicted": _predictions(images)})
    strengths = evidence.proposals.gaps.strengths
    listed, galleries = carriers(table, images, strengths, causes, illustrated)
    listed["relies"] = _relies(listed, evidence.reliance, classes)
    return replace(result, images=IMAGES.of(listed), galleries=galleries)


def _relies(
    listed: pd.DataFrame, reliance: dict[int, torch.Tensor], classes: int
) -> list[bool | None]:
    """Return whether each row's prediction needs its shortcut, or None if that wasn't measured."""
    relying = {label: set(rows.tolist()) for label, rows in reliance.items()}
    if classes == 2 and relying:  # they have one shortcut
        relying = dict.fromkeys(range(2), set().union(*relying.values()))
    return [
        image in relying[label] if label in relying else None
        for label, image in zip(listed["cue_label"], listed["image"], strict=True)
    ]


def _with_columns(result: AuditResult, sample: AuditSample) -> AuditResult:
    """Return the result with the list's `columns` that go with a class, and a remark on each."""
    images = sample.images
    groups = None if images.groups is None else images.groups.numpy()
    strengths = strengths_by_class(result.images, len(images.class_names))
    labels = images.labels.numpy()
    columns = associations(sample.columns, labels, images.class_names, strengths, groups)
    remarks = column_sentences(columns)
    sentences = [
        f"{sentence} {remarks.get(label, '')}".strip()
        for label, sentence in enumerate(result.verdicts["sentence"])
    ]
    return replace(result, columns=columns, verdicts=result.verdicts.assign(sentence=sentences))
