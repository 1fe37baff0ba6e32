"""The tables of the paper's claims and open questions, and our versions of its figures."""

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd

from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report import experiment_exhibits as exhibits
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.reproduction.band_stops import BAND_STOPS
from freq_shortcuts.reproduction.claims import Weighed
from freq_shortcuts.reproduction.examination import TOPS, Examined
from freq_shortcuts.reproduction.synthetic import ARCHITECTURES, BASELINE, SyntheticModel

_TABLES = {
    "claims": (
        "The paper's claims",
        "A claim holds if the 95% interval of its value lies above the bar.",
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
        "Which warning foretells the classes that fail under a shift?",
        "Rank correlations with a class's error under the shifts, and with its drop in recall.",
    ),
    "adcs_forecast": (
        "Does ADCS foretell the DFM?",
        "AUCs for the frequencies of a top-5% DFM. low_first ranks the lowest frequencies first.",
    ),
    "models": ("The models", "Only those that are accurate enough are counted."),
}


@drawing.styled()
def reproduction_exhibits(
    weighed: Weighed, synthetic: Sequence[SyntheticModel], natural: Sequence[Examined]
) -> list[Exhibit]:
    tables = [Exhibit(name, *words, getattr(weighed, name)) for name, words in _TABLES.items()]
    found = [table for table in tables[:-1] if len(table.numbers)]
    if compared := [model for model in synthetic if model.variant in ARCHITECTURES]:
        found += _figures(compared)
    for family, models in itertools.groupby(natural, lambda model: model.family):
        found += _maps(family, list(models))
    if len(weighed.rates):
        found += _rates(weighed.rates)
    for family, models in itertools.groupby(
        (m for m in natural if len(m.transfer)), lambda m: m.family
    ):
        found.append(_transfer(family, list(models)))
    return [*found, tables[-1]]


def _maps(family: str, models: Sequence[Examined]) -> Iterator[Exhibit]:
    names = models[0].class_names
    maps = dict(zip(names, models[0].adcs.mean(0), strict=True))
    yield spectra.adcs_exhibit(f"{family}_adcs", f"{family}: ADCS (Fig. 6)", maps, len(names))
    if watched := [m.dynamics.assign(model=m.name) for m in models if len(m.dynamics)]:
        curves = exhibits.long_dynamics(pd.concat(watched)).query("rate != 'f1'")
        curves = curves.assign(panel=curves["filter"] + " " + curves["rate"])
        title = f"{family}: precision and recall while training (Fig. 7)"
        yield exhibits.dynamics_exhibit(f"{family}_dynamics", title, curves, "model", "panel", 7)
    masks = {model.name: dominant_frequency_maps(model.scores.mean(0)) for model in models}
    title = f"{family}: top-5% DFMs (Fig. 8)"
    yield spectra.masks_exhibit(
        f"{family}_dfms", title, "From all the examined images.", masks, names
    )


def _figures(models: Sequence[SyntheticModel]) -> Iterator[Exhibit]:
    curves = exhibits.long_dynamics(pd.concat(m.dynamics.assign(**m.key) for m in models))
    title = "F1 of each class while training (Fig. 3)"
    yield exhibits.dynamics_exhibit("f1", title, curves.query("rate == 'f1'"), "variant", "dataset")
    deltas = pd.concat(model.deltas.assign(**model.key) for model in models)
    for name, part in deltas[deltas["test_set"].isin(BAND_STOPS)].groupby("variant", sort=False):
        title = f"Relative confusion matrices: {name} (Fig. 4)"
        yield exhibits.confusion_exhibit(f"confusion_{name}", title, part, "dataset")
    maps = {
        f"{model.dataset}, {name}": adcs
        for model in models
        if model.variant == BASELINE
        for name, adcs in zip(CLASS_NAMES, model.adcs, strict=True)
    }
    yield spectra.adcs_exhibit("adcs", "ADCS of the synthetic classes (Fig. 5)", maps, 4, 4)


def _rates(rates: pd.DataFrame) -> Iterator[Exhibit]:
    for family, top in itertools.product(rates["family"].unique(), (TOPS[0], TOPS[-1])):
        part = rates.query("control == 'none' and family == @family and top == @top")
        title = f"{family}: only the top-{percent(top)} DFM kept (Tables 2 and 3)"
        caption = "Unless the protocol is the paper's, DFMs and rates come from different images."
        table = spectra.rates_by_class(part, ["model"])
        yield Exhibit(f"{family}_top_{100 * top:g}", title, caption, table)


def _transfer(family: str, models: Sequence[Examined]) -> Exhibit:
    rates = pd.concat(model.transfer.assign(model=model.name) for model in models)
    rates = rates[rates["rendition"] == ALL_RENDITIONS]
    table = spectra.rates_by_class(rates.assign(kept=rates["top"].map(percent)), ["model", "kept"])
    caption = "On all the renditions, with the DFMs that the photos gave."
    return Exhibit(f"{family}_transfer", f"{family}: from photos to renditions", caption, table)
