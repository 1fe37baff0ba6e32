"""Fitting the calibration, and the tables of docs/benchmarks.md."""

import itertools
from dataclasses import fields, replace
from functools import partial

import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import show
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.outcome import Chances, outcome_of

_RISKS = (0.05, 0.075, 0.1, 0.125, 0.15, 0.2)
_CERTAINTIES = (0.85, 0.9, 0.95, 0.975)
# The tuning keeps a margin below the targets of 3% and 7%, which are for a set that it hasn't seen.
_MOST_MISSED = 0.025
_MOST_FALSE_ALARMS = 0.06


def fitted(examples: pd.DataFrame) -> Calibration:
    regression = LogisticRegression(fit_intercept=False)
    regression.fit(examples.filter(regex=r"^x\d"), examples["right"].astype(bool))
    return Calibration(tuple(regression.coef_[0].round(2).tolist()))


def outcomes(table: pd.DataFrame, calibration: Calibration) -> list[str]:
    rows = table[[field.name for field in fields(Chances)]].to_dict("records")
    return [outcome_of(Chances(**row), calibration)[0] for row in rows]


def tuned(table: pd.DataFrame) -> Calibration:
    """The thresholds that settle most cases within the limits: first with no labels, then with."""
    unlabelled, labelled = (rows for _, rows in table.groupby("labels"))
    options = itertools.product(_RISKS, _CERTAINTIES)
    candidates = (Calibration(most_risk=risk, least_certainty=sure) for risk, sure in options)
    best = max(candidates, key=partial(_merit, unlabelled))
    candidates = (replace(best, least_certainty_with_labels=sure) for sure in _CERTAINTIES)
    return max(candidates, key=partial(_merit, labelled))


def _merit(table: pd.DataFrame, calibration: Calibration) -> tuple[float, float]:
    rates = _rates(table.assign(outcome=outcomes(table, calibration)))
    excess = max(rates["missed"] - _MOST_MISSED, 0)
    excess += max(rates["false_alarms"] - _MOST_FALSE_ALARMS, 0)
    return -excess, rates["settled"]


def with_outcomes(table: pd.DataFrame) -> pd.DataFrame:
    """Each set's thresholds are tuned on the other sets."""
    parts = [
        rows.assign(outcome=outcomes(rows, tuned(table[table["set"] != name])))
        for name, rows in table.groupby("set", sort=False)
    ]
    return pd.concat(parts)


def _rates(rows: pd.DataFrame) -> pd.Series:
    error = (rows["estimate"] - rows["accuracy"]).abs()
    is_settled = rows["outcome"] != "unsettled"
    return pd.Series(
        {
            "missed": (rows["outcome"][rows["true_drop"] >= 0.2] == "holds").mean(),
            "false_alarms": (rows["outcome"][rows["true_drop"] < 0.07] == "fails").mean(),
            "settled": is_settled.mean(),
            "error_if_settled": error[is_settled].mean(),
            "error": error.mean(),
            "covered": rows["accuracy"].between(rows["low"] - 1e-4, rows["high"] + 1e-4).mean(),
        }
    )


def _counts(rows: pd.DataFrame) -> pd.Series:
    def of(chosen: pd.Series, outcome: str) -> str:
        return f"{(rows['outcome'][chosen] == outcome).sum()} of {chosen.sum()}"

    counts = {
        "cases": len(rows),
        "lose 0.2, holds": of(rows["true_drop"] >= 0.2, "holds"),
        "lose 0.1 to 0.2, holds": of(rows["true_drop"].between(0.1, 0.2, "neither"), "holds"),
        "lose under 0.07, fails": of(rows["true_drop"] < 0.07, "fails"),
    }
    rates = _rates(rows).drop(["missed", "false_alarms"]).map("{:.3f}".format)
    return pd.concat([pd.Series(counts), rates])


def _errors(table: pd.DataFrame) -> pd.DataFrame:
    """The mean error of each estimate, by the classes' shares."""
    unlabelled, labelled = (rows for _, rows in table.groupby("labels"))
    errors = {
        name: (unlabelled[name] - unlabelled["accuracy"]).abs().to_numpy()
        for name in ("test_accuracy", "atc", "cot", "estimate")
    }
    errors["random labels"] = labelled["random_error"].to_numpy()
    errors["with labels"] = (labelled["estimate"] - labelled["accuracy"]).abs().to_numpy()
    by_case = pd.DataFrame(errors)
    by_shares = by_case.groupby(unlabelled["shares"].to_numpy()).mean().T
    return by_shares.assign(all=by_case.mean()).map("{:.3f}".format).reset_index()


def report(table: pd.DataFrame) -> None:
    show("Mean error", _errors(table))
    for keys in (["labels"], *(["labels", key] for key in ("source", "set", "kind", "model"))):
        show(f"By {' and '.join(keys)}", table.groupby(keys).apply(_counts).reset_index())
