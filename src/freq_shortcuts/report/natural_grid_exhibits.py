"""A grid's figures and tables for one set of image folders."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from freq_shortcuts.experiments import comparison
from freq_shortcuts.experiments.comparison import CellResult, Results, stacked
from freq_shortcuts.paper.measures import dfm_rates
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report import experiment_exhibits as exhibits
from freq_shortcuts.report.exhibit import Exhibit, file_stems
from freq_shortcuts.report.transfer_exhibits import transfer_exhibits
from freq_shortcuts.verdicts.wording import percent

Models = dict[str, CellResult]


def natural_exhibits(results: Results, stem: str) -> list[Exhibit]:
    """For the cells of one dataset. The files' names start with `stem`."""
    models = dict(zip(comparison.model_names(results), results, strict=True))
    found = [*_images(results[0]), *_dynamics(models), *_dfms(models), *_transfer(models)]
    dataset = results[0].cell.dataset
    return [replace(e, name=f"{stem}_{e.name}", title=f"{dataset}: {e.title}") for e in found]


def _names(result: CellResult) -> list[str]:
    return result.findings.verdicts["display_name"].tolist()[: drawing.MOST_CLASSES]


def _images(result: CellResult) -> Iterator[Exhibit]:
    rows = {name: list(pixels) for name, pixels in result.samples.items()}
    yield exhibits.samples_exhibit("samples", "images", "The first of each class.", rows)
    if shifted := result.ood_samples:
        renditions = sorted({name for row in shifted.values() for name in row})
        yield exhibits.samples_exhibit(
            "ood_samples",
            "out-of-distribution images (Fig. 2)",
            "The first of each class and rendition.",
            {name: [row.get(r) for r in renditions] for name, row in shifted.items()},
            renditions,
        )
    adcs = result.adcs
    maps = dict(zip(_names(result), adcs, strict=False))
    yield spectra.adcs_exhibit("adcs", "ADCS (Fig. 6)", maps, len(adcs))


def _dynamics(models: Models) -> Iterator[Exhibit]:
    watched = {name: result for name, result in models.items() if len(result.dynamics)}
    if not watched:
        return
    curves = pd.concat(r.dynamics.assign(model=name) for name, r in watched.items())
    curves = exhibits.long_dynamics(curves).query("rate != 'f1'")
    curves = curves.assign(panel=curves["filter"] + " " + curves["rate"]).sort_values(
        "panel", kind="stable"
    )
    title = "precision and recall while training (Fig. 7)"
    yield exhibits.dynamics_exhibit("dynamics", title, curves, "model", "panel", window=7)
    orders = comparison.learning_orders(list(watched.values()))
    yield exhibits.orders_table("order", orders)


def _dfms(models: Models) -> Iterator[Exhibit]:
    names = _names(next(iter(models.values())))
    methods = ", ".join(sorted({r.findings.scored for r in models.values()}))
    scored, axes, overlaps = f"Scores: {methods}.", [], []
    for top in sorted({top for r in models.values() for top in r.findings.masks["dfm"]}):
        having = {n: r.findings for n, r in models.items() if top in r.findings.masks["dfm"]}
        masks = {name: findings.masks["dfm"][top] for name, findings in having.items()}
        tag, share = f"top_{100 * top:g}", f"top-{percent(top)}"
        shown = {name: maps[: len(names)] for name, maps in masks.items()}
        yield spectra.masks_exhibit(f"dfms_{tag}", f"{share} DFMs (Fig. 8)", scored, shown, names)
        rates = pd.concat(dfm_rates(f.rates).assign(model=name) for name, f in having.items())
        table = spectra.rates_by_class(rates[rates["top"] == top], ["model"])
        title = f"TPR and FPR with only the {share} DFM kept (Tables 2 and 3)"
        yield Exhibit(f"rates_{tag}", title, scored, table)
        axes += [{"top": top, "model": n} | comparison.share_on_axes(m) for n, m in masks.items()]
        overlaps.append(comparison.mask_overlaps(masks).assign(top=top))
    caption = (
        "The share of the DFMs' frequencies with u = 0 or v = 0, and what masks shuffled within "
        f"their rings would have. {scored}"
    )
    yield Exhibit("axes", "do the DFMs lie on the axes?", caption, pd.DataFrame(axes))
    if len(table := pd.concat(overlaps)):
        caption = (
            "The share of a DFM that the other model's DFM holds too: for the same class, for "
            f"another class, and for a random mask. {scored}"
        )
        yield Exhibit("overlap", "are the DFMs alike across models?", caption, table)
    columns = ["class", "verdict", "severity", "paper_rule", "sentence"]
    verdicts = stacked(list(models.values()), lambda r: r.findings.verdicts[columns])
    if len(found := verdicts[verdicts["verdict"] == "shortcut"]):
        yield Exhibit("shortcuts", "shortcuts", "In any of the models.", found)


def _transfer(models: Models) -> Iterator[Exhibit]:
    stems = file_stems(models)
    for name, result in models.items():
        labels = list(range(drawing.MOST_CLASSES))
        for exhibit in transfer_exhibits(result.findings, labels):
            title = f"{name}. {exhibit.title}"
            yield replace(exhibit, name=f"{exhibit.name}_{stems[name]}", title=title)
