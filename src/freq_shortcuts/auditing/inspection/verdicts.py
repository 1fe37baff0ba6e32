"""From the gaps, files and columns of one set of images to a verdict for each class."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.verdicts.columns import column_sentences
from freq_shortcuts.auditing.verdicts.files_and_edits import edit_measures, has_shortcut
from freq_shortcuts.auditing.verdicts.limits import FEWEST_UNITS, PROCESSING
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.wording import the_others
from freq_shortcuts.images.confounds import MENDED

_FEWEST_GROUPS = 2 * FEWEST_UNITS  # of a class: as many as an audit needs, which rates only half


def judge_gaps(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return each class's row of `gaps`, with whether it is `confirmed`, `doubtful` or `too_few`.

    There is no model, so an audit's rule is applied to an imagined one. It follows any look, and
    any detail that is not natural: one that stands far out, or that is a trace of processing.
    """
    thresholds = Thresholds()
    is_unnatural = (gaps["gap"] >= thresholds.far) | gaps["cause"].isin(PROCESSING)
    imagined = gaps.assign(lost=1.0, drawn_in=1.0, by_detail=is_unnatural.astype(float), edit="")
    measures = edit_measures(imagined).assign(is_plainest=False)
    has_enough = (gaps["n_groups"] >= _FEWEST_GROUPS) & gaps["gap"].notna()
    confirmed = has_shortcut(measures, thresholds) & has_enough
    doubtful = (gaps["gap"] >= thresholds.doubtful) & ~confirmed
    findings = gaps.assign(confirmed=confirmed, doubtful=doubtful, too_few=~has_enough)
    findings = findings.drop(columns=["crossed_gap", "likeness", "trace", "explained"])
    return findings.rename_axis("label").reset_index()


def class_verdicts(
    class_names: list[str],
    findings: pd.DataFrame,
    files: pd.DataFrame,
    columns: pd.DataFrame,
    name_the_files: bool,
) -> pd.DataFrame:
    """Return a row for each class, with its `verdict`, its `cause` and its `sentence`.

    The column `too_few` marks a class that is inconclusive only for want of images, and `mirrored`
    one that has its verdict from the other of two classes.

    Args:
        class_names: by label.
        findings: what `judge_gaps` returns.
        files: a row for each class and trait of its files that tells it apart.
        columns: how well each column of the user's list predicts each class.
        name_the_files: whether a sentence names the class whose files differ, in place of "Its".
    """
    remarks = column_sentences(columns)
    records = findings.to_dict("records")
    rows = []
    for label, (name, finding) in enumerate(zip(class_names, records, strict=True)):
        row = _class_verdict(
            name=name,
            finding=finding,
            traits=files[files["class"] == name],
            remark=remarks.get(label, ""),
            others=the_others(class_names, label),
            its_files=f"The files of `{name}`" if name_the_files else "Its files",
        )
        rows.append(row)
    table = pd.DataFrame(rows).assign(label=range(len(class_names)), mirrored=False)
    return _mirrored_in_a_pair(table)


def _class_verdict(
    name: str,
    finding: Mapping[Any, Any],
    traits: pd.DataFrame,
    remark: str,
    others: str,
    its_files: str,
) -> dict[str, Any]:
    """Return one class's row of the table of verdicts.

    Args:
        name: the class.
        finding: its row of `judge_gaps`.
        traits: those of its files that tell it apart, or that did before they were mended.
        remark: a sentence about a column that predicts it, or "" if none does.
        others: the words for the other classes.
        its_files: the words for its files, at the start of a sentence.
    """
    present_traits = traits[traits["cause"] != MENDED]
    mended_traits = traits[traits["cause"] == MENDED]
    causes = [finding["cause"]] if finding["confirmed"] else []
    causes += list(present_traits["cause"])
    sentences = []
    if finding["confirmed"] or finding["doubtful"]:
        sentences.append(f"The `{name}` images {finding['difference']} {others}.")
    for trait in present_traits.itertuples():
        sentences.append(f"{its_files} differ in {trait.trait}: {trait.text}.")

    too_few = False
    if causes:
        verdict = "confounded"
    elif len(mended_traits):
        verdict = "inconclusive"
        sentences.append(
            f"The files have one format now, but {mended_traits['text'].iloc[0]}. So the class has "
            "a source of its own, and a model may still learn the rest of it, such as the camera."
        )
    elif finding["too_few"]:
        verdict = "inconclusive"
        too_few = True
        sentences = ["A verdict needs 20 different images of each class, of 8 px or more."]
    elif finding["doubtful"]:
        verdict = "inconclusive"
        sentences.append("That may come from how they were taken, or from what they show.")
    else:
        verdict = "inconclusive" if remark else "none"
        sentences = ["Its images and files don't differ from the others' in how they were made."]
    return {
        "class": name,
        "verdict": verdict,
        "cause": _main_cause(causes),
        "sentence": " ".join([*sentences, remark]).strip(),
        "gap": finding["gap"],
        "too_few": too_few,
    }


def _main_cause(causes: list[str]) -> str:
    """Return the first cause that says more than `spectrum`, or else that, or "" if it has none."""
    if not causes:
        return ""
    specific = [cause for cause in causes if cause != "spectrum"]
    return specific[0] if specific else "spectrum"


def _mirrored_in_a_pair(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the `verdicts`, in which both of two classes are confounded if one of them is."""
    is_confounded = verdicts["verdict"] == "confounded"
    if len(verdicts) != 2 or is_confounded.sum() != 1:
        return verdicts
    confounded = verdicts[is_confounded].iloc[0]
    sentence = f"With two classes, this one is confounded too. {confounded['sentence']}"
    is_mirrored = ~is_confounded
    verdicts = verdicts.assign(mirrored=is_mirrored)
    verdicts.loc[is_mirrored, "verdict"] = "confounded"
    verdicts.loc[is_mirrored, "cause"] = confounded["cause"]
    verdicts.loc[is_mirrored, "sentence"] = sentence
    verdicts.loc[is_mirrored, "too_few"] = False
    return verdicts
