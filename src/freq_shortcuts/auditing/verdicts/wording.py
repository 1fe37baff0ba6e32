"""Verdicts in plain words. Names stand in backticks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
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
    texts = [quoted(name) for name in names]
    if 1 < len(texts) <= _MOST_NAMED:
        return f"{', '.join(texts[:-1])} and {texts[-1]}"
    return listing(texts, _MOST_NAMED)


def the_others(names: Sequence[str], label: int) -> str:
    return f"the {quoted(names[1 - label])} ones" if len(names) == 2 else "the others"


def to_collect(names: Sequence[str], label: int) -> str:
    """Return the smallest set of images that would settle and fix a class."""
    name = quoted(names[label])
    if len(names) == 2:
        other = quoted(names[1 - label])
        return (
            f"about {_FEW} images of {name} from the camera or site of {other}, and {_FEW} of "
            f"{other} from that of {name}"
        )
    return (
        f"about {_FEW} images of {name} from the other classes' camera or site, and {_FEW} of each "
        f"other class from that of {name}"
    )


def sentences(table: pd.DataFrame) -> list[str]:
    """Return each class's sentence, from its measures, its `verdict` and its `reason`."""
    names = list(table["class"])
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
    settle = f"To find out, add {to_collect(names, label)}."
    source_or_subject = f"That may come from how they were taken, or from what they show. {settle}"
    match row["reason"]:
        case "only_shortcut":
            return (
                f"With every class saved in the same way, the model is at chance, and its recall "
                f"for {name} is {row['recall']:.0%}. It had learned only the shortcut, so train it "
                "again on such files."
            )
        case "sources":
            measured = _measured(row, name)
            return f"{differs} {measured}" if row["gap"] >= _NOTICED else measured
        case "model_labelled":
            return (
                f"{differs} The deployment images lack that difference. There its recall falls, or "
                f"its false positive rate rises, by about {_points(row['shift_lost'])} points, as "
                "estimated from model-labelled images."
            )
        case "absorbs":
            return f"Other classes are mistaken for {name}. {_taken(row, name)}"
        case "victim":
            return f"{_elsewhere(row, name)} {_taker(row, names)}"
        case "undecided":
            return f"{_elsewhere(row, name)} Those are too few to be sure, and 30 would be enough."
        case "trace_or_content":
            return f"{differs} {_estimated(row, name)} {source_or_subject}"
        case "appearance":
            return f"{_reliance(row, name)} {source_or_subject}"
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
        return f"{differs} {_estimated(row, name)}"
    if row["gap"] >= _NOTICED:
        return f"{differs} With that difference removed, {_recall(row, name)}."
    return (
        f"The {name} images differ little from {others}. When they are edited to have the "
        f"others' colour and texture, {_recall(row, name)}."
    )


def _points(share: float) -> str:
    return f"{100 * share:.0f}"


def _recall(row: Row, name: str) -> str:
    """Return what an edit does to the class's recall, and on how many images."""
    before = f"{row['recall_with']:.0%}"
    after = f"{row['recall_without']:.0%}"
    verb = "drops" if row["lost"] >= A_REAL_FALL else "goes"
    change = f"stays at {after}" if before == after else f"{verb} from {before} to {after}"
    return f"recall for {name} {change} (on {row['n_images']:,} images)"


def _false_positives(row: Row, name: str) -> str:
    """Return what an edit of the other classes' images does to the class's false positive rate."""
    return (
        f"{row['taken']:.0%} of them are predicted as {name}, a rise of "
        f"{_points(row['drawn_in'])} points ({_points(row['drawn_in_low'])} to "
        f"{_points(row['drawn_in_high'])})"
    )


def _unjudged(row: Row, name: str) -> str:
    is_grouped = row["n_units"] != row["n_images"]
    units = "groups (copies of an image count as one)" if is_grouped else "images"
    return {
        "few_images": f"{row['n_units']} held-out {units} are too few for a verdict. Give 50 "
        f"different images of {name}, of 8 px or more.",
        "unknown_class": f"The model doesn't know this class or this task: its recall for {name} "
        f"is {row['recall']:.0%}. Check the class mapping and the preprocessing.",
        "model_fails": "The model returns NaN for many edited images, so they show nothing. Make "
        "it take any input.",
        "stopped_early": "Too few edits were tried for thresholds as low as these. Audit again "
        "with audit.exhaustive=true.",
    }[row["reason"]]


def _reliance(row: Row, name: str) -> str:
    text = (
        f"The model relies on colour and texture for {name}. With those of the other classes, "
        f"{_recall(row, name)}."
    )
    if row["drawn_in"] >= A_REAL_FALL:
        text += f" When other images get those of {name}, {_false_positives(row, name)}."
    return text


def _estimated(row: Row, name: str) -> str:
    attracts = row["drawn_in"] >= A_REAL_FALL
    texts = []
    if row["lost"] >= A_REAL_FALL or not attracts:
        texts.append(f"With that difference removed, {_recall(row, name)}.")
    if attracts:
        texts.append(f"When other images are edited to have it, {_false_positives(row, name)}.")
    return " ".join(texts)


def _elsewhere(row: Row, name: str) -> str:
    return (
        f"Recall for {name} is {row['source_recall_with']:.0%} on images from its usual source, "
        f"and {row['source_recall_without']:.0%} on {row['source_n_units']:.0f} from a second "
        "source."
    )


def _taken(row: Row, name: str) -> str:
    low = _points(row["source_drawn_in_low"])
    high = _points(row["source_drawn_in_high"])
    return (
        f"Of the other classes' images from a second source, {row['source_taken']:.0%} are "
        f"predicted as {name}, a rise of {_points(row['source_drawn_in'])} points "
        f"({low} to {high})."
    )


def _taker(row: Row, names: list[str]) -> str:
    text = "Another class's shortcut may explain that, so fix that one first."
    if pd.isna(row["source_taken_by"]):
        return text
    return (
        f"There it is most often mistaken for {quoted(names[int(row['source_taken_by'])])}. {text}"
    )


def _measured(row: Row, name: str) -> str:
    texts = [_elsewhere(row, name)] if row["source_n_units"] > 0 else []
    if row["verdict"] == "shortcut":
        if row["source_drawn_in"] >= A_REAL_FALL:
            texts.append(_taken(row, name))
        elif not row["source_lost"] >= A_REAL_FALL:
            texts.append(f"But {name} has a source of its own, on which other classes fail.")
        texts.append("So the model's prediction depends on the source.")
    elif row["source_lost"] >= A_REAL_FALL and row["source_lost_low"] > 0:
        texts.append("No class has a source of its own, so that is a shift, and not a shortcut.")
    elif row["gap"] >= _NOTICED and row["crossed_gap"] >= row["gap"] / 2:
        texts.append("The difference is in both sources, so it comes from what the images show.")
    else:
        texts.append("That shows no dependence on the source.")
    return " ".join(texts)
