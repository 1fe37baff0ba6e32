"""From the observations to the figures that a verdict rests on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from freq_shortcuts.verdicts.effects import effects_of
from freq_shortcuts.verdicts.observations import BLANK, ITSELF, Answers


def _shares(rows: pd.DataFrame) -> dict[str, Any]:
    answers = Answers(rows)
    own, others = answers.own("clean"), answers.others("clean")
    margins = {
        "tpr_clean": own,
        "fpr_clean": others,
        "tpr": answers.own("kept"),
        "fpr": answers.others("kept"),
        "tpr_removed": answers.own("removed"),
        "fpr_pasted": answers.others("pasted"),
        "others_recall": answers.theirs("clean"),
        "others_recall_removed": answers.theirs("removed"),
        "fallback_rate": np.append(answers.own("kept", BLANK), answers.others("kept", BLANK)),
    }
    counts = [[(m > 0).sum(), (m <= 0).sum()] for m in (own, others)]
    return {name: (values > 0).mean() for name, values in margins.items()} | {
        "n_images": len(own),
        "n_units": len(answers.by_unit(own, True)),
        "name": rows["name"].iloc[0],
        "cause": rows["cause"].iloc[0],
        "complete": answers.first("complete"),
        "bulk": answers.first("bulk"),
        "n_others": len(others),
        "size": rows["size"][rows["control"] == ITSELF].iloc[0],
        "known_p": stats.fisher_exact(counts, alternative="greater").pvalue,
    }


def evidence_of(observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class, from the held-out observations of its one cue."""
    shares = [_shares(rows) for _, rows in observations.groupby("label", sort=False)]
    return effects_of(observations).join(pd.DataFrame(shares))
