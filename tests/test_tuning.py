"""Optuna's choice of thresholds, on cases whose best rule is known."""

import re

import numpy as np
import pandas as pd
import pytest

import freq_shortcuts as fs
from freq_shortcuts.auditing.threshold_selection import chosen_in
from freq_shortcuts.auditing.verdicts.cases import (
    SHIPPED_TRIALS,
    labelled_cases,
    read_cases,
    run_studies,
    tuned_rule,
    tuned_thresholds,
)
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings
from freq_shortcuts.paper.rule import Rule
from tests.known import detector_task
from tests.project import ROOT

CLEAN = "top,tpr,fpr,shortcut\n0.01,0.9,0.25,true\n0.05,0.5,0.125,false\n"


def labelled(columns, shortcut):
    cases = pd.DataFrame(columns).assign(shortcut=shortcut, family="made")
    return cases.assign(case=cases.index, set=cases.index % 4)


def audited(**tuning):
    settings = {"tuning": tuning, "illustrated": 0}
    return fs.audit(*detector_task(per_class=20), method="gradient", settings=settings)


def test_the_papers_values_fit_its_tables(real_data):
    cases = read_cases(real_data.parent / "paper" / "tables_2_3.csv")
    assert Rule().passes(cases).equals(cases["shortcut"]) and cases["shortcut"].sum() == 11


def test_the_tuner_recovers_a_known_rule_and_repeats_itself():
    tpr, lead = np.random.default_rng(0).random((2, 300))
    cases = labelled(
        {"top": 0.01, "tpr": tpr, "fpr": 0.6, "lead": lead}, (tpr > 0.5) & (lead > 0.4)
    )
    (rule, trials), (_, again) = (tuned_rule(cases, TuningSettings()) for _ in range(2))
    assert (rule.passes(cases) == cases["shortcut"]).mean() > 0.92
    pd.testing.assert_frame_equal(trials, again)
    chosen, front = trials[trials["chosen"]].iloc[0], trials[trials["on_front"]]
    allowed = front[front["false_alarms"] <= 0.1]
    best = allowed["recall"].max()
    error = np.sqrt(best * (1 - best) / cases["shortcut"].sum())
    about_best = allowed[allowed["recall"] >= best - error]
    assert chosen["false_alarms"] == about_best["false_alarms"].min()
    assert chosen["validated_recall"] > 0.8 and chosen["validated_false_alarms"] < 0.15


def test_a_larger_budget_of_false_alarms_lowers_the_threshold_that_matters():
    gaps = np.concatenate([np.linspace(1, 9, 50), np.linspace(6, 14, 50)])
    usual = {"tone_gap": 9.0, "shape_gap": 1.0, "lost": 1.0, "drawn_in": 1.0, "by_detail": 0.0}
    cases = labelled(usual | {"gap": gaps, "reach": 1.0}, np.arange(100) >= 50)
    # The budgets allow 9.4 and 6. The recall is one standard error lower at 10 and at 6.4.
    for share, far in ((0.02, 10), (0.375, 6.4)):
        found = tuned_thresholds(cases, TuningSettings(false_alarms=share), Thresholds(far=99))[0]
        assert found.far == pytest.approx(far, abs=0.5)


def test_the_budget_holds_in_each_family_however_easy_the_others_are():
    usual = {"tone_gap": 9.0, "shape_gap": 1.0, "lost": 1.0, "drawn_in": 1.0, "by_detail": 0.0}
    gaps = np.concatenate([np.full(200, 1.0), np.linspace(5, 9, 20), np.linspace(5, 14, 40)])
    cases = labelled(usual | {"gap": gaps, "reach": 1.0}, np.arange(260) >= 220)
    cases.loc[:199, "family"] = "easy"
    found = tuned_thresholds(cases, TuningSettings(trials=60), Thresholds(far=99))[0]
    assert (gaps[200:220] >= found.far).mean() <= 0.1 and found.far < 11


def test_the_shipped_trials_are_those_of_the_default_studies_and_choose_the_shipped_thresholds():
    trials = run_studies(labelled_cases(), TuningSettings())
    pd.testing.assert_frame_equal(pd.read_csv(SHIPPED_TRIALS), trials, check_dtype=False)
    assert chosen_in(trials, Thresholds) == Thresholds()


def test_cases_that_the_thresholds_get_right_leave_them_as_they_are(tmp_path):
    (tmp_path / "cases.csv").write_text(
        "gap,tone_gap,shape_gap,lost,drawn_in,by_detail,reach,shortcut\n"
        "20,5,1,0.9,0.9,0.9,1,true\n"
        "1.5,1,1,0.1,0.1,0,0.2,false\n"
    )
    cases = labelled_cases(read_cases(tmp_path / "cases.csv"))
    assert tuned_thresholds(cases, TuningSettings(), Thresholds())[0] == Thresholds()


def test_rows_of_verdicts_are_cases_with_or_without_the_papers_measures(known_result, tmp_path):
    rows = known_result.verdicts.assign(shortcut=known_result.verdicts["verdict"] == "shortcut")
    rows.loc[0, ["dfm_top", "dfm_tpr", "dfm_fpr", "dfm_lead"]] = np.nan
    rows.to_csv(tmp_path / "cases.csv", index=False)
    cases = read_cases(tmp_path / "cases.csv")
    assert cases["gap"].tolist() == pytest.approx(rows["gap"].tolist())
    assert cases["tpr"].isna().tolist() == rows["dfm_tpr"].isna().tolist()


@pytest.mark.slow
def test_the_budget_and_a_users_cases_change_the_thresholds_that_the_verdict_uses(tmp_path):
    usual = audited()
    assert usual.about["thresholds"] == dict(Thresholds())
    assert audited(false_alarms=0.3).about["thresholds"] != usual.about["thresholds"]
    # This user's ordinary classes look as the detector's shortcut does.
    rows = usual.verdicts.iloc[[0] * 5 + [1]].assign(gap=6.0, by_detail=0.6, shape_gap=1.0)
    rows = rows.assign(shortcut=["no"] * 5 + ["yes"], tone_gap=2.5, trace="")
    rows.iloc[-1, rows.columns.get_loc("gap")] = 30.0
    rows.iloc[-1, rows.columns.get_loc("by_detail")] = 1.0
    rows.to_csv(tmp_path / "cases.csv", index=False)
    own = audited(cases=str(tmp_path / "cases.csv"))
    least = own.about["thresholds"]
    assert least["near"] > 6 or least["followed"] > 0.6
    chosen = own.trials.query("chosen and study == 'verdict'").iloc[0]
    assert (chosen["near"], chosen["followed"]) == (least["near"], least["followed"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(",", ";").replace(".", ",").upper().encode(),
        ("My cases\n\n" + CLEAN.replace(",", "\t") + "\t\t\t\n").encode(),
        b"Top, TPR, FPR, Shortcut\n1%, 90%, 25%, yes\n\n5%, 50%, 12.5%, no",
    ],
)
def test_cases_as_people_save_them(content, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(content)
    clean, saved = (read_cases(tmp_path / f"{name}.csv") for name in ("clean", "saved"))
    pd.testing.assert_frame_equal(saved, clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9", "90", "line 2: tpr is '90'"),
        ("false", "maybe", "line 3: shortcut"),
        ("fpr", "other", "no header"),
        ("false", "true", "with shortcut true and with false"),
    ],
)
def test_faulty_cases_are_named(old, new, message, tmp_path):
    (tmp_path / "cases.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(fs.InputError, match=message):
        read_cases(tmp_path / "cases.csv")


def test_the_docs_give_the_shipped_thresholds():
    text = (ROOT / "docs" / "verdicts.md").read_text("utf-8")
    for name, value in Thresholds():
        assert re.search(rf"{value}( times `shape_gap`)? \(`{name}`\)", text), name
