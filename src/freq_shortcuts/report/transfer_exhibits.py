"""The figure and the table of an out-of-distribution test."""

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit


def transfer_exhibits(result: AuditResult, labels: list[int]) -> list[Exhibit]:
    if result.transfer.empty:
        return []
    table = result.transfer.assign(
        shown=[f"DFM {percent(top)}" if top < 1 else "unfiltered" for top in result.transfer["top"]]
    )
    part = table[table["label"].isin(labels)]
    if part.empty:
        part = table[table["label"].isin(table["label"].unique()[: drawing.MOST_CLASSES])]
    filters, renditions = part["shown"].unique(), part["rendition"].unique()
    classes = part.drop_duplicates("label")
    size = (0.5 + 0.45 * len(renditions), 0.9 + 0.2 * len(classes))
    figure, axes = drawing.panels(2, len(filters), *size, sharex=True, sharey=True)
    for line, rate in zip(axes, ("tpr", "fpr"), strict=True):
        for panel, name in zip(line, filters, strict=True):
            values = part[part["shown"] == name][rate].to_numpy(float).reshape(len(classes), -1)
            image = drawing.numbered_matrix(panel, values, "{:.2f}", cmap="Blues", vmin=0, vmax=1)
            panel.set_title(f"{rate.upper()}, {name}")
            panel.set_xticks(
                range(len(renditions)), map(drawing.short, renditions), rotation=45, ha="right"
            )
            panel.set_yticks(range(len(classes)), map(drawing.short, classes["ood_class"]))
    figure.colorbar(image, ax=axes, shrink=0.6)
    caption = (
        "Each class's DFM, applied to its counterpart in the out-of-distribution images. "
        f"Scores: {result.scored}."
    )
    exhibits = [Exhibit("transfer", "Out of distribution", caption, result.transfer, figure)]
    if (table["group"] != "").any():
        whole = table[table["rendition"] == ALL_RENDITIONS]
        means = whole.groupby(["group", "filter", "top"], as_index=False)[["tpr", "fpr"]].mean()
        caption = "Means over the classes of each group of the class mapping."
        exhibits.append(Exhibit("transfer_groups", "Out of distribution, by group", caption, means))
    return exhibits
