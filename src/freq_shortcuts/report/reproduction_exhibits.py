"""The tables of the paper's claims and open questions, and our versions of its figures."""

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd

from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report import experiment_exhibits as experiment
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.reproduction.band_stops import BAND_STOPS
from freq_shortcuts.reproduction.claims import Weighed
from freq_shortcuts.reproduction.examination import LARGEST_TOP, SMALLEST_TOP, Examined
from freq_shortcuts.reproduction.synthetic import ARCHITECTURES, BASELINE, SyntheticModel

_SMOOTHING_PROBES = 7  # in each running mean of the curves of Fig. 7
# The title and the caption of each table of `Weighed` that opens the report.
_TABLES = {
    "claims": (
        "The paper's claims",
        "A claim holds if the 95% interval of its value lies above the bar. DFM stands for "
        "dominant frequency map, and ADCS for accumulative difference of class-wise average "
        "spectra.",
    ),
    "variations": (
        "What decides the band-stop result",
        "Each row varies one thing. kept is the share of tests that move a class's recall by at "
        "most 10 points, and gain is C0's change, in points, less that of the baseline.",
    ),
    "band_stops": (
        "The baseline's change of recall on each band-stop set",
        "In points, as means over the seeds. B13 keeps bands 1 and 3.",
    ),
    "recurrence": (
        "Does a class's DFM recur?",
        "The share of a top-5% DFM that another holds, where the two differ in what is named.",
    ),
    "failure_forecast": (
        "Which warning predicts the classes that fail under a shift?",
        "Rank correlations with a class's error under the shifts, and with its drop in recall.",
    ),
    "adcs_forecast": (
        "Does ADCS predict the DFM?",
        "AUCs for the frequencies of a top-5% DFM. low_first ranks the lowest frequencies first.",
    ),
}


@drawing.styled()
def reproduction_exhibits(
    weighed: Weighed, synthetic: Sequence[SyntheticModel], natural: Sequence[Examined]
) -> list[Exhibit]:
    """Return the tables of claims and questions, then the paper's figures, and last the models.

    In `natural`, the models of one family must be next to each other.
    """
    exhibits = []
    for name, (title, caption) in _TABLES.items():
        table = getattr(weighed, name)
        if len(table):
            exhibits.append(Exhibit(name, title, caption, table))

    as_in_the_paper = [model for model in synthetic if model.variant in ARCHITECTURES]
    if as_in_the_paper:
        exhibits += _synthetic_figures(as_in_the_paper)
    for family, models in itertools.groupby(natural, lambda model: model.family):
        exhibits += _family_figures(family, list(models))
    if len(weighed.rates):
        exhibits += _rate_tables(weighed.rates)
    with_transfer = [model for model in natural if len(model.transfer)]
    for family, models in itertools.groupby(with_transfer, lambda model: model.family):
        exhibits.append(_transfer_table(family, list(models)))

    caption = "Only those that are accurate enough are counted."
    exhibits.append(Exhibit("models", "The models", caption, weighed.models))
    return exhibits


def _synthetic_figures(models: Sequence[SyntheticModel]) -> Iterator[Exhibit]:
    """Yield our Figs. 3 to 5: F1 while training, the relative confusion matrices, and ADCS."""
    dynamics = pd.concat(model.dynamics.assign(**model.key) for model in models)
    f1_curves = experiment.long_dynamics(dynamics).query("rate == 'f1'")
    title = "F1 of each class while training (Fig. 3)"
    yield experiment.dynamics_exhibit("f1", title, f1_curves, rows="variant", columns="dataset")

    deltas = pd.concat(model.deltas.assign(**model.key) for model in models)
    band_stop_deltas = deltas[deltas["test_set"].isin(BAND_STOPS)]
    for variant, group in band_stop_deltas.groupby("variant", sort=False):
        title = f"Relative confusion matrices: {variant} (Fig. 4)"
        yield experiment.confusion_exhibit(f"confusion_{variant}", title, group, rows="dataset")

    maps = {
        f"{model.dataset}, {class_name}": adcs
        for model in models
        if model.variant == BASELINE
        for class_name, adcs in zip(CLASS_NAMES, model.adcs, strict=True)
    }
    title = "ADCS of the synthetic classes (Fig. 5)"
    class_count = len(CLASS_NAMES)
    yield spectra.adcs_exhibit("adcs", title, maps, classes=class_count, columns=class_count)


def _family_figures(family: str, models: Sequence[Examined]) -> Iterator[Exhibit]:
    """Yield one family's Figs. 6 to 8: ADCS, any rates while training, and the DFMs.

    The ADCS and the scores are means over the two halves of the images.
    """
    class_names = models[0].class_names
    maps = dict(zip(class_names, models[0].adcs.mean(0), strict=True))
    title = f"{family}: ADCS (Fig. 6)"
    yield spectra.adcs_exhibit(f"{family}_adcs", title, maps, classes=len(class_names))

    dynamics = [model.dynamics.assign(model=model.name) for model in models if len(model.dynamics)]
    if dynamics:
        curves = experiment.long_dynamics(pd.concat(dynamics)).query("rate != 'f1'")
        curves = curves.assign(panel=curves["filter"] + " " + curves["rate"])
        yield experiment.dynamics_exhibit(
            f"{family}_dynamics",
            f"{family}: precision and recall while training (Fig. 7)",
            curves,
            rows="model",
            columns="panel",
            window=_SMOOTHING_PROBES,
        )

    masks = {model.name: dominant_frequency_maps(model.scores.mean(0)) for model in models}
    title = f"{family}: top-5% DFMs (Fig. 8)"
    caption = "From all the examined images."
    yield spectra.masks_exhibit(f"{family}_dfms", title, caption, masks, class_names)


def _rate_tables(rates: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield each family's Tables 2 and 3: TPR and FPR with the smallest and the largest DFM."""
    caption = "Unless the protocol is the paper's, DFMs and rates come from different images."
    for family, top in itertools.product(rates["family"].unique(), (SMALLEST_TOP, LARGEST_TOP)):
        dfm_rates = rates.query("control == 'none' and family == @family and top == @top")
        title = f"{family}: only the top-{percent(top)} DFM kept (Tables 2 and 3)"
        table = spectra.rates_by_class(dfm_rates, ["model"])
        yield Exhibit(f"{family}_top_{100 * top:g}", title, caption, table)


def _transfer_table(family: str, models: Sequence[Examined]) -> Exhibit:
    """Return the table of each model's TPR and FPR on all the renditions, by the size of DFM."""
    rates = pd.concat(model.transfer.assign(model=model.name) for model in models)
    rates = rates[rates["rendition"] == ALL_RENDITIONS]
    rates = rates.assign(kept=rates["top"].map(percent))
    table = spectra.rates_by_class(rates, ["model", "kept"])
    caption = "On all the renditions, with the DFMs that the photos gave."
    return Exhibit(f"{family}_transfer", f"{family}: from photos to renditions", caption, table)
