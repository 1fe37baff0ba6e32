"""An inspection, from its images to its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import display, progress, say
from freq_shortcuts.base.records import Record
from freq_shortcuts.base.version import versions
from freq_shortcuts.cues.carriers import Gallery, anonymous, gallery_of
from freq_shortcuts.cues.gauges import Gauge, Readings
from freq_shortcuts.images.confounds import file_differences
from freq_shortcuts.images.copies import equal_pairs
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.inspecting.traces import trace_findings
from freq_shortcuts.inspecting.views import Views
from freq_shortcuts.verdicts.columns import associations, column_sentences
from freq_shortcuts.verdicts.decision import FEWEST_IMAGES
from freq_shortcuts.verdicts.traces import SURE

VERDICTS = ("confounded", "inconclusive", "none")  # by urgency
TABLES = ("verdicts", "findings", "files", "images", "columns", "copies")
_ALPHA = 0.05
_MOST_ROWS, _MOST_GALLERIES = 500_000, 8
_IMAGES = "file class cause strength cue_class split label cue_label image".split()


@dataclass(frozen=True, eq=False, repr=False)
class Inspected(Record):
    """docs/inspecting.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class and kind of trace that was looked for.
        files: a row for each class and trait of its files that tells it apart.
        images: a row for each image and each trace that a verdict is about.
        columns: a row for each class and each other column of the user's list.
        copies: a row for each image that repeats one of another class or split.
    """

    verdicts: pd.DataFrame
    findings: pd.DataFrame
    files: pd.DataFrame
    images: pd.DataFrame
    columns: pd.DataFrame
    copies: pd.DataFrame
    galleries: dict[int, Gallery]
    about: dict[str, Any]

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {v}" for v, n in self.verdicts["verdict"].value_counts().items())
        return f"{type(self).__name__}({counts})"

    def without_pictures(self) -> Self:
        """With none of the user's images, and numbers in place of their files' names."""
        images, copies = self.images, self.copies
        return replace(
            self,
            images=images.assign(file=images["image"].astype(str)),
            copies=copies.assign(file=copies["image"], same_as=copies["other_image"]),
            galleries={},
            about=anonymous(self.about),
        )


def inspect_images(splits: Mapping[str, ImageSource], seed: int) -> Inspected:
    """The `splits` are taken together, but for the search for copies."""
    with display():
        views = Views.of(splits)
        names, labels = views.whole.class_names, views.whole.labels
        if len(names) < 2:
            raise InputError("The images are all of one class. An inspection needs at least two.")
        if len(splits) > 1:
            say(f"Inspecting all {len(labels):,} images, of the splits {listing(splits)}.")
        findings, gauges = trace_findings(views, _ALPHA, seed)
        ranked = findings.assign(has_cause=findings["cause"] != "spectrum")
        ranked["placed"] = findings["confirmed"] & (findings["kind"] == "relief")
        order = ["confirmed", "doubtful", "placed", "has_cause", "gap"]
        leading = ranked.sort_values(order, ascending=False).drop_duplicates("label")
        leading = leading.set_index("label").reindex(range(len(names)))
        images, galleries = _carriers(views, leading, gauges)
        strengths = {
            n: rows.set_index("image")["strength"] for n, rows in images.groupby("cue_label")
        }
        if len(names) == 2 and strengths:
            strengths = dict.fromkeys(range(2), *strengths.values())
        columns = associations(views.columns, labels.numpy(), names, strengths)  # type: ignore[arg-type]
        files = file_differences(views.files) if views.files else None
        files = (
            pd.DataFrame(columns=["class", "trait", "cause", "text"]) if files is None else files
        )
        copies = _copies(views)
    skipped = {k: v for source in splits.values() for k, v in getattr(source, "skipped", ())}
    about = {"images": len(labels), "splits": [name for name in splits if name], "seed": seed}
    about |= {"skipped": skipped, "versions": versions()}
    findings.insert(0, "class", findings["label"].map(dict(enumerate(names))))
    verdicts = _verdicts(names, leading, files, columns)
    findings["doubtful"] &= ~findings["confirmed"]
    findings = findings.drop(columns=["wide", "named"])
    return Inspected(verdicts, findings, files, images, columns, copies, galleries, about)


def _carriers(
    views: Views, leading: pd.DataFrame, gauges: dict[tuple[int, str], Gauge]
) -> tuple[pd.DataFrame, dict[int, Gallery]]:
    """Of two classes, the trace is laid at the one that has it, or else shows it most."""
    whole, chosen = views.whole, leading[leading["confirmed"].eq(True)]
    chosen = chosen.sort_values(["lacking", "wide"], ascending=[True, False])
    chosen = chosen.head(1) if len(leading) == 2 else chosen
    names = np.array(whole.class_names)
    table = views.table.assign(label=whole.labels.numpy(), **{"class": names[whole.labels.numpy()]})
    readings = {"texture": Readings(views.fine)}
    others, tables, galleries = Readings(whole), [], dict[int, Gallery]()
    with progress("Measuring every image", len(chosen)) as advance:
        for label, row in zip(chosen.index.tolist(), chosen.to_dict("records"), strict=True):
            rows = torch.arange(len(whole))
            if len(chosen) * len(whole) > _MOST_ROWS:
                rows = rows[whole.labels == label]
            values = readings.get(row["kind"], others)(gauges[label, row["kind"]], rows)
            values = -values if row["lacking"] else values
            about = {"cause": row["cause"], "cue_class": names[label], "cue_label": label}
            part = table.iloc[rows.numpy()].assign(image=rows.numpy(), strength=values.numpy())
            tables.append(part.assign(**about)[_IMAGES])
            if len(galleries) < _MOST_GALLERIES:
                galleries[label] = gallery_of(whole, rows, values, label)
            advance(1)
    images = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_IMAGES)
    return images, galleries


def _copies(views: Views) -> pd.DataFrame:
    later, first = equal_pairs(views.whole).numpy().T
    names = np.array(views.whole.class_names)[views.whole.labels.numpy()]
    table = views.table.assign(**{"class": names}).rename_axis("image").reset_index()
    other = table.take(first).add_prefix("other_").rename(columns={"other_file": "same_as"})
    pairs = table.take(later).reset_index(drop=True).join(other.reset_index(drop=True))
    across = (pairs["class"] != pairs["other_class"]) | (pairs["split"] != pairs["other_split"])
    return pairs[across].reset_index(drop=True)


def _difference(trace: Mapping[Any, Any], name: str) -> str:
    text = "something like " * (trace["explained"] < SURE) + trace["description"]
    if not trace["named"]:
        text = f"differ from the others in their {text}"
    else:
        text = f"lack {text}, which the others show" if trace["lacking"] else f"show {text}"
    return (
        f"Images of `{name}` {text}. By that alone, {trace['present']:.0%} of pairs with another "
        "class's image are told apart."
    )


def _verdicts(
    names: tuple[str, ...], leading: pd.DataFrame, files: pd.DataFrame, columns: pd.DataFrame
) -> pd.DataFrame:
    remarks, rows = column_sentences(columns), []
    for label, (name, trace) in enumerate(zip(names, leading.to_dict("records"), strict=True)):
        traits = files[files["class"] == name]
        confirmed, doubtful = (trace[key] is True for key in ("confirmed", "doubtful"))
        texts = [_difference(trace, name)] if confirmed or doubtful else []
        texts += [f"Its files differ in {t.trait}: {t.text}." for t in traits.itertuples()]
        causes = [trace["cause"]] * confirmed + list(traits["cause"])
        verdict = "confounded" if causes else "inconclusive"
        if not causes and not trace["units"] >= FEWEST_IMAGES:
            texts = ["A search for traces needs 20 different images a class, of 16 px or more."]
        elif not causes and doubtful:
            texts.append("That may be what the pictures show: we can't tell.")
        elif not causes:
            verdict = "inconclusive" if label in remarks else "none"
            texts = ["No trace is found in its detail, tone, border or files, or in a fixed place."]
        cause = next((cause for cause in causes if cause != "spectrum"), "spectrum" * bool(causes))
        sentence = " ".join([*texts, remarks.get(label, "")]).strip()
        rows.append({"class": name, "verdict": verdict, "cause": cause, "sentence": sentence})
    table = pd.DataFrame(rows).assign(label=range(len(names)))
    confounded = table["verdict"] == "confounded"
    if len(table) == 2 and confounded.sum() == 1:
        found = table[confounded].iloc[0]
        sentence = f"With two classes, this one is confounded too. {found['sentence']}"
        table.loc[~confounded, ["verdict", "cause", "sentence"]] = (
            "confounded",
            found["cause"],
            sentence,
        )
    return table
