"""What a model is trained again on: images from where it fails, a remedy, or both."""

from dataclasses import replace

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.auditing.verdicts.limits import UNNAMED
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.training.adaptation import ShiftedWork, lent_with_guesses
from freq_shortcuts.training.balancing import crossed
from freq_shortcuts.training.holding_out import lent, lent_half
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.remedy_selection import remedy_for
from freq_shortcuts.training.retraining import Treatment
from freq_shortcuts.utils.progress import say


def treatment_for(
    result: AuditResult,
    images: ImageSets,
    work: ShiftedWork,
    settings: MitigationSettings,
    seed: int,
) -> Treatment:
    """Return the images to train and test a fix on, and any remedy that edits them.

    If the model fails on the shifted images, or a second source has shown a shortcut, those images
    take the place of the edits. A remedy that the user has chosen is applied as well.
    """
    column = result.provenance.settings.source_column
    shortcuts = result.verdicts[result.verdicts["verdict"] == "shortcut"]
    is_measured = shortcuts["reason"].eq("sources").any()
    is_guessed = work.predictions.has_unlabelled
    if result.shift and (result.shift.fails_somewhere or (is_measured and is_guessed)):
        remedy = None
        if settings.classes or (settings.remedy != "auto" and len(shortcuts)):
            remedy = remedy_for(result, settings.remedy_name, settings.share, settings.classes)
        if is_guessed:
            return Treatment(lent_with_guesses(images, work, seed), remedy, column, is_guessed)
        return Treatment(lent_half(images, "shifted", None, seed), remedy, column)
    remedy = remedy_for(result, settings.remedy_name, settings.share, settings.classes)
    if settings.remedy == "auto" and is_measured:
        return Treatment(lent(images, column, seed), remedy=None, source_column=column)
    if shortcuts["cause"].isin(UNNAMED).any() and not crossed(images["train"], column).any():
        say(
            "No class has training images from a second source, so the images are edited. That "
            "removes a trace such as JPEG or a blur, but seldom a real difference of source."
        )
    return Treatment(images, remedy, column)


def retest_images(treatment: Treatment, predictions: ShiftedPredictions) -> ImageSets:
    """Return the images that the new model is audited on, with the first model's predictions."""
    images = treatment.images
    if aside := images.get("aside"):
        images = images.having(shifted=aside)
    table = predictions.table
    earlier = dict(zip(table["key"], table["prediction"], strict=True)) if len(table) else {}
    return replace(images, retest=True, earlier_predictions=earlier)
