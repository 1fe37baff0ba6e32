"""From the examined models to the tables of claims and questions."""

from dataclasses import dataclass

import pandas as pd

from freq_shortcuts.reproduction import band_stops, questions
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.natural_claims import all_rates, natural_claims
from freq_shortcuts.reproduction.synthetic import SyntheticModel
from freq_shortcuts.reproduction.synthetic_claims import synthetic_claims
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.records import Record


@dataclass(frozen=True, eq=False)
class Weighed(Record):
    """`models` lists them all, and the other tables rest on those that are `counted`."""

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
    natural = [model for family in families for model in family]
    rows = [(m.dataset, f"{m.variant}, seed {m.seed}", m.accuracy) for m in synthetic]
    rows += [(m.family, m.name, m.accuracy) for m in natural]
    models = pd.DataFrame(rows, columns=["images", "model", "accuracy"])
    given = bool(synthetic), bool(natural)
    synthetic = [model for model in synthetic if model.accuracy >= least_accuracy]
    natural = [model for model in natural if model.accuracy >= least_accuracy]
    if given != (bool(synthetic), bool(natural)):
        raise InputError(
            f"Too few models reach an accuracy of {least_accuracy}. Train for more epochs, or "
            "lower reproduction.least_accuracy."
        )
    claims = (
        *(synthetic_claims(synthetic) if synthetic else ()),
        *(natural_claims(natural) if natural else ()),
    )
    of_natural = (
        all_rates,
        questions.recurrence,
        questions.failure_forecast,
        questions.adcs_forecast,
    )
    return Weighed(
        models.assign(counted=models["accuracy"] >= least_accuracy),
        pd.DataFrame(claim.row() for claim in claims),
        band_stops.variations(synthetic),
        band_stops.by_dataset(synthetic),
        *(table(natural) if natural else pd.DataFrame() for table in of_natural),
    )
