"""Tuning thresholds with Optuna."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from freq_shortcuts.base.config import Settings
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.tables import read_table
from freq_shortcuts.verdicts.thresholds import EFFECT_OF, EFFECTS, Rule, Thresholds

T = TypeVar("T", bound=Settings)
_RATES = ("top", "tpr", "fpr")
_UNREACHABLE = 1.01
_LEAST_TPR = 0.5  # a mask under which most of the class is missed is no detection


class TuningSettings(Settings):
    cases: str | None = None  # a CSV file of labelled cases
    trials: int = Field(default=300, ge=2)
    false_alarms: float = Field(default=0.05, ge=0, lt=1)  # the share of controls that may pass


@dataclass(frozen=True, eq=False)
class Tuning(Generic[T]):
    """`trials` has a row for each trial: its number, its thresholds and their `value`."""

    best: T
    value: float
    objective: str
    trials: pd.DataFrame

    def summary(self, study: str) -> dict[str, Any]:
        """As a step stores it: the `best` values, and rows of the table `trials`."""
        trials = self.trials.assign(study=study, objective=self.objective)
        return {"best": self.best.model_dump(), "trials": trials}


def optimise(
    kind: type[T],
    levels: Mapping[str, Sequence[float]],
    objective: Callable[[T], float],
    name: str,
    trials: int,
    seed: int,
    preference: Callable[[T], float],
) -> Tuning[T]:
    """Maximise `objective` over the rising `levels` of each field, and among equals `preference`.

    A space that `trials` can cover is searched whole, and a larger one by TPE.
    """
    import optuna

    space = {field: list(range(len(values))) for field, values in levels.items()}
    size = math.prod(map(len, space.values()))
    rows, tried = [], []

    def run(trial: optuna.Trial) -> float:
        values = {f: levels[f][trial.suggest_int(f, 0, len(space[f]) - 1)] for f in space}
        tried.append(kind.parse(values))
        rows.append({"trial": trial.number, **values, "value": objective(tried[-1])})
        return rows[-1]["value"]

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        samplers = optuna.samplers
        sampler = (
            samplers.GridSampler(space, seed) if size <= trials else samplers.TPESampler(seed=seed)
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        if size > trials:
            for end in (min, max):
                study.enqueue_trial({field: end(steps) for field, steps in space.items()})
        study.optimize(run, n_trials=min(size, trials))
    finally:
        optuna.logging.set_verbosity(verbosity)
    best = max(range(len(rows)), key=lambda n: (rows[n]["value"], preference(tried[n])))
    return Tuning(tried[best], rows[best]["value"], name, pd.DataFrame(rows))


def _levels(wanted: pd.Series, seen: pd.Series, least: float) -> list[float]:
    """Thresholds that matter: halfway from each `wanted` value down to the next one `seen`."""
    values = np.unique(seen.round(9))
    halfway = (values + np.concatenate([values[:1], values[:-1]])) / 2
    useful = halfway[np.isin(values, wanted.round(9)) & (values >= least)]
    return sorted({*np.maximum(useful, least).round(6).tolist(), _UNREACHABLE})


def _f1(flagged: pd.Series, truth: pd.Series) -> float:
    return float(2 * (flagged & truth).sum() / (flagged.sum() + truth.sum()))


def _capped(detections: float, passing: pd.Series, cap: float) -> float:
    """Below 0, by how far, when too many controls pass."""
    share = float(passing.mean()) if len(passing) else 0.0
    return float(detections) if share <= cap else cap - share


def _strictness(rule: Rule) -> float:
    return rule.tpr + rule.fpr - rule.top


def rule_from_labels(cases: pd.DataFrame, trials: int = 300, seed: int = 0) -> Tuning[Rule]:
    """Maximise F1 on `cases` with the columns `top`, `tpr`, `fpr` and `shortcut`."""
    truth = cases["shortcut"]
    levels = {name: _levels(cases[name][truth], cases[name], 0.0) for name in ("tpr", "fpr")}
    levels["top"] = sorted(set(cases["top"]))
    return optimise(
        Rule, levels, lambda rule: _f1(rule.passes(cases), truth), "F1", trials, seed, _strictness
    )


def rule_from_controls(
    found: pd.DataFrame, random: pd.DataFrame, cap: float, trials: int, seed: int
) -> Tuning[Rule]:
    """Maximise the classes flagged in `found`, while at most `cap` of the `random` masks pass."""
    both = pd.concat([found, random])
    promising = found[found["tpr"] >= _LEAST_TPR]
    levels = {
        "tpr": _levels(promising["tpr"], both["tpr"], _LEAST_TPR),
        "fpr": _levels(promising["fpr"], both["fpr"], 0.0),
        "top": sorted(set(found["top"])),
    }

    def detections(rule: Rule) -> float:
        flagged = found["label"][rule.passes(found)].nunique()
        return _capped(flagged, rule.passes(random[random["top"] <= rule.top]), cap)

    return optimise(Rule, levels, detections, "detections", trials, seed, _strictness)


def _effect_levels(
    wanted: pd.DataFrame, seen: pd.DataFrame, least: Thresholds
) -> dict[str, list[float]]:
    return {
        field: sorted({floor, *_levels(wanted[EFFECT_OF[field]], seen[EFFECT_OF[field]], floor)})
        for field, floor in least.model_dump(include=set(EFFECT_OF)).items()
    }


def thresholds_from_labels(cases: pd.DataFrame, trials: int, seed: int) -> Tuning[Thresholds]:
    """Maximise F1 on `cases` with the columns `EFFECTS` and `shortcut`."""
    truth, shipped = cases["shortcut"], Thresholds().model_dump()
    levels = _effect_levels(cases[truth], cases, Thresholds.parse(dict.fromkeys(EFFECT_OF, 0.05)))

    def nearness(thresholds: Thresholds) -> float:
        return -sum(abs(value - shipped[field]) for field, value in thresholds.model_dump().items())

    return optimise(
        Thresholds, levels, lambda t: _f1(t.passes(cases), truth), "F1", trials, seed, nearness
    )


def tightened_thresholds(
    found: pd.DataFrame, controls: pd.DataFrame, cap: float, trials: int, seed: int
) -> Tuning[Thresholds]:
    """Raise the shipped thresholds as little as lets at most `cap` of the `controls` pass."""
    shipped = Thresholds()
    levels = {}
    for field, floor in shipped.model_dump(include=set(EFFECT_OF)).items():
        passing = controls[EFFECT_OF[field]][shipped.passes(controls)]
        levels[field] = sorted({floor, *(passing[passing >= floor - 1e-9] + 0.01).round(4)})

    def detections(thresholds: Thresholds) -> float:
        return _capped(thresholds.passes(found).sum(), thresholds.passes(controls), cap)

    def lenience(thresholds: Thresholds) -> float:
        return -sum(thresholds.model_dump().values())

    return optimise(Thresholds, levels, detections, "detections", trials, seed, lenience)


def read_cases(path: Path) -> pd.DataFrame:
    """Labelled cases: `shortcut`, with the rates of DFMs, the effects of verdicts, or both."""
    table = read_table(path, (*_RATES, "shortcut"), (*EFFECTS, "shortcut"))
    cases = pd.DataFrame({"shortcut": table.flags("shortcut")})
    columns = set(table.cells)
    # In a verdict table, the DFM's rates are those in the columns `dfm_...`.
    prefix = "dfm_" if "dfm_tpr" in columns else ""
    if {prefix + name for name in _RATES} <= columns:
        for name in _RATES:
            cases[name] = table.numbers(prefix + name, 1e-9 if name == "top" else 0, 1)
    if set(EFFECTS) <= columns:
        for name in EFFECTS:
            cases[name] = table.numbers(name, -2, 2)
        cases["marked"] = table.flags("marked") if "marked" in columns else False
    if cases["shortcut"].nunique() < 2:
        raise InputError(
            f"{path} needs cases with shortcut true and with false. Add the other kind."
        )
    return cases
