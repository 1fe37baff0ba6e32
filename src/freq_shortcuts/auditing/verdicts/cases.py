"""The labelled cases that thresholds are tuned on: the benchmarks', and the user's own."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from freq_shortcuts.auditing.verdicts.files_and_edits import has_shortcut, is_not_cleared
from freq_shortcuts.auditing.verdicts.limits import PROCESSING
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import Study, TuningSettings, tune
from freq_shortcuts.paper.rule import RATES, Rule
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.schemas import PATTERN
from freq_shortcuts.utils.tables import TextTable, read_table

MEASURES = ["gap", "tone_gap", "shape_gap", "lost", "drawn_in", "by_detail", "reach"]
# The rule's other columns, with the values of a case that doesn't give them.
FURTHER_MEASURES = {"processing": 0.0, "gap_left": 0.0, "is_pattern": False, "is_plainest": False}
ABOUT = ["family", "set", "case", "shortcut"]
SHIPPED = Path(__file__).with_name("cases.csv")
SHIPPED_TRIALS = SHIPPED.with_name("trials.csv")  # of the default studies on those cases
_BOUNDS_OF_A_SHORTCUT = {
    "far": (5, 11),
    "tone": (1.5, 5),
    "subject": (5, 10),
    "moved": (0.15, 0.6),
    "near": (3.5, 7),
    "beyond_shapes": (1, 3),
    "followed": (0.4, 0.7),  # an edit can move fewer answers of a model that ignores the trace
    "faint": (3.5, 6),
    "faint_followed": (0.25, 0.5),
}
_BOUNDS_OF_THE_GATE = {"doubtful": (3.5, 9)}
_BOUNDS_OF_THE_PAPER = {"tpr": (0.3, 1), "fpr": (-0.3, 0.5), "top": (0.01, 0.14), "lead": (0, 0.9)}
_TRIALS_OF_THE_GATE = 40  # it has one threshold


@cache
def _shipped() -> pd.DataFrame:
    return pd.read_csv(SHIPPED)


def labelled_cases(own: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return the cases. A row has a class's `MEASURES`, or the `RATES` of a DFM, or both."""
    return pd.concat([_shipped(), own], ignore_index=True)


def read_cases(path: Path) -> pd.DataFrame:
    """Return the user's own cases: rows of verdicts or of DFMs' rates, with a column `shortcut`."""
    table = read_table(path, (*RATES[:3], "shortcut"), (*MEASURES, "shortcut"))
    cases = pd.DataFrame({"shortcut": table.flags("shortcut")}, table.cells.index)
    cases = cases.join([_dfm_rates(table), _class_measures(table)])
    if len(empty := cases.index[cases.drop(columns="shortcut").isna().all(axis=1)]):
        raise InputError(f"{path}, line {empty[0]}, has no measures. Fill it in, or remove it.")
    if cases["shortcut"].nunique() < 2:
        raise InputError(
            f"{path} needs cases with shortcut true and with false. Add the other kind."
        )
    names = [f"yours {number}" for number in range(len(cases))]
    return cases.assign(family="yours", set=names, case=names).reset_index(drop=True)


def _rows_with(table: TextTable, columns: list[str]) -> TextTable | None:
    """Return the rows that give any of the `columns`, since an audit may have skipped them all."""
    if not set(columns) <= set(table.cells):
        return None
    return replace(table, cells=table.cells[table.cells[columns].ne("").any(axis=1)])


def _dfm_rates(table: TextTable) -> pd.DataFrame:
    prefix = "dfm_" if "dfm_tpr" in table.cells else ""  # as in a table of verdicts
    rows = _rows_with(table, [prefix + name for name in RATES[:3]])
    if rows is None:
        return pd.DataFrame()
    rates = {
        "top": rows.numbers(f"{prefix}top", 1e-9, 1),
        "tpr": rows.numbers(f"{prefix}tpr", 0, 1),
        "fpr": rows.numbers(f"{prefix}fpr", 0, 1),
        "lead": rows.numbers(f"{prefix}lead", -1, 1) if f"{prefix}lead" in rows.cells else 1.0,
    }
    return pd.DataFrame(rates, rows.cells.index, dtype=float)


def _class_measures(table: TextTable) -> pd.DataFrame:
    rows = _rows_with(table, MEASURES)
    if rows is None:
        return pd.DataFrame()
    limits = {name: (0, 1e6) if name.endswith("gap") else (-1, 1) for name in MEASURES}
    numbers = {name: rows.numbers(name, *ends) for name, ends in limits.items()}
    measures = pd.DataFrame(numbers, rows.cells.index, dtype=float)
    if "edit" in rows.cells:
        measures["is_pattern"] = rows.cells["edit"] == PATTERN
    if left := _rows_with(rows, ["gap_left"]):
        measures["gap_left"] = pd.Series(left.numbers("gap_left", 0, 1), left.cells.index, float)
    if "trace" in rows.cells and (named := _rows_with(rows, ["explained"])):
        explained = pd.Series(named.numbers("explained", 0, 1), named.cells.index, float)
        measures["processing"] = explained.where(named.cells["trace"].isin(PROCESSING), 0.0)
    return measures


def verdict_cases(cases: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a class's measures, with every column that the rule reads."""
    rows = cases.dropna(subset=MEASURES).reindex(columns=[*ABOUT, *MEASURES, *FURTHER_MEASURES])
    kinds = {name: type(value) for name, value in FURTHER_MEASURES.items()}
    return rows.astype(dict.fromkeys(kinds, object)).fillna(FURTHER_MEASURES).astype(kinds)


def verdict_studies(settings: TuningSettings) -> list[Study]:
    """Return the study of the verdict `shortcut`, and then that of the gate."""
    gate_trials = min(settings.trials, _TRIALS_OF_THE_GATE)
    verdict = Study(
        "verdict", _BOUNDS_OF_A_SHORTCUT, has_shortcut, settings.false_alarms, settings.trials
    )
    gate = Study("gate", _BOUNDS_OF_THE_GATE, is_not_cleared, settings.stopped, gate_trials)
    return [verdict, gate]


def tuned_thresholds(
    cases: pd.DataFrame, settings: TuningSettings, start: Thresholds
) -> tuple[Thresholds, pd.DataFrame]:
    """Return the verdict's thresholds, and a row for each trial."""
    return tune(verdict_studies(settings), verdict_cases(cases), start)


def tuned_rule(cases: pd.DataFrame, settings: TuningSettings) -> tuple[Rule, pd.DataFrame]:
    """Return the paper's rule, tuned, and a row for each trial. The first has its own values."""
    study = Study(
        "rule",
        _BOUNDS_OF_THE_PAPER,
        lambda dfms, rule: rule.passes(dfms),
        settings.false_alarms,
        settings.trials,
    )
    return tune([study], cases[[*ABOUT, *RATES]].dropna(), Rule())


def run_studies(
    cases: pd.DataFrame, settings: TuningSettings, verdict: bool = True, paper: bool = True
) -> pd.DataFrame:
    """Return a row for each trial of the studies of the `verdict`, and of the `paper`'s rule."""
    tables = []
    if verdict:
        tables.append(tuned_thresholds(cases, settings, Thresholds())[1])
    if paper:
        tables.append(tuned_rule(cases, settings)[1])
    if not tables:
        kinds = {"trial": int, "study": str, "chosen": bool}
        return pd.DataFrame(columns=list(kinds)).astype(kinds)
    return pd.concat(tables, ignore_index=True)
