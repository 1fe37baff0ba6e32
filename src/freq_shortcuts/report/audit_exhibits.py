"""The figures and tables of an audit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.class_exhibits import class_exhibit, draw_effects
from freq_shortcuts.report.confusion import confusion_figure
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.paper_table import (
    CONTROL_LEGEND,
    DFM_DEFINED,
    LEGEND,
    control_table,
    paper_table,
)
from freq_shortcuts.report.shift_exhibits import shift_exhibits
from freq_shortcuts.report.transfer_exhibits import transfer_exhibits
from freq_shortcuts.report.tuning_exhibits import tuning_exhibits
from freq_shortcuts.report.words import IMAGE_SETS
from freq_shortcuts.utils.statistics import Estimate

_MOST_SOURCE_ROWS = 100  # on the page
_SOURCE_COLUMNS = ["class", "source", "images", "recall", "low", "high", "usual"]


@drawing.styled()
def audit_exhibits(result: AuditResult) -> list[Exhibit]:
    """Return an audit's figures and tables, in the order of its page.

    With many classes, the figures show the most urgent. The CSV tables hold them all.
    """
    verdicts = by_urgency(result.verdicts)
    urgent = verdicts.head(drawing.MOST_CLASSES)
    with_examples = verdicts[verdicts["label"].isin(list(result.examples))]

    exhibits = list(shift_exhibits(result.shift, result.test_recall)) if result.shift else []
    if not result.earlier:
        exhibits.append(_overview(result, urgent))
    exhibits += [class_exhibit(result, row) for row in with_examples.to_dict("records")]
    if len(result.confusion):
        exhibits.append(_confusion(result))
    exhibits += _robustness_exhibits(result, urgent)
    exhibits += _paper_exhibits(result, urgent.sort_values("label"))
    if not result.earlier:
        exhibits += tuning_exhibits(result.trials)
    return exhibits


def _overview(result: AuditResult, verdicts: pd.DataFrame) -> Exhibit:
    """Return the figure with a line for each row of `verdicts`: its gap, and the edit's effects."""
    height = 0.6 + 0.32 * len(verdicts)
    figure, axes = drawing.panels(1, 2, width=3.9, height=height, sharey=True)
    gap_panel, effect_panel = axes[0]

    rows = np.arange(len(verdicts))
    gap_panel.hlines(rows, verdicts["gap_low"], verdicts["gap_high"], "black", lw=1)
    gap_panel.plot(verdicts["gap"], rows, "o", color="black", ms=3)
    gap_panel.axvline(result.provenance.thresholds["doubtful"], color=drawing.GREY, lw=0.8, ls="--")
    gap_panel.set(
        title="Do the class's images differ?", xlabel="gap from the other classes", xlim=(0, None)
    )

    row_names = [
        f"{drawing.short(name, 18)}: {verdict}"
        for name, verdict in zip(verdicts["display_name"], verdicts["verdict"], strict=True)
    ]
    draw_effects(effect_panel, verdicts, row_names)
    effect_panel.set(title="Does the model rely on that?", xlabel="change under the strongest edit")
    figure.legend(loc="outside lower right", ncols=2)

    caption = (
        "A class with a shortcut lies to the right in both panels. The gap is how far its images "
        "differ from the other classes' in colour and texture, in units of their spread. An edit "
        "removes that difference from the class's images, which may lower its true positive rate "
        "(TPR, or recall), and adds it to other images, which may raise its false positive rate "
        "(FPR). The lines are intervals. Beyond the dashed line, a class is cleared only if the "
        "edits have little effect."
    )
    numbers = verdicts.filter(regex="^(class|verdict|gap|lost|drawn_in)")
    return Exhibit("overview", "The evidence at a glance", caption, numbers, figure)


def _confusion(result: AuditResult) -> Exhibit:
    """Return the confusion matrix of the test images. Of many classes it shows the weakest."""
    weakest = result.test_recall.nsmallest(drawing.MOST_CLASSES, "recall").sort_values("label")
    figure = confusion_figure(result.confusion, weakest["class"].astype(str).tolist())
    caption = (
        "Each row shows how the model classifies one class's test images, of which there are n."
    )
    if len(weakest) < len(result.test_recall):
        caption += f" These are the {len(weakest)} classes with the lowest recall."
    return Exhibit("confusion", "Confusion matrix", caption, result.confusion, figure)


def _recalls(table: pd.DataFrame) -> list[str]:
    """Return each row's recall with its interval."""
    return [str(Estimate(*row)) for row in table[["recall", "low", "high"]].to_numpy(float)]


def _robustness_exhibits(result: AuditResult, verdicts: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield the recall without any plants, that by source and the heat maps, where measured.

    They show the classes in `verdicts`, which has the most urgent first.
    """
    if (result.recall["images"] == "unplanted").any():
        recall = result.recall[result.recall["label"].isin(verdicts["label"])]
        recall = recall.sort_values("label", kind="stable")
        columns = ["class", "images", "recall", "low", "high", "n_images"]
        readable = {
            "Class": recall["class"],
            "Set of images": recall["images"].replace(IMAGE_SETS),
            "Recall": _recalls(recall),
            "Images": recall["n_images"],
        }
        caption = (
            "This study planted a shortcut in its images, so the model can also be tested without "
            "it. The brackets hold 95% intervals."
        )
        title = "Recall with and without the planted shortcut"
        numbers = recall[columns].round(2)
        yield Exhibit("recall", title, caption, numbers, readable=pd.DataFrame(readable))

    by_source = result.by_source[result.by_source["label"].isin(verdicts["label"])]
    if len(by_source):
        caption = "The brackets hold 95% intervals. Most of a class comes from its usual source."
        table = by_source[_SOURCE_COLUMNS].head(_MOST_SOURCE_ROWS)
        readable = {
            "Class": table["class"],
            "Source": table["source"],
            "Recall": _recalls(table),
            "Images": table["images"],
            "Usual source": table["usual"].map({True: "yes", False: "no"}),
        }
        title = "Recall by source"
        yield Exhibit("by_source", title, caption, table.round(2), readable=pd.DataFrame(readable))

    if result.heat_maps is not None:
        shown = verdicts.head(drawing.MOST_CLASSES // 2)
        maps = result.heat_maps[shown["label"].tolist()]
        yield spectra.heat_maps_exhibit({"": maps}, shown["display_name"].tolist())


def _paper_exhibits(result: AuditResult, verdicts: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield the paper's measures for the classes in `verdicts`, unless the audit skipped them."""
    if result.scores is None or result.adcs is None:
        return
    labels = verdicts["label"].tolist()
    names = verdicts["display_name"].tolist()
    scores_note = f"Frequency scores: {result.scored}."

    table = paper_table(result).loc[labels]
    yield Exhibit("dfm_rates", "The paper's table", f"{LEGEND} {scores_note}", table)
    control = control_table(result).loc[labels]
    yield Exhibit("shuffled_rates", "A control for the paper's table", CONTROL_LEGEND, control)

    caption = (
        f"{DFM_DEFINED} They are those whose removal, one at a time, raises the class's loss "
        f"most, and are shown in black. {scores_note}"
    )
    masks = {}
    for search, masks_by_top in result.masks.items():
        search_name = "top" if search == "dfm" else search
        for top, maps in masks_by_top.items():
            masks[f"{search_name} {percent(top)}"] = maps[labels]
    dfms = spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, masks, names)
    spectra.mark_approximate(dfms.figure, {"": result.scores})
    yield dfms

    if result.scores.agreement is not None:
        yield _agreement_table(result, result.scores.agreement, labels)
    adcs = dict(zip(names, result.adcs[labels], strict=True))
    yield spectra.adcs_exhibit(
        "adcs", "How the classes' spectra differ", adcs, classes=len(result.adcs)
    )
    yield from transfer_exhibits(result, labels)


def _agreement_table(result: AuditResult, agreement: Tensor, labels: list[int]) -> Exhibit:
    """Return the table of how well approximate scores match exact ones, for the classes `labels`.

    `agreement` is `[K, 3]`: each class's overlap, and the ends of its interval.
    """
    numbers = pd.DataFrame(agreement.numpy(), columns=["overlap", "low", "high"])
    numbers.insert(0, "class", result.verdicts["class"])
    caption = (
        "The share of each top-5% DFM that the exact sweep would find too, with its 95% interval. "
        f"Estimated from {result.provenance.settings.check_frequencies} frequencies a class."
    )
    title = "Agreement of the scores with the exact sweep"
    return Exhibit("agreement", title, caption, numbers.loc[labels].round(2))
