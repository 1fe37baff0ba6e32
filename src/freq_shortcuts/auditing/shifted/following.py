"""An estimate for each site or period of the shifted images."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.checks import FEWEST_SHIFTED, MOST_PARTS
from freq_shortcuts.auditing.shifted.estimating import Estimator, ShiftEvidence
from freq_shortcuts.auditing.shifted.features import ReferenceFeatures
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.images.layouts.shifted_folders import FOLDER
from freq_shortcuts.images.source_names import UNKNOWN, source_names
from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.outcome import outcome_of
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.tables import column_name


def follow_parts(
    evidence: ShiftEvidence,
    predictions: ShiftedPredictions,
    features: ReferenceFeatures,
    sample: AuditSample,
    settings: AuditSettings,
) -> ShiftEvidence:
    """Return the evidence with an estimate for each part, if the images have two or more."""
    shift = evidence.shift
    column = _part_column(predictions.columns, settings)
    if shift is None or column is None:
        return evidence
    parts = np.array(source_names(predictions.columns[column][predictions.rated.index]), object)
    names = sorted(set(parts) - {UNKNOWN}, key=_natural_order)
    if not 2 <= len(names) <= MOST_PARTS:
        return evidence
    estimator = Estimator.of(predictions, features, sample)
    shifted = predictions.answers(len(sample.images.class_names), features.shifted)
    calibration = Calibration().for_one_of(len(names))
    with tracked("Estimating each part", names) as each:
        rows = [
            {"part": name} | _estimate(shifted.subset(parts == name), estimator, calibration)
            for name in each
        ]
    images = shift.images.assign(part=parts)
    return ShiftEvidence(
        replace(shift, by_part=pd.DataFrame(rows), part_column=column, images=images)
    )


def _part_column(columns: pd.DataFrame, settings: AuditSettings) -> str | None:
    named = (settings.shift_column, settings.source_column, FOLDER)
    return next(
        (column_name(name) for name in named if name and column_name(name) in columns), None
    )


def _natural_order(name: str) -> list[str | int]:
    """Return a key by which `week 2` comes before `week 10`."""
    pieces = re.split(r"(\d+)", name)
    return [int(piece) if place % 2 else piece.casefold() for place, piece in enumerate(pieces)]


def _estimate(part: Answers, estimator: Estimator, calibration: Calibration) -> dict[str, object]:
    """Return one part's cells. A part with too few images for an estimate has empty ones."""
    counts = {"images": len(part), "labelled": int(part.is_labelled.sum())}
    if len(part) < FEWEST_SHIFTED and not part.is_labelled.all():
        rates = dict.fromkeys(("accuracy", "low", "high", "drop"), np.nan)
        return {"outcome": "unsettled", "reason": "few_images", **rates, **counts}
    estimation = estimator(part)
    outcome, reason = outcome_of(estimation.chances, calibration)
    accuracy = estimation.rates.accuracy.estimate()
    rates = {
        "accuracy": accuracy.value,
        "low": accuracy.low,
        "high": accuracy.high,
        "drop": estimation.chances.drop,
    }
    return {"outcome": outcome, "reason": reason, **rates, **counts}
