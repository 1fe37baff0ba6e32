"""What one set of images shows of its classes: their traces, files and columns, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from freq_shortcuts.cues.gauges import Gauge
from freq_shortcuts.images.confounds import file_differences
from freq_shortcuts.inspecting.traces import trace_findings
from freq_shortcuts.inspecting.views import Views
from freq_shortcuts.verdicts.columns import associations, column_sentences
from freq_shortcuts.verdicts.decision import FEWEST_IMAGES
from freq_shortcuts.verdicts.traces import SURE


@dataclass(frozen=True, eq=False)
class Evidence:
    """`leading` has each class's most telling finding, by its label in `views`."""

    views: Views
    findings: pd.DataFrame
    gauges: dict[tuple[int, str], Gauge]
    leading: pd.DataFrame
    files: pd.DataFrame

    @classmethod
    def of(cls, views: Views, alpha: float, seed: int) -> Self:
        findings, gauges = trace_findings(views, alpha, seed)
        ranked = findings.assign(has_cause=findings["cause"] != "spectrum")
        ranked["placed"] = findings["confirmed"] & (findings["kind"] == "relief")
        order = ["confirmed", "doubtful", "placed", "has_cause", "gap"]
        leading = ranked.sort_values(order, ascending=False).drop_duplicates("label")
        leading = leading.set_index("label").reindex(range(len(views.whole.class_names)))
        empty = pd.DataFrame(columns=["class", "trait", "cause", "text"])
        files = file_differences(views.files) if views.files else empty
        return cls(views, findings, gauges, leading, files)

    def columns(self, strengths: Mapping[int, pd.Series]) -> pd.DataFrame:
        whole = self.views.whole
        labels, groups = (
            whole.labels.numpy(),
            None if whole.groups is None else whole.groups.numpy(),
        )
        return associations(self.views.columns, labels, whole.class_names, strengths, groups)

    def verdicts(self, columns: pd.DataFrame) -> pd.DataFrame:
        """With `too_few`, where a class is inconclusive only for want of images."""
        return _verdicts(self.views.whole.class_names, self.leading, self.files, columns)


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
        if too_few := not causes and not trace["units"] >= FEWEST_IMAGES:
            texts = ["A search for traces needs 20 different images a class, of 16 px or more."]
        elif not causes and doubtful:
            texts.append("That may be what the pictures show: we can't tell.")
        elif not causes:
            verdict = "inconclusive" if label in remarks else "none"
            texts = ["No trace is found in its detail, tone, border or files, or in a fixed place."]
        cause = next((cause for cause in causes if cause != "spectrum"), "spectrum" * bool(causes))
        sentence = " ".join([*texts, remarks.get(label, "")]).strip()
        rows.append({"class": name, "verdict": verdict, "cause": cause, "sentence": sentence})
        rows[-1]["too_few"] = too_few
    table = pd.DataFrame(rows).assign(label=range(len(names)))
    confounded = table["verdict"] == "confounded"
    if len(table) == 2 and confounded.sum() == 1:
        found = table[confounded].iloc[0]
        sentence = f"With two classes, this one is confounded too. {found['sentence']}"
        table.loc[~confounded, ["verdict", "cause", "sentence", "too_few"]] = (
            "confounded",
            found["cause"],
            sentence,
            False,
        )
    return table
