"""What one set of images shows of its classes: their gaps, files and columns, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.differences import in_words, name_differences
from freq_shortcuts.auditing.gaps import SIGNATURES, combined, measure_gaps
from freq_shortcuts.auditing.inspection.views import Views
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.verdicts.columns import associations, column_sentences
from freq_shortcuts.auditing.verdicts.files_and_edits import edit_measures, has_shortcut
from freq_shortcuts.auditing.verdicts.limits import FEWEST_UNITS, PROCESSING
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.wording import the_others
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.confounds import FILE_DIFFERENCES, MENDED, file_differences
from freq_shortcuts.images.image_set import ImageSet

_IN_ALL, _FEWEST, _MOST = 6000, 40, 200  # images that are sampled
_OF_THE_WINDOW = ["detail", "peaks"]  # the signatures that resizing would spoil


@dataclass(frozen=True, eq=False)
class Evidence:
    """`findings` has a row for each class. `strengths` are by the images' numbers in `views`."""

    views: Views
    findings: pd.DataFrame
    differences: dict[int, Difference]
    strengths: dict[int, tuple[Tensor, Tensor]]
    files: pd.DataFrame

    @classmethod
    def of(cls, views: Views, seed: int) -> Self:
        """The window of a picture counts for a class where its gap is the wider."""
        whole, classes = views.whole, len(views.whole.class_names)
        per_class = min(max(_IN_ALL // classes, _FEWEST), _MOST)
        drawn = AuditSample.draw(whole, lambda chosen: cast(ImageSet, chosen), per_class, seed)
        rows = drawn.rows
        sample = drawn.images
        fine = replace(views.fine.subset(rows), groups=sample.groups)
        gaps = measure_gaps(sample, seed)
        table, strengths, differences = gaps.table.copy(), dict(gaps.strengths), {}
        if not torch.equal(fine.pixels(slice(None, None, 8)), sample.pixels(slice(None, None, 8))):
            window = measure_gaps(fine, seed)
            found = window.table
            widest = (each[list(SIGNATURES)].max(axis=1) for each in (found, table))
            wider = found["signature"].isin(_OF_THE_WINDOW) & (next(widest) > next(widest))
            table.update(found.loc[wider, _OF_THE_WINDOW])
            table = combined(table)
            strengths |= {label: window.strengths[label] for label in table.index[wider]}
            only = replace(window, table=found.assign(gap=table["gap"].where(wider)))
            differences = name_differences(replace(drawn, images=fine), only).differences
            gaps = replace(gaps, table=gaps.table.assign(gap=gaps.table["gap"].mask(wider)))
        differences |= name_differences(drawn, gaps).differences
        empty = pd.DataFrame(columns=FILE_DIFFERENCES)
        files = file_differences(views.files) if views.files else empty
        strengths = {label: (rows[places], values) for label, (places, values) in strengths.items()}
        return cls(
            views,
            _judged(table.join(in_words(differences, classes))),
            differences,
            strengths,
            files,
        )

    def columns(self, strengths: Mapping[int, pd.Series]) -> pd.DataFrame:
        whole = self.views.whole
        labels, groups = (
            whole.labels.numpy(),
            None if whole.groups is None else whole.groups.numpy(),
        )
        return associations(self.views.columns, labels, whole.class_names, strengths, groups)

    def verdicts(self, columns: pd.DataFrame) -> pd.DataFrame:
        """With `too_few`, where a class is inconclusive only for want of images."""
        return _verdicts(list(self.views.whole.class_names), self.findings, self.files, columns)


def _judged(gaps: pd.DataFrame) -> pd.DataFrame:
    """An audit's rule, for a model that follows any look, and any detail that is no natural one."""
    least = Thresholds()
    unnatural = (gaps["gap"] >= least.far) | gaps["cause"].isin(PROCESSING)
    followed = gaps.assign(lost=1.0, drawn_in=1.0, by_detail=unnatural.astype(float), edit="")
    followed = edit_measures(followed).assign(is_plainest=False)
    enough = (gaps["n_groups"] >= 2 * FEWEST_UNITS) & gaps["gap"].notna()
    confirmed = has_shortcut(followed, least) & enough
    doubtful = (gaps["gap"] >= least.doubtful) & ~confirmed
    found = gaps.assign(confirmed=confirmed, doubtful=doubtful, too_few=~enough)
    return (
        found.drop(columns=["crossed_gap", "likeness", "trace", "explained"])
        .rename_axis("label")
        .reset_index()
    )


def _verdicts(
    names: list[str], findings: pd.DataFrame, files: pd.DataFrame, columns: pd.DataFrame
) -> pd.DataFrame:
    remarks, rows = column_sentences(columns), []
    for label, (name, found) in enumerate(zip(names, findings.to_dict("records"), strict=True)):
        traits = files[(files["class"] == name) & (files["cause"] != MENDED)]
        erased = files["text"][(files["class"] == name) & (files["cause"] == MENDED)]
        differs = f"The `{name}` images {found['difference']} {the_others(names, label)}."
        texts = [differs] if found["confirmed"] or found["doubtful"] else []
        texts += [f"Its files differ in {t.trait}: {t.text}." for t in traits.itertuples()]
        causes = [found["cause"]] * found["confirmed"] + list(traits["cause"])
        verdict = "confounded" if causes else "inconclusive"
        too_few = not causes and found["too_few"] and erased.empty
        if not causes and len(erased):
            texts.append(
                f"The files are mended, but {erased.iloc[0]}. So the class has a source of its "
                "own, and a model may still learn what mending can't remove, such as the camera."
            )
        elif too_few:
            texts = ["A search for traces needs 20 different images a class, of 8 px or more."]
        elif not causes and found["doubtful"]:
            texts.append("That may come from their source or from what they show.")
        elif not causes:
            verdict = "inconclusive" if label in remarks else "none"
            texts = ["Neither its pictures nor its files stand out in how they were made."]
        cause = next((cause for cause in causes if cause != "spectrum"), "spectrum" * bool(causes))
        sentence = " ".join([*texts, remarks.get(label, "")]).strip()
        rows.append({"class": name, "verdict": verdict, "cause": cause, "sentence": sentence})
        rows[-1] |= {"gap": found["gap"], "too_few": too_few}
    table = pd.DataFrame(rows).assign(label=range(len(names)), mirrored=False)
    confounded = table["verdict"] == "confounded"
    if len(table) == 2 and confounded.sum() == 1:
        told = table[confounded].iloc[0]
        table["mirrored"] = ~confounded
        sentence = f"With two classes, this one is confounded too. {told['sentence']}"
        table.loc[~confounded, ["verdict", "cause", "sentence", "too_few"]] = (
            "confounded",
            told["cause"],
            sentence,
            False,
        )
    return table
