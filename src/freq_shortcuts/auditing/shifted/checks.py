"""Refusing shifted images that can't be used, before any long work."""

from torch import Tensor

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.files import other_columns
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import UNLABELLED
from freq_shortcuts.images.unlabelled import has_unlabelled
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import column_name

FEWEST_SHIFTED = 20  # images, for an estimate without labels
MOST_PARTS = 200  # sites or periods that each get an estimate
LABEL_ORDER = "label_order"  # the column of to_label.csv that tells it from a whole list


def check_shifted(shifted: ImageSource, test: ImageSource, settings: AuditSettings) -> None:
    """Refuse shifted images that are too few, or have a class that the `test` images lack."""
    unknown = [name for name in shifted.class_names if name not in (*test.class_names, UNLABELLED)]
    if unknown:
        raise InputError(
            f"The deployment images have classes that the test images lack: {listing(unknown)}. "
            f"Name them as those are ({listing(test.class_names, 3)}), or leave their labels blank."
        )
    _check_columns(shifted, settings)
    if not has_unlabelled(shifted):
        return
    if test.order and test.order.labels:
        raise InputError(
            "A multi-label audit needs deployment images with labels, and these have none. Give a "
            "list with a column for each label, or leave out shifted_images (--shifted-images)."
        )
    if len(shifted.labels) < FEWEST_SHIFTED:
        raise InputError(
            f"There are only {len(shifted.labels)} deployment images. An estimate without labels "
            f"needs {FEWEST_SHIFTED}, and 200 is good. Add more, or label them all."
        )


def _check_columns(shifted: ImageSource, settings: AuditSettings) -> None:
    columns = other_columns(shifted)
    if LABEL_ORDER in columns and (columns[LABEL_ORDER] != "").all():
        raise InputError(
            "The deployment images are only those of to_label.csv, which are not a fair sample. "
            "Give a list of all the deployment images, with these labels filled in and the rest "
            "blank. The page label.html saves such a list."
        )
    if settings.shift_column is None:
        return
    name = column_name(settings.shift_column)
    if name not in columns:
        known = f"only {listing(columns, 10)}" if columns.shape[1] else "nor any other"
        raise InputError(
            f"The deployment images have no column '{settings.shift_column}', {known}. Check "
            "shift_column (--shift-column)."
        )
    if columns[name].nunique() > MOST_PARTS:
        raise InputError(
            f"The column '{settings.shift_column}' has over {MOST_PARTS} values. Give shift_column "
            "(--shift-column) a coarser one, such as the site or the week."
        )


def check_enough_are_new(shifted: ImageSource, is_new: Tensor, fewest: int) -> None:
    """Refuse images without labels if fewer than `fewest` of them are evidence about the model."""
    if has_unlabelled(shifted) and is_new.sum() < fewest:
        raise InputError(
            f"{int((~is_new).sum()):,} of {len(is_new):,} deployment images are copies of test "
            "images or of training images, which leaves too few for an estimate. Give "
            "shifted_images (--shifted-images) other images, from where the model will run."
        )
