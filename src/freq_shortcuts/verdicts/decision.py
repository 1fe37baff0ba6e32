"""How the evidence combines into a verdict. No model is run here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.schemas import FINDINGS, JUDGEMENTS, OBSERVATIONS
from freq_shortcuts.verdicts.evidence import evidence_of
from freq_shortcuts.verdicts.findings import measured
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.statistics import holm
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.traces import leading, rated
from freq_shortcuts.verdicts.wording import sentences

FEWEST_IMAGES = 10
VERDICTS = ("shortcut", "inconclusive", "fallback", "none")  # by urgency
_FEW_FREQUENCIES = 12
_PART = 0.25  # of the images, lost and drawn in alike, for a trace to do `both`
_DRAWS_LESS = (
    -0.15
)  # a mask that draws in so much less than its controls do is part of the pictures
_MOST_FAILED = 0.2  # of the evaluations of a cue
_LEAST_LEAD = 0.2  # of the clean TPR over the clean FPR, for a class that the model knows


def judge(
    observations: Any,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """A row for each class: its verdict, and the figures behind it. No model is run.

    Args:
        observations: an audit's result, or its table `observations`.
        thresholds: as in docs/verdicts.md. Those left out have their shipped values.
        alpha: the chance of any false claim among all the classes.
    """
    table = getattr(observations, "observations", observations)
    if not set(OBSERVATIONS.columns) <= set(getattr(table, "columns", ())):
        raise InputError("These are no observations. Pass a result, or result.observations.")
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a chance between 0 and 1, such as 0.05.")
    if not isinstance(thresholds, Thresholds | Mapping | None):
        raise InputError(f"thresholds is {thresholds!r}. Name them, as in {{'removal': 0.4}}.")
    return judged(table, Thresholds.parse(thresholds), alpha)[0]


def judged(
    observations: pd.DataFrame, thresholds: Thresholds, alpha: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The judgements, and the findings: a row for each class and kind of cue."""
    if observations.empty:
        raise InputError("There are no observations: format 1 kept none. Run the audit again.")
    findings = FINDINGS.of(measured(observations).assign(confirmed=False))
    evidence = evidence_of(observations[observations["kind"] == SEARCHED])
    searched = findings[findings["kind"] == SEARCHED].set_index("label")
    evidence = evidence.join(searched["present_p"], on="label")
    edited = observations[observations["edit"].isin(["removed", "pasted"])]
    failed = edited["margin"].isna().groupby([edited["label"], edited["kind"]]).mean()
    evidence["failed"] = evidence["label"].map(failed.groupby("label").max())
    traces = rated(findings, thresholds, len(evidence))
    lead = leading(traces).reindex(evidence["label"]).set_axis(evidence.index)
    table = evidence.drop(columns="cause").join(decide(evidence, thresholds, alpha, lead))
    # Each finding's test is as strict as the strictest step of Holm's, but for a class's best.
    bar = lead["claim"].clip(lower=alpha / 2 / len(table)).where(table["by_trace"], 0.0)
    held = traces["passes"] & (traces["claim"] <= traces["label"].map(bar.set_axis(table["label"])))
    masks = (findings["kind"] == SEARCHED) & findings["label"].isin(
        table["label"][table["by_mask"]]
    )
    findings.loc[traces.index, "cause"] = traces["cause"]
    findings["confirmed"] = masks | held.reindex(findings.index, fill_value=False)
    table["sentence"] = sentences(table, lead, traces)
    return JUDGEMENTS.of(table.rename(columns={"name": "class"})), findings


def near_chance(accuracy: float, classes: int) -> bool:
    """Whether a balanced accuracy is too low for the model to be said to know the task."""
    chance = 1 / classes
    return accuracy < chance + min(0.2 * (1 - chance), 2 * chance)


def _known(e: pd.DataFrame) -> pd.Series:
    few = e["n_units"] < FEWEST_IMAGES
    known = (e["tpr_clean"] - e["fpr_clean"] >= _LEAST_LEAD) & ((e["known_p"] <= 0.05) | few)
    return known & (not near_chance(e["tpr_clean"].mean(), len(e)))


def _like_content(e: pd.DataFrame, alpha: float, thresholds: Thresholds) -> pd.Series:
    """Masks that matter as any part of a picture does. A mark, or a faint mask, is no such part.

    Of two classes that one frequency tells apart by its phase, one always falls without it.
    """
    plain = ~e["marked"] & ~thresholds.faint_and_telling(e)
    return plain & ((e["present_p"] > alpha) | (e["fpr_effect"] <= _DRAWS_LESS))


def _claims(e: pd.DataFrame, thresholds: Thresholds) -> np.ndarray:
    """`[2, K]`: the p-values of `depends` and `draws_in`, or 1 where the effect is too small.

    Any cue that could be `_like_content` must also be shown to be stronger in the class's images.
    """
    enough = np.where(e["marked"], 0.0, e["tpr_effect_p"])
    present = np.where(e["marked"] | thresholds.faint_and_telling(e), 0.0, e["present_p"])
    tests = [e["removal_effect_p"].to_numpy(), np.maximum(enough, e["fpr_effect_p"])]
    valid = e["complete"] & ~_like_content(e, 1, thresholds)
    large = [thresholds.depends(e) & valid, thresholds.draws_in(e) & valid]
    return np.where(large, np.maximum(tests, present), 1.0)


def confirmed(
    evidence: pd.DataFrame, thresholds: Thresholds, alpha: float, trace_claims: Any = np.nan
) -> tuple[pd.Series, np.ndarray]:
    """Which classes have a shortcut, and their corrected p-values.

    A class's one test is of either claim: that it depends on the mask, or that the mask draws other
    classes in. The choice between two doubles the p-value, and so does that of a trace instead.
    """
    masks = 2 * _claims(evidence, thresholds).min(0)
    p_value = holm(np.where(np.isnan(trace_claims), masks, 2 * np.fmin(masks, trace_claims)))
    return _known(evidence) & (evidence["n_units"] >= FEWEST_IMAGES) & (p_value <= alpha), p_value


def _mask_says_more(e: pd.DataFrame, trace: pd.DataFrame) -> pd.Series:
    """Where both are confirmed. A mask may be the side effect of a named edit or of a label.

    Noise leaves no compact mark. A cue of the user's own kind has no size, and always says more.
    """
    few = e["size"] <= _FEW_FREQUENCIES
    compact = few | (e["cause"] == "band")
    side_effect = trace["named"].eq(True) & ~(compact & (trace["cause"] == "noise"))
    narrow = e["marked"] & ~side_effect & (trace["kind"] != "place")
    vague = (compact & (trace["cause"] == "spectrum")) | (few & (trace["cause"] == "noise"))
    return narrow | (e["size"] == 0) | vague


def decide(
    e: pd.DataFrame, thresholds: Thresholds, alpha: float, trace: pd.DataFrame
) -> pd.DataFrame:
    """The verdicts, from the evidence `e` on each class's mask and from its leading `trace`."""
    classes = len(e)
    shortcut, p_value = confirmed(e, thresholds, alpha, trace["claim"].to_numpy(float))
    claims, strictest = _claims(e, thresholds), alpha / (2 * classes)
    mask_claim = 2 * claims.min(0)
    by_mask = shortcut & (mask_claim <= trace["claim"].fillna(1).clip(lower=strictest))
    by_trace = shortcut & (trace["claim"] <= np.maximum(mask_claim, strictest))
    traced = by_trace & ~(by_mask & _mask_says_more(e, trace))
    lost, drawn = trace["lost"].fillna(0), trace["drawn_in"].fillna(0)
    both = np.where(traced, np.minimum(lost, drawn) >= _PART, claims.max(0) <= strictest)
    partner = ~shortcut & (classes == 2 and bool(shortcut.any()))
    outcomes = [
        (shortcut & both, "shortcut", "both"),
        (shortcut & np.where(traced, lost >= drawn, claims[0] <= claims[1]), "shortcut", "depends"),
        (shortcut, "shortcut", "draws_in"),
        (partner, "shortcut", "other_class"),
        *_unconfirmed(e, thresholds, alpha, trace),
    ]
    conditions, verdicts, reasons = zip(*outcomes, strict=True)
    of_trace = np.maximum(lost / trace["recall_with"].fillna(1).clip(lower=1e-9), drawn)
    severity = np.maximum(_mask_severity(e, thresholds) * by_mask, of_trace * by_trace)
    cause = trace["cause"].where(traced, e["cause"]).where(shortcut, "")
    table = pd.DataFrame(
        {"cause": cause, "severity": severity.clip(0, 1).abs(), "p_value": p_value}
    )
    if partner.any():
        table[:] = table[shortcut].to_numpy().repeat(2, 0)
    about_trace = traced | (~shortcut & ~thresholds.passes(e) & trace["doubtful"].eq(True))
    return table.assign(
        verdict=np.select(conditions, verdicts, "none"),
        reason=np.select(conditions, reasons, ""),
        is_fallback=_is_fallback(e),
        by_mask=by_mask,
        by_trace=by_trace,
        kind=trace["kind"].where(about_trace, SEARCHED),
    )


def _is_fallback(e: pd.DataFrame) -> pd.Series:
    return e["fallback_rate"] >= (1 + 1 / len(e)) / 2


def _mask_severity(e: pd.DataFrame, thresholds: Thresholds) -> pd.Series:
    lost = e["removal_effect"] / e["tpr_clean"].clip(lower=1e-9) * thresholds.depends(e)
    return lost.clip(lower=e["fpr_effect"] * thresholds.draws_in(e))


def _unconfirmed(
    e: pd.DataFrame, thresholds: Thresholds, alpha: float, trace: pd.DataFrame
) -> list[tuple[pd.Series, str, str]]:
    """For a class with no shortcut, the first of these conditions gives a verdict and a reason."""
    known, masked = _known(e), thresholds.passes(e) & e["complete"]
    claimed, doubtful = masked | trace["passes"].eq(True), trace["doubtful"].eq(True)
    within_reach = thresholds.within_reach(e["removal_effect_high"], e["fpr_effect_high"])
    unsettled = (~e["complete"] & within_reach) | trace["unsettled"].eq(True)
    return [
        (e["n_units"] < FEWEST_IMAGES, "inconclusive", "few_images"),
        (e["failed"] > _MOST_FAILED, "inconclusive", "model_fails"),
        (_is_fallback(e) & ~(known & (claimed | doubtful | unsettled)), "fallback", ""),
        (~known, "inconclusive", "unknown_class"),
        (masked & _like_content(e, alpha, thresholds), "inconclusive", "trace_or_content"),
        (unsettled & ~claimed, "inconclusive", "stopped_early"),
        (claimed | (e["removal_effect_high"] >= thresholds.removal), "inconclusive", "undecided"),
        (doubtful, "inconclusive", "trace_or_content"),
        (thresholds.may_be_telling(e), "inconclusive", "undecided"),
    ]
