"""Verdicts in plain words. Names stand in backticks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL, near_chance
from freq_shortcuts.utils.errors import listing

_FEW = 10  # images from another source, which settle a doubt
_NOTICED = 4.5  # the gap from which a sentence tells a difference that the model ignores
_MOST_NAMED = 3

Row = Mapping[Any, Any]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def quoted(name: object) -> str:
    """Return the user's text in backticks, with nothing in it that would end them."""
    text = " ".join(str(name).replace("`", "'").splitlines())
    return f"`{text}`"


def quoted_names(names: Iterable[object]) -> str:
    """Return the first few names in backticks, and a count of the rest."""
    return listing(map(quoted, names), _MOST_NAMED)


def the_others(names: Sequence[str], label: int) -> str:
    return f"the {quoted(names[1 - label])} ones" if len(names) == 2 else "the others"


def to_collect(names: Sequence[str], label: int) -> str:
    """Return the smallest set of images that would settle and fix a class."""
    name = quoted(names[label])
    if len(names) == 2:
        other = quoted(names[1 - label])
        return (
            f"about {_FEW} images of {name} from where {other} was photographed, and {_FEW} of "
            f"{other} from where {name} was"
        )
    return (
        f"about {_FEW} images of {name} from where the other classes were photographed, and "
        f"{_FEW} of each other class from where {name} was"
    )


def sentences(table: pd.DataFrame) -> list[str]:
    """Return each class's sentence, from its measures, its `verdict` and its `reason`."""
    names = list(table["class"])
    accuracy_elsewhere = table["source_recall_without"].mean(skipna=False)
    table = table.assign(at_chance_elsewhere=near_chance(accuracy_elsewhere, len(table)))
    texts = []
    for label, row in enumerate(table.to_dict("records")):
        parts = [_sentence(row, names, label)]
        if row["files_unexplained"] and row["reason"] != "files":
            parts.append(f"Its files also differ in {row['files_described']}.")
        texts.append(" ".join(parts))
    return texts


def _sentence(row: Row, names: list[str], label: int) -> str:
    name = quoted(names[label])
    others = the_others(names, label)
    differs = f"The {name} images {row['difference']} {others}."
    settle = f"To settle it, add {to_collect(names, label)}."
    source_or_subject = f"That may come from their source or from what they show. {settle}"
    match row["reason"]:
        case "only_shortcut":
            return (
                f"On the mended images the model is at chance, and recognises {row['recall']:.0%} "
                f"of {name}. It knew only the shortcut, so train it again on mended images."
            )
        case "sources":
            measured = _measured(row, name, others)
            return f"{differs} {measured}" if row["gap"] >= _NOTICED else measured
        case "model_labelled":
            return (
                f"{differs} The shifted images lack that difference, and there its recall falls, "
                f"or its false positive rate rises, by about {100 * row['shift_lost']:.0f} points. "
                "That estimate is from model-labelled images."
            )
        case "absorbs":
            return f"On a second source, other classes collapse into {name}. {_taken(row, name)}"
        case "victim":
            return f"{_elsewhere(row, name)} {_taker(row, names)}"
        case "undecided":
            return f"{_elsewhere(row, name)} Those are too few, and 30 would settle it."
        case "trace_or_content":
            return f"{differs} {_estimated(row, name, others)} {source_or_subject}"
        case "appearance":
            return f"{_reliance(row, name, others)} {source_or_subject}"
        case "edits_failed":
            return (
                f"{differs} No edit removed more than {1 - row['gap_left']:.0%} of that "
                f"difference, so the model may still rely on it. {settle}"
            )
        case "files":
            return (
                f"The {name} files differ from the other classes' in {row['files_described']}. So "
                f"the class has a source of its own, which the model may rely on. {settle}"
            )
        case "few_images" | "unknown_class" | "model_fails" | "stopped_early":
            return _unjudged(row, name)
    if row["verdict"] == "shortcut":
        return f"{differs} {_estimated(row, name, others)}"
    is_noticed = row["gap"] >= _NOTICED
    start = differs if is_noticed else f"The {name} images don't stand out."
    return (
        f"{start} Made like {others}, {row['recall_without']:.0%} of them are called {name}, "
        f"against {row['recall_with']:.0%} before, so {max(row['lost'], 0):.0%} of the class "
        f"rests on {'that' if is_noticed else 'its natural look'}."
    )


def _unjudged(row: Row, name: str) -> str:
    is_grouped = row["n_units"] != row["n_images"]
    units = "groups (copies of an image count as one)" if is_grouped else "images"
    return {
        "few_images": f"{row['n_units']} held-out {units} are too few to judge by. 50 different "
        f"images of {name}, of 8 px or more, would settle it.",
        "unknown_class": f"The model doesn't know this class or this task: it recognises "
        f"{row['recall']:.0%} of {name}. Check the class mapping and the preprocessing.",
        "model_fails": "The model returns NaN for many edited images, so they show nothing. Make "
        "it take any input.",
        "stopped_early": "Too few edits were tried for thresholds as low as these. Audit again "
        "with audit.exhaustive=true.",
    }[row["reason"]]


def _reliance(row: Row, name: str, others: str) -> str:
    return (
        f"The model relies on colour and texture for {name}. With those of {others}, its recall "
        f"drops from {row['recall_with']:.0%} to {row['recall_without']:.0%}. With those of "
        f"{name}, {row['taken']:.0%} of {others} are called {name}."
    )


def _estimated(row: Row, name: str, others: str) -> str:
    like = [f"as {word}" for word in row["likeness"].split()] or ["like those", f"like {name}"]
    loses = row["lost"] >= A_REAL_FALL
    draws_in = row["drawn_in"] >= A_REAL_FALL
    if not row["recall_without"]:
        left = "none of them is"
    else:
        left = f"{'only ' if loses else ''}{row['recall_without']:.0%} of them are"
    texts = []
    if loses or not draws_in:
        texts.append(f"Made {like[0]}, {left} still called {name}.")
    if draws_in:
        texts.append(f"Made {like[1]}, {row['taken']:.0%} of {others} are called {name}.")
    return " ".join(texts)


def _elsewhere(row: Row, name: str) -> str:
    return (
        f"The model recognises {row['source_recall_with']:.0%} of {name} from its usual source, "
        f"and {row['source_recall_without']:.0%} of the {row['source_n_units']:.0f} from another."
    )


def _taken(row: Row, name: str, others: str = "the others") -> str:
    return f"Of {others} from another source, the model calls {row['source_taken']:.0%} {name}."


def _taker(row: Row, names: list[str]) -> str:
    text = "Another class's shortcut may explain that, so fix that one first."
    if pd.isna(row["source_taken_by"]):
        return text
    return (
        f"Its commonest wrong answer there is {quoted(names[int(row['source_taken_by'])])}. {text}"
    )


def _measured(row: Row, name: str, others: str) -> str:
    texts = [_elsewhere(row, name)] if row["source_n_units"] > 0 else []
    if row["verdict"] == "shortcut":
        if row["source_drawn_in"] >= A_REAL_FALL:
            texts.append(_taken(row, name, others))
        elif not row["source_lost"] >= A_REAL_FALL:
            texts.append(f"But {name} has a source of its own, on which other classes fail.")
        why = "knew only the shortcut" if row["at_chance_elsewhere"] else "goes by the source"
        texts.append(f"That settles it: the model {why}.")
    elif row["source_lost"] >= A_REAL_FALL and row["source_lost_low"] > 0:
        texts.append("No class went with a source, so that is a shift, and not a shortcut.")
    elif row["gap"] >= _NOTICED and row["crossed_gap"] >= row["gap"] / 2:
        texts.append("That settles it: the class has its look in both, so that is its subject.")
    else:
        texts.append("That settles it: the model does not go by the source.")
    return " ".join(texts)
