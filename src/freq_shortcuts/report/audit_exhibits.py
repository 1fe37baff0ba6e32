"""The figures and tables of an audit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.class_exhibits import class_exhibit, draw_effects
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.paper_table import LEGEND, paper_table
from freq_shortcuts.report.transfer_exhibits import transfer_exhibits

_VALIDATED = ["validated_recall", "validated_false_alarms"]
_NO_THRESHOLDS = ["trial", "study", "recall", "false_alarms", "chosen", "on_front", *_VALIDATED]
_STUDIES = {"verdict": ("Our verdict", "shipped"), "rule": ("The paper's rule", "the paper's")}


@drawing.styled()
def audit_exhibits(result: AuditResult) -> list[Exhibit]:
    """With many classes, the figures show the most urgent. The CSV tables hold them all."""
    ordered = by_urgency(result.verdicts)
    urgent = ordered.head(drawing.MOST_CLASSES)
    shown = ordered[ordered["label"].isin(list(result.examples))].to_dict("records")
    return [
        *([] if result.earlier else [_overview(result, urgent)]),
        *(class_exhibit(result, row) for row in shown),
        *_robustness(result, urgent),
        *_paper(result, urgent.sort_values("label")),
        *([] if result.earlier else _tuning(result.trials)),
    ]


def _paper(result: AuditResult, shown: pd.DataFrame) -> Iterator[Exhibit]:
    if result.scores is None or result.adcs is None:
        return
    labels, names = shown["label"].tolist(), shown["display_name"].tolist()
    scored, table = f"Scores: {result.scored}.", paper_table(result).loc[labels]
    yield Exhibit("dfm_rates", "The paper's table", f"{LEGEND} {scored}", table)
    caption = (
        f"The frequencies whose removal, one at a time, raises the class's loss most. {scored}"
    )
    masks = {
        f"{'top' if search == 'dfm' else search} {percent(top)}": maps[labels]
        for search, tops in result.masks.items()
        for top, maps in tops.items()
    }
    yield spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, masks, names)
    if result.scores.agreement is not None:
        yield _agreement(result, result.scores.agreement, labels)
    adcs = dict(zip(names, result.adcs[labels], strict=True))
    yield spectra.adcs_exhibit("adcs", "ADCS", adcs, len(result.adcs))
    yield from transfer_exhibits(result, labels)


def _overview(result: AuditResult, urgent: pd.DataFrame) -> Exhibit:
    figure, ((gaps, effects),) = drawing.panels(1, 2, 3.9, 0.6 + 0.32 * len(urgent), sharey=True)
    rows = np.arange(len(urgent))
    gaps.hlines(rows, urgent["gap_low"], urgent["gap_high"], "black", lw=1)
    gaps.plot(urgent["gap"], rows, "o", color="black", ms=3)
    gaps.axvline(result.provenance.thresholds["doubtful"], color=drawing.GREY, lw=0.8, ls="--")
    gaps.set(title="Do its images stand out?", xlabel="gap", xlim=(0, None))
    names = zip(urgent["display_name"], urgent["verdict"], strict=True)
    draw_effects(effects, urgent, [f"{drawing.short(n, 18)}: {verdict}" for n, verdict in names])
    effects.set(title="Does the model follow that?", xlabel="share of the images")
    figure.legend(loc="outside lower right", ncols=2)
    caption = (
        "A class with a shortcut lies to the right in both panels. The lines are intervals, and "
        "beyond the dashed one a class must show that the model ignores its look."
    )
    numbers = urgent.filter(regex="^(class|verdict|gap|lost|drawn_in)")
    return Exhibit("overview", "The three questions", caption, numbers, figure)


def _agreement(result: AuditResult, agreement: Tensor, labels: list[int]) -> Exhibit:
    numbers = pd.DataFrame(agreement.numpy(), columns=["overlap", "low", "high"])
    numbers.insert(0, "class", result.verdicts["class"])
    caption = (
        "The share of each top-5% DFM that the exact sweep would find too, with its 95% interval. "
        f"Estimated from {result.provenance.settings.check_frequencies} frequencies a class."
    )
    title = "Agreement of the scores with the exact sweep"
    return Exhibit("agreement", title, caption, numbers.loc[labels].round(2))


def _robustness(result: AuditResult, urgent: pd.DataFrame) -> Iterator[Exhibit]:
    if result.recall["images"].nunique() > 1:
        rows = result.recall[result.recall["label"].isin(urgent["label"])].sort_values(
            "label", kind="stable"
        )
        columns = ["class", "images", "recall", "low", "high", "n_images"]
        caption = "With 95% intervals. The clean images are the audited ones, with no filter."
        yield Exhibit("recall", "Recall on shifted images", caption, rows[columns].round(2))
    if len(cells := result.by_source[result.by_source["label"].isin(urgent["label"])]):
        caption = "With 95% intervals. A source is usual if the class mostly comes from it."
        yield Exhibit("by_source", "Recall by source", caption, cells.iloc[:100, :7].round(2))
    if result.heat_maps is not None:
        shown = urgent.head(drawing.MOST_CLASSES // 2)
        maps = result.heat_maps[shown["label"].tolist()]
        yield spectra.heat_maps_exhibit({"": maps}, shown["display_name"].tolist())


def _tuning(trials: pd.DataFrame) -> Iterator[Exhibit]:
    if not (names := [name for name in _STUDIES if name in set(trials["study"])]):
        return
    figure, (axes,) = drawing.panels(1, len(names), 4.2, 2.9)
    rows = []
    for panel, name in zip(axes, names, strict=True):
        study, (title, first) = (
            trials[trials["study"] == name].dropna(axis=1, how="all"),
            _STUDIES[name],
        )
        start, chosen = study.iloc[0], study[study["chosen"]].iloc[0]
        _front(panel, study, {first: start, "chosen": chosen})
        panel.set(title=title, xlabel="false alarms", ylabel="recall", ylim=(0, 1))
        for words, point in ((first, start), ("chosen", chosen)):
            values = point[study.columns.difference(_NO_THRESHOLDS, sort=False)]
            row = {"rule": title, "point": words, **point[["recall", "false_alarms"]]}
            row |= dict(point[_VALIDATED]) if words == "chosen" else {}
            rows.append(row | {"thresholds": ", ".join(f"{k} {v:g}" for k, v in values.items())})
    caption = (
        "Optuna's trials on labelled cases. On the front, no other trial finds more shortcuts with "
        "fewer false alarms. The chosen point is the best within the budget of false alarms."
    )
    yield Exhibit("tuning", "Tuning the thresholds", caption, trials, figure)
    caption = "The validated rates judge each set of cases by a choice made on the other sets."
    table = pd.DataFrame(rows)[
        ["rule", "point", "recall", "false_alarms", *_VALIDATED, "thresholds"]
    ]
    table = table.round(2).rename(columns=lambda name: name.replace("_", " "))
    yield Exhibit("thresholds", "The thresholds", caption, table)


def _front(axes: Axes, study: pd.DataFrame, marked: dict[str, pd.Series]) -> None:
    front = study[study["on_front"]].sort_values("false_alarms")
    axes.plot(study["false_alarms"], study["recall"], ".", color=drawing.GREY, ms=2, label="trial")
    axes.plot(front["false_alarms"], front["recall"], ".-", color=drawing.BLUE, label="front")
    for (name, point), style in zip(marked.items(), ("kx", "ro"), strict=True):
        axes.plot(point["false_alarms"], point["recall"], style, mfc="none", ms=9, label=name)
    axes.legend(loc="lower right")
