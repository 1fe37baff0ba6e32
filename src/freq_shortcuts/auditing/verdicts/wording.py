"""Verdicts in plain words. Names stand in backticks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.verdicts.rule import A_REAL_FALL, near_chance

_FEW = 10  # images from another source, which settle a doubt
_NOTICED = 4.5  # the gap from which a sentence tells a difference that the model ignores


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def the_others(names: list[str], label: int) -> str:
    return f"the `{names[1 - label]}` ones" if len(names) == 2 else "the others"


def to_collect(names: list[str], label: int) -> str:
    """The smallest thing that would settle and fix a class."""
    name = f"`{names[label]}`"
    if len(names) == 2:
        other = f"`{names[1 - label]}`"
        return (
            f"about {_FEW} images of {name} from where {other} was photographed, and {_FEW} of "
            f"{other} from where {name} was"
        )
    return (
        f"about {_FEW} images of {name} from where the other classes were photographed, and "
        f"{_FEW} of each other class from where {name} was"
    )


def sentences(table: pd.DataFrame) -> list[str]:
    """For each class, from its measures, its `verdict` and its `reason`."""
    names, elsewhere = list(table["class"]), table["source_recall_without"].mean(skipna=False)
    table = table.assign(at_chance_elsewhere=near_chance(elsewhere, len(table)))
    return [_sentence(row, names, label) for label, row in enumerate(table.to_dict("records"))]


def _sentence(row: Mapping[Any, Any], names: list[str], label: int) -> str:
    name, others, reason = f"`{names[label]}`", the_others(names, label), row["reason"]
    differs = f"The {name} images {row['difference']} {others}."
    if reason == "only_shortcut":
        return (
            f"On the mended images the model is at chance, and recognises {row['recall']:.0%} of "
            f"{name}. It knew only the shortcut, so train it again on mended images."
        )
    if reason == "sources":
        return f"{differs} " * (row["gap"] >= _NOTICED) + _measured(row, name, others)
    if row["verdict"] == "shortcut":
        return f"{differs} {_estimated(row, name, others)}"
    if row["verdict"] == "none":
        start = differs if row["gap"] >= _NOTICED else f"The {name} images don't stand out."
        look = "that" if row["gap"] >= _NOTICED else "its natural look"
        return (
            f"{start} Made like {others}, {row['recall_without']:.0%} of them are called {name}, "
            f"against {row['recall_with']:.0%} before, so {max(row['lost'], 0):.0%} of the class "
            f"rests on {look}."
        )
    units = f"{row['n_units']} held-out " + (
        "images"
        if row["n_units"] == row["n_images"]
        else "groups (copies of an image count as one)"
    )
    return {
        "trace_or_content": f"{differs} {_estimated(row, name, others)} That may come from their "
        f"source or from what they show. To settle it, add {to_collect(names, label)}.",
        "undecided": f"{_elsewhere(row, name)} Those are too few, and 30 would settle it.",
        "few_images": f"{units} are too few to judge by. 50 different images of {name}, of 8 px "
        "or more, would settle it.",
        "unknown_class": f"The model doesn't know this class or this task: it recognises "
        f"{row['recall']:.0%} of {name}. Check the class mapping and the preprocessing.",
        "model_fails": "The model returns NaN for many edited images, so they show nothing. Make "
        "it take any input.",
        "stopped_early": "Too few edits were tried for thresholds as low as these. Audit again "
        "with audit.exhaustive=true.",
    }[reason]


def _estimated(row: Mapping[Any, Any], name: str, others: str) -> str:
    like = [f"as {word}" for word in row["likeness"].split()] or ["like those", f"like {name}"]
    lost, drawn = row["lost"] >= A_REAL_FALL, row["drawn_in"] >= A_REAL_FALL
    left = "only " * lost + f"{row['recall_without']:.0%}" if row["recall_without"] else "none"
    loses = (
        f"Made {like[0]}, {left} of them {'is' if left == 'none' else 'are'} still called {name}."
    )
    draws = f"Made {like[1]}, {row['taken']:.0%} of {others} are called {name}."
    return " ".join([loses] * (lost or not drawn) + [draws] * drawn)


def _elsewhere(row: Mapping[Any, Any], name: str) -> str:
    return (
        f"The model recognises {row['source_recall_with']:.0%} of {name} from its usual source, "
        f"and {row['source_recall_without']:.0%} of the {row['source_n_units']:.0f} from another."
    )


def _measured(row: Mapping[Any, Any], name: str, others: str) -> str:
    text = _elsewhere(row, name)
    if row["verdict"] == "shortcut":
        drawn = f" Of {others} from another source, it calls {row['source_taken']:.0%} {name}."
        drawn *= row["source_drawn_in"] >= A_REAL_FALL
        why = "knew only the shortcut" if row["at_chance_elsewhere"] else "goes by the source"
        return f"{text}{drawn} That settles it: the model {why}."
    if row["source_lost"] >= A_REAL_FALL and row["source_lost_low"] > 0:
        return f"{text} No class went with a source, so that is a shift, and not a shortcut."
    lasts = row["gap"] >= _NOTICED and row["crossed_gap"] >= row["gap"] / 2
    why = "the class has its look in both, so that is its subject"
    return f"{text} That settles it: {why if lasts else 'the model does not go by the source'}."
