"""From the examined models to the tables of claims and questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from freq_shortcuts.reproduction import band_stops, questions
from freq_shortcuts.reproduction.estimates import Claim
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.natural_claims import all_rates, natural_claims
from freq_shortcuts.reproduction.synthetic import SyntheticModel
from freq_shortcuts.reproduction.synthetic_claims import synthetic_claims
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.records import Record

_Model = TypeVar("_Model", SyntheticModel, Examined)


@dataclass(frozen=True, eq=False)
class Weighed(Record):
    """The tables of the reproduction. All but `models` rest only on the models that are counted.

    Attributes:
        models: every model, with its accuracy and whether that is enough for it to be `counted`.
        claims: each of the paper's claims, with its measure and whether it holds.
        variations: what decides the band-stop result, from `band_stops.variations`.
        band_stops: the baseline's changes of recall, from `band_stops.by_dataset`.
        rates: the TPR and FPR of each DFM of each model of natural images.
        recurrence, failure_forecast, adcs_forecast: from the functions of `questions`.
    """

    models: pd.DataFrame
    claims: pd.DataFrame
    variations: pd.DataFrame
    band_stops: pd.DataFrame
    rates: pd.DataFrame
    recurrence: pd.DataFrame
    failure_forecast: pd.DataFrame
    adcs_forecast: pd.DataFrame


def weigh_claims(
    least_accuracy: float, synthetic: list[SyntheticModel], *families: list[Examined]
) -> Weighed:
    """Return the tables of claims and questions, from the models that reach `least_accuracy`.

    Each of the `families` holds the models of one set of natural images.
    """
    natural = [model for family in families for model in family]
    models = _model_table(synthetic, natural, least_accuracy)
    synthetic = _accurate_models(synthetic, least_accuracy)
    natural = _accurate_models(natural, least_accuracy)

    claims: list[Claim] = []
    if synthetic:
        claims += synthetic_claims(synthetic)
    if natural:
        claims += natural_claims(natural)
    return Weighed(
        models=models,
        claims=pd.DataFrame(claim.row() for claim in claims),
        variations=band_stops.variations(synthetic),
        band_stops=band_stops.by_dataset(synthetic),
        rates=all_rates(natural) if natural else pd.DataFrame(),
        recurrence=questions.recurrence(natural) if natural else pd.DataFrame(),
        failure_forecast=questions.failure_forecast(natural) if natural else pd.DataFrame(),
        adcs_forecast=questions.adcs_forecast(natural) if natural else pd.DataFrame(),
    )


def _model_table(
    synthetic: Sequence[SyntheticModel], natural: Sequence[Examined], least_accuracy: float
) -> pd.DataFrame:
    """Return a row for each model: its images, its name, its accuracy, and if it is `counted`."""
    rows = [
        (model.dataset, f"{model.variant}, seed {model.seed}", model.accuracy)
        for model in synthetic
    ]
    rows += [(model.family, model.name, model.accuracy) for model in natural]
    table = pd.DataFrame(rows, columns=["images", "model", "accuracy"])
    return table.assign(counted=table["accuracy"] >= least_accuracy)


def _accurate_models(models: list[_Model], least_accuracy: float) -> list[_Model]:
    """Return the models that reach `least_accuracy`. Raise if there are models, but none does."""
    accurate = [model for model in models if model.accuracy >= least_accuracy]
    if models and not accurate:
        raise InputError(
            f"Too few models reach an accuracy of {least_accuracy}. Train for more epochs, or "
            "lower reproduction.least_accuracy."
        )
    return accurate
