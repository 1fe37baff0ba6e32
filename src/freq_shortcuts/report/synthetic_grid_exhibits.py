"""A grid's figures and tables for the synthetic datasets."""

import pandas as pd

from freq_shortcuts.experiments import comparison
from freq_shortcuts.experiments.comparison import Results, stacked
from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.report import experiment_exhibits as exhibits
from freq_shortcuts.report.exhibit import Exhibit, file_stems
from freq_shortcuts.report.spectra import adcs_exhibit

_SAMPLES = 2


def synthetic_exhibits(results: Results) -> list[Exhibit]:
    firsts = {result.cell.dataset: result for result in results[::-1]}
    firsts = dict(sorted(firsts.items()))
    rows = {
        name: [pixels for c in CLASS_NAMES for pixels in result.samples[c][:_SAMPLES]]
        for name, result in firsts.items()
    }
    columns = [name for name in CLASS_NAMES for _ in range(_SAMPLES)]
    caption = "The first test images of each class. Counterpart of Fig. 1."
    maps = {
        f"{name}, {c}": adcs
        for name, result in firsts.items()
        for c, adcs in zip(CLASS_NAMES, result.adcs, strict=True)
    }
    bands = stacked(
        list(firsts.values()), lambda r: comparison.adcs_by_band(r.adcs, CLASS_NAMES)
    ).drop(columns=["architecture", "augmentation", "seed"])
    return [
        exhibits.samples_exhibit("synthetic_samples", "Synthetic images", caption, rows, columns),
        exhibits.band_table(),
        *_dynamics(results),
        *_band_stops(results),
        adcs_exhibit("synthetic_adcs", "ADCS of the synthetic classes (Fig. 5)", maps, 4, 4),
        Exhibit("synthetic_adcs_bands", "Mean ADCS by band", "In the circular bands.", bands),
    ]


def _with_models(table: pd.DataFrame) -> pd.DataFrame:
    augmented = (" + " + table["augmentation"]).where(table["augmentation"] != "none", "")
    return table.assign(model=table["architecture"] + augmented)


def _dynamics(results: Results) -> list[Exhibit]:
    watched = [r for r in results if (r.dynamics["filter"] == "original").any()]
    if not watched:
        return []
    curves = exhibits.long_dynamics(_with_models(stacked(watched, lambda r: r.dynamics)))
    curves = curves.query("rate == 'f1' and filter == 'original'")
    title = "F1 of each class while training (Fig. 3)"
    return [
        exhibits.dynamics_exhibit("synthetic_f1", title, curves, "model", "dataset"),
        exhibits.orders_table("synthetic_order", comparison.learning_orders(watched)),
    ]


def _band_stops(results: Results) -> list[Exhibit]:
    deltas = _with_models(exhibits.with_shapes(stacked(results, lambda r: r.deltas)))
    stems = file_stems(deltas["model"].unique())
    figures = [
        exhibits.confusion_exhibit(
            f"synthetic_confusion_{stems[str(model)]}_{shape}",
            f"Relative confusion matrices: {model}, {shape} bands (Fig. 4)",
            part,
            "dataset",
        )
        for (model, shape), part in deltas.groupby(["model", "shape"], sort=False)
    ]
    caption = "Δ on the diagonal, in points, over all the cells and their six band-stop sets."
    table = comparison.band_stop_summary(deltas)
    return [*figures, Exhibit("synthetic_band_stops", "Are two bands enough?", caption, table)]
