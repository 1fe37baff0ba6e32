"""The tables that kedro-viz shows for what is no table itself."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.differences import Appearance
from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.shifted.features import ReferenceFeatures
from freq_shortcuts.auditing.sources import SourceEvidence
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.synthetic import SyntheticModel

_VERDICT_COLUMNS = ["class", "verdict", "cause", "gap", "lost", "drawn_in", "n_images"]


def as_table(data: Any) -> pd.DataFrame:
    """Return a table of what a node has made. It is empty if `data` holds nothing."""
    match data:
        case None:
            return pd.DataFrame()
        case pd.DataFrame():
            return data
        case AuditResult():
            return by_urgency(data.verdicts)[_VERDICT_COLUMNS]
        case Gaps():
            return data.table.reset_index(names="label")
        case SourceEvidence():
            return data.facts.reset_index(names="label")
        case Evidence():
            return _evidence(data)
        case Appearance():
            return _differences(data)
        case ReferenceFeatures():
            return _features(data)
        case list():
            return pd.DataFrame(map(_examined_model, data))
        case _:
            return settings_table(data if isinstance(data, Mapping) else vars(data))


def settings_table(values: Mapping[str, Any]) -> pd.DataFrame:
    """Return a row for each of the `values` that is set."""
    rows = [(name, value) for name, value in values.items() if value is not None]
    return pd.DataFrame(rows, columns=["name", "value"], dtype=object)


def counts_table(sets: Mapping[str, ImageSource]) -> pd.DataFrame:
    """Return a row for each set of images, with its numbers of images and of classes."""
    rows = [(name, len(images.labels), len(images.class_names)) for name, images in sets.items()]
    return pd.DataFrame(rows, columns=["set", "images", "classes"])


def _differences(appearance: Appearance) -> pd.DataFrame:
    """Return a row for each class that stands out, with a sentence that says how."""
    rows = [
        (label, found.cause, f"This class's images {found.words} the others.")
        for label, found in appearance.differences.items()
    ]
    return pd.DataFrame(rows, columns=["label", "cause", "difference"])


def _evidence(evidence: Evidence) -> pd.DataFrame:
    """Return which model and classes the evidence is about, and the budget that it has set."""
    facts = {
        "model": evidence.description.model,
        "classes": ", ".join(evidence.display_names),
        "evaluations for each class's frequency scores, at most": evidence.budget,
    }
    return settings_table(facts)


def _features(features: ReferenceFeatures) -> pd.DataFrame:
    """Return a row for each set of images whose features were extracted."""
    sets = {"test": features.test, "deployment": features.shifted}
    rows = [(name, *each.shape, features.name) for name, each in sets.items() if each is not None]
    return pd.DataFrame(rows, columns=["set", "images", "features", "reference model"])


def _examined_model(model: Examined | SyntheticModel) -> dict[str, object]:
    """Return the row of one model of the reproduction."""
    if isinstance(model, Examined):
        return {"model": model.name, "accuracy": model.accuracy}
    names = {"variant": model.variant, "dataset": model.dataset, "seed": model.seed}
    return names | {"accuracy": model.accuracy}
