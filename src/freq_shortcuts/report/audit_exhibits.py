"""The figures and tables of an audit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.outcome import TESTED, Outcome, by_urgency
from freq_shortcuts.paper.measures import dfm_rates
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.class_exhibits import class_exhibit
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.trace_exhibits import trace_exhibit
from freq_shortcuts.report.transfer_exhibits import transfer_exhibits
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.wording import percent


@drawing.styled()
def audit_exhibits(result: Outcome) -> list[Exhibit]:
    """With many classes, the figures show the most urgent. The CSV tables hold them all."""
    urgent = by_urgency(result.verdicts).head(drawing.MOST_CLASSES)
    return [
        _overview(result, urgent),
        *(
            class_exhibit(result, row)
            for row in by_urgency(result.verdicts).to_dict("records")
            if row["label"] in result.examples
        ),
        *(trace_exhibit(result, label) for label in result.trace_examples),
        *_robustness(result, urgent),
        *_paper(result, urgent.sort_values("label")),
    ]


def _paper(result: Outcome, shown: pd.DataFrame) -> Iterator[Exhibit]:
    if result.scores is None or result.adcs is None:
        return
    labels, names = shown["label"].tolist(), shown["display_name"].tolist()
    scored, dfms = f"Scores: {result.scored}.", dfm_rates(result.rates)
    caption = (
        f"The frequencies whose removal, one at a time, raises the class's loss most. {scored}"
    )
    masks = {f"top {percent(top)}": masks[labels] for top, masks in result.masks["dfm"].items()}
    yield spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, masks, names)
    caption = f"The paper's rule flags a class where both are high. {scored}"
    rates = spectra.rates_by_class(dfms[dfms["label"].isin(labels)], ["top"])
    yield Exhibit("dfm_rates", "TPR and FPR with only the DFM kept", caption, rates)
    if result.scores.agreement is not None:
        yield _agreement(result, result.scores.agreement, labels)
    adcs = dict(zip(names, result.adcs[labels], strict=True))
    yield spectra.adcs_exhibit("adcs", "ADCS", adcs, len(result.adcs))
    yield from transfer_exhibits(result, labels)
    yield _tuning(result)


def _overview(result: Outcome, urgent: pd.DataFrame) -> Exhibit:
    removed = result.rates.query(f"search == '{TESTED}' and filter == 'removed'")
    controls = removed[~removed["control"].isin(["none", "low_pass", "other_class"])]
    numbers = urgent[["class", "label", "verdict", "size", "tpr_clean", "tpr_removed"]].join(
        controls.groupby("label")["tpr"].min().rename("tpr_control_removed"), on="label"
    )
    # Where the verdict is about a trace, so are the bars.
    traces = urgent[["label", "kind"]].reset_index().merge(result.findings).set_index("index")
    traces = traces[traces["kind"] != SEARCHED]
    numbers.loc[traces.index, ["tpr_control_removed", "tpr_removed"]] = traces[
        ["recall_with", "recall_without"]
    ].to_numpy()
    figure, ((axes,),) = drawing.panels(1, 1, 7.2, 0.6 + 0.4 * len(urgent))
    rows = np.arange(len(urgent))
    bars = {
        "tpr_clean": ("unfiltered", drawing.GREY),
        "tpr_control_removed": ("strongest control removed", drawing.SKY),
        "tpr_removed": ("tested cue removed", drawing.RED),
    }
    for offset, (column, (name, colour)) in enumerate(bars.items(), -1):
        axes.barh(rows + 0.26 * offset, numbers[column], 0.26, color=colour, label=name)
    names = zip(urgent["display_name"], urgent["verdict"], strict=True)
    axes.set_yticks(rows, [f"{drawing.short(name, 32)}: {verdict}" for name, verdict in names])
    axes.set(xlim=(0, 1), xlabel="recall on the rated images")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        "A class with a shortcut falls without its cue, but not without a control. A trace that "
        "can't be undone has no such bars: it is tested by giving it to the other classes."
    )
    return Exhibit("overview", "Recall with and without each class's cue", caption, numbers, figure)


def _agreement(result: Outcome, agreement: Tensor, labels: list[int]) -> Exhibit:
    numbers = pd.DataFrame(agreement.numpy(), columns=["overlap", "low", "high"])
    numbers.insert(0, "class", result.verdicts["class"])
    caption = (
        "The share of each top-5% DFM that the exact sweep would find too, with its 95% interval. "
        f"Estimated from {result.about['settings']['check_frequencies']} frequencies a class."
    )
    title = "Agreement of the scores with the exact sweep"
    return Exhibit("agreement", title, caption, numbers.loc[labels].round(2))


def _robustness(result: Outcome, urgent: pd.DataFrame) -> Iterator[Exhibit]:
    if result.recall["images"].nunique() > 1:
        rows = result.recall[result.recall["label"].isin(urgent["label"])].sort_values(
            "label", kind="stable"
        )
        columns = ["class", "images", "recall", "low", "high", "n_images"]
        caption = "With 95% intervals. The clean images are the audited ones, with no filter."
        yield Exhibit("recall", "Recall on shifted images", caption, rows[columns].round(2))
    if result.heat_maps is not None:
        shown = urgent.head(drawing.MOST_CLASSES // 2)
        maps = result.heat_maps[shown["label"].tolist()]
        yield spectra.heat_maps_exhibit({"": maps}, shown["display_name"].tolist())


def _tuning(result: Outcome) -> Exhibit:
    trials = result.trials[result.trials["study"] == "rule"]
    rule, objective = result.about["tuned_rule"], trials["objective"].iloc[0]
    figure, ((history, plane),) = drawing.panels(1, 2, 3.6, 2.4)
    history.plot(trials["trial"], trials["value"], ".", color=drawing.GREY, label="trial")
    history.step(
        trials["trial"], trials["value"].cummax(), color=drawing.BLUE, where="post", label="best"
    )
    history.set(xlabel="Optuna trial", ylabel=objective)
    history.legend()
    best = trials.groupby(["fpr", "tpr"], as_index=False)["value"].max()
    points = plane.scatter(best["fpr"], best["tpr"], c=best["value"], s=16, cmap="viridis")
    plane.plot(rule["fpr"], rule["tpr"], "o", color=drawing.RED, mfc="none", ms=10)
    plane.set(xlabel="FPR threshold", ylabel="TPR threshold")
    figure.colorbar(points, label=objective)
    caption = (
        f"Chosen: TPR ≥ {rule['tpr']:.3g} and FPR ≥ {rule['fpr']:.3g}, for DFMs of up to "
        f"{percent(rule['top'])}. It gives the column tuned_rule. A threshold above 1 flags "
        "nothing. Trials that let too many random masks pass score below 0."
    )
    return Exhibit("tuning", "Tuning the paper's rule", caption, result.trials, figure)
