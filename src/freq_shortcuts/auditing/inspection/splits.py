"""Whether the splits of a data set differ from each other in how their pictures were made."""

import pandas as pd
import torch

from freq_shortcuts.auditing.inspection.evidence import Evidence
from freq_shortcuts.auditing.inspection.views import Views
from freq_shortcuts.images.sampling import place_in_class
from freq_shortcuts.utils.schemas import COLUMNS

_COLUMNS = ["split", "against", "verdict", "cause", "sentence"]


def split_differences(views: Views, splits: list[str], seed: int) -> pd.DataFrame:
    """Return a row for each of the `splits` after the first: whether it differs from the first.

    The two splits are inspected as if they were two classes. A split that has no class in common
    with the first gets no row.
    """
    rows = []
    for split in splits[1:]:
        reference = splits[0]
        pair = _as_two_classes(views, reference, split, seed)
        if pair is None:
            continue
        no_columns = COLUMNS.of()
        verdicts = Evidence.of(pair, seed).verdicts(no_columns, name_the_files=True)
        # This is the row of `split`, unless that only mirrors the reference's.
        deciding = verdicts[~verdicts["mirrored"]].iloc[-1]
        verdict = "differs" if deciding["verdict"] == "confounded" else deciding["verdict"]
        rows.append((split, reference, verdict, deciding["cause"], deciding["sentence"]))
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=str)


def _as_two_classes(views: Views, first: str, second: str, seed: int) -> Views | None:
    """Return images of two splits, labelled by split, or None if they have no class in common.

    Both get as many images of each class, or what the classes show would set them apart.
    """
    labels = views.whole.labels
    n_classes = len(views.whole.class_names)
    first_rows = views.rows_of(first)
    second_rows = views.rows_of(second)
    first_counts = torch.bincount(labels[first_rows], minlength=n_classes)
    second_counts = torch.bincount(labels[second_rows], minlength=n_classes)
    per_class = torch.minimum(first_counts, second_counts)
    if not per_class.any():
        return None
    chosen = []
    for rows in (first_rows, second_rows):
        is_chosen = place_in_class(labels[rows], seed) < per_class[labels[rows]]
        chosen.append(rows[is_chosen])
    split_labels = torch.arange(2).repeat_interleave(int(per_class.sum()))
    return views.among(torch.cat(chosen), split_labels, (first, second))
