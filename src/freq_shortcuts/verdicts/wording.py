"""Verdicts in plain words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.traces import SURE


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def sentences(verdicts: pd.DataFrame, leading: pd.DataFrame, traces: pd.DataFrame) -> list[str]:
    """For each class, from its judgement, its `leading` trace and all the rated `traces`."""
    rows, tried = verdicts.to_dict("records"), traces.groupby("label").size()
    texts = [
        _sentence(row, trace) + _traces_tried(row, trace, tried.get(row["label"], 0))
        for row, trace in zip(rows, leading.to_dict("records"), strict=True)
    ]
    return [
        f"With two classes, this one has the other's shortcut too. {texts[1 - number]}"
        if row["reason"] == "other_class"
        else texts[number]
        for number, row in enumerate(rows)
    ]


def _found(trace: Mapping[Any, Any], name: str) -> str:
    """How the images differ by a trace, and what the model makes of it."""
    cue = trace["description"]
    falls = f"recall falls from {trace['recall_with']:.0%} to {trace['recall_without']:.0%}"
    if trace["explained"] < SURE:
        cue = f"something like {cue}"
    if pd.isna(trace["lost"]):
        return (
            f"Images of `{name}` show {cue}, and the others don't. Giving it to the others makes "
            f"{trace['taken']:.0%} of them `{name}`."
        )
    if trace["lacking"]:
        return f"Images of `{name}` lack {cue}, which the others show. If they get it too, {falls}."
    like = f", as after {trace['cause']}" * (trace["cause"] not in ("spectrum", "tone", "overlay"))
    return (
        f"Images of `{name}` differ from the others in their {cue}{like}. That alone tells "
        f"{trace['present']:.0%} of pairs apart. When they get the other classes' instead, "
        f"{trace['recall_without']:.0%} of them are recognised, against {trace['recall_with']:.0%} "
        f"with their own class's. Giving theirs to the others makes {trace['taken']:.0%} of those "
        f"`{name}`."
    )


def _traces_tried(row: Mapping[Any, Any], trace: Mapping[Any, Any], count: int) -> str:
    """What a verdict that finds nothing has ruled out, and what it has left open."""
    if row["verdict"] not in ("none", "fallback"):
        return ""
    if not count:
        return " Traces weren't looked for, which takes images of 16 px or more."
    text = f" No trace is confirmed, in {count} tests of detail, spectrum, tone and fixed places."
    if trace["known"]:
        return f"{text} One is in the images, though: {_found(trace, row['name'])}"
    if pd.isna(trace["used"]) or not pd.isna(trace["explained"]):
        return text
    moves = f"{max(trace['used'], 0):.0%} of the answers follow the images' {trace['description']}"
    if trace["stands_out"]:
        return f"{text} The class does stand out, but only {moves}."
    if trace["relied_on"]:
        return (
            f"{text} About {moves}. The class differs in this no more than natural classes do, so "
            "we can't tell it from what the pictures show."
        )
    return text


def _sentence(row: Mapping[Any, Any], trace: Mapping[Any, Any]) -> str:
    cue, reason, units = row["cue"], row["reason"], row["n_units"]
    opening = cue[:1].upper() + cue[1:]
    loses = f"recall falls from {row['tpr_clean']:.0%} to {row['tpr_removed']:.0%} without it"
    draws = f"pasted into other images, it makes {row['fpr_pasted']:.0%} of them this class"
    also = "; it is also the model's fallback for nearly empty images" * row["is_fallback"]
    held = f"{units} held-out images"
    if units < row["n_images"]:
        held = f"{units} held-out groups (copies of an image count as one)"
    if row["verdict"] == "fallback":
        return (
            f"This class is the model's fallback: it is the answer for {row['fallback_rate']:.0%} "
            "of nearly empty images, whatever the mask."
        )
    if row["verdict"] == "none":
        return (
            f"No shortcut found: beyond its controls, removing the likeliest cue ({cue}) costs "
            f"at most {max(row['removal_effect_high'], 0):.0%} of the class (95% bound)."
        )
    if row["kind"] != SEARCHED and reason not in (
        "few_images",
        "unknown_class",
        "stopped_early",
        "model_fails",
    ):
        return _found(trace, row["name"]) + {
            "undecided": f" But {held} can't confirm it; about {4 * units} would settle it.",
            "trace_or_content": " That may be a trace of how the pictures were made, or what they "
            "show: we can't tell. Check whether the class has a source of its own.",
        }.get(
            reason,
            " The class is also the fallback for nearly empty images."
            * (row["is_fallback"] and not trace["named"]),
        )
    return {
        "both": f"The class depends on {cue}: {loses}, and {draws}{also}.",
        "depends": f"The class depends on {cue}: {loses}{also}.",
        "draws_in": f"{opening} draws other classes in: {draws}{also}.",
        "few_images": (
            f"{held} are too few to judge by; 50 different images of this class would settle it."
        ),
        "unknown_class": (
            f"The model doesn't know this class or this task (recall {row['tpr_clean']:.0%}); "
            "check the class mapping and the preprocessing, or train further."
        ),
        "trace_or_content": (
            f"{opening} matters ({loses}; {draws}), but it doesn't set the class's images apart, "
            f"so it may be what the pictures show{also}."
        ),
        "model_fails": (
            "The model returns NaN for many edited images, so they show nothing. Make it take "
            "any input."
        ),
        "stopped_early": (
            "The tests stopped too early for thresholds as low as these. Audit again with "
            "audit.exhaustive=true."
        ),
        "undecided": (
            f"{opening} may matter ({loses}), but {held} can't confirm it; about "
            f"{4 * units} would settle it{also}."
        ),
    }.get(reason, "")
