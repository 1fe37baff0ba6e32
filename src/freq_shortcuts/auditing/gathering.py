"""The steps of an audit that run no model: judging, and putting the result together."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.affected_images import carriers, one_for_a_pair, strengths_by_class
from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.explaining import explain
from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.threshold_selection import chosen_in, thresholds_of
from freq_shortcuts.auditing.verdicts.columns import associations, column_sentences
from freq_shortcuts.auditing.verdicts.expected_accuracy import expected_accuracy
from freq_shortcuts.auditing.verdicts.judging import judge
from freq_shortcuts.auditing.verdicts.measures import UNEDITED, edit_effects
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.binding import Binding
from freq_shortcuts.paper.masks import Masks
from freq_shortcuts.paper.rule import Rule, paper_columns
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import FINDINGS, IMAGES, RATES, RECALL, TRANSFER, VERDICT_TABLE
from freq_shortcuts.utils.version import versions


def judge_classes(
    observations: pd.DataFrame, trials: pd.DataFrame, audit: AuditSettings
) -> pd.DataFrame:
    return judge(observations, thresholds_of(trials, audit), audit.alpha)


def gather_result(
    judgements: pd.DataFrame,
    observations: pd.DataFrame,
    evidence: Evidence,
    trials: pd.DataFrame,
    audited: ImageSet,
    binding: Binding,
    plan: Plan,
    audit: AuditSettings,
    seed: int,
) -> Outcome:
    """Without the paper's measures."""
    named = judgements.assign(display_name=binding.display_names, paper_measures="skipped")
    verdicts = VERDICT_TABLE.of(named)
    lists = _list_images(verdicts, evidence, audited, plan, audit.illustrated)
    remarks = column_sentences(lists["columns"])
    sentences = [f"{s} {remarks.get(n, '')}".strip() for n, s in enumerate(verdicts["sentence"])]
    effects = edit_effects(observations, audit.alpha).join(verdicts["class"], on="label")
    shifted = evidence.recall[evidence.recall["images"] == "shifted"]
    expected = expected_accuracy(judgements, plan.recall["n_units"].to_numpy(), shifted)
    about = {
        "seed": seed,
        "expected_accuracy": vars(expected),
        "thresholds": dict(thresholds_of(trials, audit)),
        "tuned_rule": {},
        "settings": audit.model_dump(mode="json"),
        "versions": versions(),
    }
    outcome = Outcome(
        verdicts=verdicts.assign(sentence=sentences),
        rates=RATES.of(),
        recall=RECALL.of(pd.concat([plan.recall, evidence.recall])),
        trials=trials[(trials["study"] == "rule") | (not audit.fixes_thresholds)],
        transfer=TRANSFER.of(),
        masks={},
        scores=None,
        adcs=None,
        heat_maps=None,
        about=binding.about | plan.about | about,
        observations=observations,
        findings=FINDINGS.of(effects[effects["edit"] != UNEDITED]),
        by_source=evidence.by_source,
        differences=evidence.differences,
        levels=evidence.gaps.levels,
        left_out=evidence.left_out,
        **explain(verdicts, evidence, audited, audit.illustrated, seed),
        **lists,
    )
    return outcome if audit.pictures else outcome.without_pictures()


def _list_images(
    verdicts: pd.DataFrame, evidence: Evidence, images: ImageSet, plan: Plan, illustrated: int
) -> dict[str, Any]:
    """The fields `images`, `columns` and `galleries` of the result."""
    assert images.logits is not None
    count, names = len(verdicts), pd.Series([*images.class_names, "(another output)"])
    flagged = by_urgency(verdicts[verdicts["verdict"] == "shortcut"])["label"].tolist()
    causes = {n: verdicts["cause"][n] for n in one_for_a_pair(flagged, evidence.differences, count)}
    answers = names[images.logits.argmax(1).clamp(max=count).numpy()].array
    table = pd.DataFrame({"file": plan.files, "predicted": answers})
    listed, galleries = carriers(table, images, evidence.gaps.strengths, causes, illustrated)
    reliance = evidence.reliance
    if count == 2 and reliance:
        reliance = dict.fromkeys(range(2), torch.cat(list(reliance.values())))
    resting = {(label, image) for label, rows in reliance.items() for image in rows.tolist()}
    pairs = zip(listed["cue_label"], listed["image"], strict=True)
    listed["relies"] = [pair in resting if pair[0] in reliance else None for pair in pairs]
    labels, groups = images.labels.numpy(), None if images.groups is None else images.groups.numpy()
    strengths = strengths_by_class(listed, count)
    columns = associations(plan.columns, labels, images.class_names, strengths, groups)
    return {"images": IMAGES.of(listed), "columns": columns, "galleries": galleries}


@dataclass(frozen=True, eq=False)
class Searched(Record):
    """The paper's scores, and the masks of every search. Without its measures, both are empty."""

    scores: FrequencyScores | None
    masks: Masks


@dataclass(frozen=True, eq=False)
class Rated(Record):
    """What the model makes of filtered images, and of images with one wave added."""

    rates: pd.DataFrame
    transfer: pd.DataFrame
    heat_maps: Tensor | None


def add_the_papers_measures(
    result: Outcome, adcs: Tensor | None, searched: Searched, rated: Rated, audit: AuditSettings
) -> Outcome:
    result = replace(result, heat_maps=rated.heat_maps)
    if searched.scores is None:
        return result
    rule = chosen_in(result.trials, Rule)
    columns = paper_columns(rated.rates, audit.paper_rule, rule)
    return replace(
        result,
        verdicts=VERDICT_TABLE.of(result.verdicts.assign(paper_measures="measured", **columns)),
        rates=rated.rates,
        transfer=rated.transfer,
        masks=searched.masks,
        scores=searched.scores,
        adcs=adcs,
        about=result.about | {"tuned_rule": dict(rule)},
    )
