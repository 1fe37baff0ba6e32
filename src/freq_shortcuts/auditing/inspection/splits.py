"""Whether the splits of a data set differ from each other in how their pictures were made."""

import pandas as pd
import torch

from freq_shortcuts.auditing.inspection.evidence import Evidence
from freq_shortcuts.auditing.inspection.views import Views
from freq_shortcuts.images.sampling import place_in_class
from freq_shortcuts.utils.schemas import COLUMNS

_COLUMNS = ["split", "against", "verdict", "cause", "sentence"]


def split_differences(views: Views, splits: list[str], seed: int) -> pd.DataFrame:
    """A row for each of the `splits` after the first, against which it is set."""
    rows, classes = [], len(views.whole.class_names)
    for split in splits[1:]:
        sides = [views.rows_of(name) for name in (splits[0], split)]
        labels = [views.whole.labels[side] for side in sides]
        # Both get as many of each class, or what the classes show would set them apart.
        most = torch.minimum(*(torch.bincount(each, minlength=classes) for each in labels))
        sides = [s[place_in_class(n, seed) < most[n]] for s, n in zip(sides, labels, strict=True)]
        if not most.any():
            continue
        which = torch.arange(2).repeat_interleave(int(most.sum()))
        evidence = Evidence.of(views.among(torch.cat(sides), which, (splits[0], split)), seed)
        verdicts = evidence.verdicts(COLUMNS.of())
        told = verdicts[~verdicts["mirrored"]].iloc[-1]
        verdict = told["verdict"].replace("confounded", "differs")
        sentence = told["sentence"].replace("Its files", f"The files of `{told['class']}`")
        rows.append((split, splits[0], verdict, told["cause"], sentence))
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=str)
