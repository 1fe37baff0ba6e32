"""An audit's verdicts with their main figures, for Markdown and for a notebook."""

import pandas as pd

from freq_shortcuts.auditing.result import by_urgency
from freq_shortcuts.report.words import in_points
from freq_shortcuts.utils.statistics import Estimate

LEGEND = (
    "The gap is how far a class's images differ from the others in colour and texture, in units of "
    "their spread. Its true positive rate (TPR) drops when an edit removes that difference, and "
    "its false positive rate (FPR) rises when other images get it. The brackets hold intervals."
)
_EFFECTS = {"TPR drop": "lost", "FPR rise": "drawn_in"}


def verdict_table(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return an audit's `verdicts` as text, with the most urgent class first."""
    rows = by_urgency(verdicts)
    columns = {
        "Class": rows["display_name"].tolist(),
        "Verdict": rows["verdict"].tolist(),
        "Cause": rows["cause"].tolist(),
        "Gap": [f"{gap:.1f}" if pd.notna(gap) else "" for gap in rows["gap"]],
    }
    for title, name in _EFFECTS.items():
        effects = rows[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
        columns[title] = [in_points(Estimate(*effect)) for effect in effects]
    return pd.DataFrame(columns)
