"""The held-out figures of our verdict, and those of the paper's rule and HFSS's."""

import numpy as np
import pandas as pd

from benchmarks.planted.auditing import default_audit, hfss_rates, paper_rule, resumed
from benchmarks.planted.cases import cases
from benchmarks.tables import keep, show

NEGATIVE_ROLES = ("unplanted", "decoy")
HFSS_TPR = 0.6
_RULES = {"verdict": "flagged", "paper's rule": "paper_rule", "HFSS's rule": "hfss_rule"}
_RESAMPLES = 5000


def resampled_interval(rows: pd.DataFrame, column: str) -> tuple[float, float]:
    """The 95% interval of a column's mean, drawing whole models, whose classes err together."""
    by_model = rows.groupby("model")[column].agg(["sum", "count"]).to_numpy(float)
    draws = np.random.default_rng(0).integers(len(by_model), size=(_RESAMPLES, len(by_model)))
    hits, counts = by_model[draws].sum(1).T
    low, high = np.quantile(hits / counts, [0.025, 0.975])
    return low, high


def shares(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    def cell(rows: pd.DataFrame, column: str) -> str:
        low, high = resampled_interval(rows, column)
        return f"{rows[column].sum()}: {rows[column].mean():.2f} ({low:.2f}–{high:.2f})"

    return pd.DataFrame(
        {"": name, "classes": len(rows)}
        | {rule: cell(rows, c) for rule, c in _RULES.items() if c in rows}
        for name, rows in groups.items()
        if len(rows)
    )


def split(rows: pd.DataFrame, *columns: str) -> dict[str, pd.DataFrame]:
    parts = {"all": rows}
    for column in columns:
        parts |= {f"{column}: {value}": part for value, part in rows.groupby(column)}
    return parts


def _false_alarms(negatives: pd.DataFrame) -> pd.DataFrame:
    """With how often the same class is flagged in the task's other models."""
    flags = negatives.groupby(["task", "class"])["flagged"]
    others = (
        (flags.transform("sum") - 1).astype(str)
        + " of "
        + (flags.transform("count") - 1).astype(str)
    )
    columns = [
        "model",
        "class",
        "role",
        "reason",
        "cause",
        "size",
        "tpr_clean",
        "tpr_removed",
        "recurs in",
    ]
    return negatives.assign(**{"recurs in": others})[negatives["flagged"]][columns]


def rules() -> None:
    """The two other rules take many times as long, and don't change with our verdict."""
    table = resumed(cases("rules"), paper_rule)
    table["hfss_tpr"] = resumed(cases("rules"), hfss_rates)["hfss_tpr"]
    keep(table, "planted_rules")
    table["hfss_rule"] = table["hfss_tpr"] >= HFSS_TPR
    groups = {"positives": ["positive"], "negatives": NEGATIVE_ROLES}
    show(
        "Flagged",
        shares({name: table[table["role"].isin(roles)] for name, roles in groups.items()}),
    )


def report() -> None:
    table = resumed(cases("held_out"), default_audit)
    keep(table, "planted_held_out")
    table = table.assign(flagged=table["verdict"] == "shortcut").drop(columns="paper_rule")
    positives = table[table["role"] == "positive"]
    negatives = table[table["role"].isin(NEGATIVE_ROLES)]
    show("Recall", shares(split(positives, "task", "kind", "level", "share")))
    show("False alarms", shares(split(negatives, "task", "role")))
    show("Weak plants", shares(split(table[table["role"] == "weak"], "level")))
    show("Verdicts", pd.crosstab(table["role"], table["verdict"]).reset_index())
    columns = ["model", "class", "kind", "level", "recall_lost", "verdict", "removal_effect"]
    show("The misses", positives[~positives["flagged"]][columns])
    show("The false alarms", _false_alarms(negatives))
    waves = table[
        table["flagged"]
        & table["role"].isin(["positive", "weak"])
        & table["kind"].isin(["sinusoids", "random_phase"])
    ]
    print(
        f"\nOf {len(waves)} detected sinusoid plants, the lists hold "
        f"{waves['listed_and_planted'].sum():.0f} of {waves['planted'].sum():.0f} planted "
        f"frequencies. They are {waves['listed'].sum() / waves['planted'].sum():.2f} times as long "
        f"on the whole, and {(waves['listed'] / waves['planted']).max():.2f} times at most."
    )
