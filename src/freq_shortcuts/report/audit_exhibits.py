"""The figures and tables of an audit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.class_exhibits import class_exhibit, draw_effects
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.paper_table import LEGEND, paper_table
from freq_shortcuts.report.shift_exhibits import shift_exhibits
from freq_shortcuts.report.transfer_exhibits import transfer_exhibits
from freq_shortcuts.report.tuning_exhibits import tuning_exhibits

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

    exhibits = list(shift_exhibits(result.shift)) if result.shift else []
    if not result.earlier:
        exhibits.append(_overview(result, urgent))
    exhibits += [class_exhibit(result, row) for row in with_examples.to_dict("records")]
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
    gap_panel.set(title="Do its images stand out?", xlabel="gap", xlim=(0, None))

    row_names = [
        f"{drawing.short(name, 18)}: {verdict}"
        for name, verdict in zip(verdicts["display_name"], verdicts["verdict"], strict=True)
    ]
    draw_effects(effect_panel, verdicts, row_names)
    effect_panel.set(title="Does the model follow that?", xlabel="share of the images")
    figure.legend(loc="outside lower right", ncols=2)

    caption = (
        "A class with a shortcut lies to the right in both panels. The lines are intervals, and "
        "beyond the dashed one a class must show that the model ignores its look."
    )
    numbers = verdicts.filter(regex="^(class|verdict|gap|lost|drawn_in)")
    return Exhibit("overview", "The three questions", caption, numbers, figure)


def _robustness_exhibits(result: AuditResult, verdicts: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield the recall without any plants, that by source and the heat maps, where measured.

    They show the classes in `verdicts`, which has the most urgent first.
    """
    if (result.recall["images"] == "unplanted").any():
        recall = result.recall[result.recall["label"].isin(verdicts["label"])]
        recall = recall.sort_values("label", kind="stable")
        columns = ["class", "images", "recall", "low", "high", "n_images"]
        caption = "With 95% intervals. The clean images are the audited ones, with no filter."
        yield Exhibit("recall", "Recall on each set of images", caption, recall[columns].round(2))

    by_source = result.by_source[result.by_source["label"].isin(verdicts["label"])]
    if len(by_source):
        caption = "With 95% intervals. A source is usual if the class mostly comes from it."
        table = by_source[_SOURCE_COLUMNS].head(_MOST_SOURCE_ROWS).round(2)
        yield Exhibit("by_source", "Recall by source", caption, table)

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
    scores_note = f"Scores: {result.scored}."

    table = paper_table(result).loc[labels]
    yield Exhibit("dfm_rates", "The paper's table", f"{LEGEND} {scores_note}", table)

    caption = (
        f"The frequencies whose removal, one at a time, raises the class's loss most. {scores_note}"
    )
    masks = {}
    for search, masks_by_top in result.masks.items():
        search_name = "top" if search == "dfm" else search
        for top, maps in masks_by_top.items():
            masks[f"{search_name} {percent(top)}"] = maps[labels]
    yield spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, masks, names)

    if result.scores.agreement is not None:
        yield _agreement_table(result, result.scores.agreement, labels)
    adcs = dict(zip(names, result.adcs[labels], strict=True))
    yield spectra.adcs_exhibit("adcs", "ADCS", adcs, classes=len(result.adcs))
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
