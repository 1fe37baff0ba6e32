import numpy as np
import pandas as pd
import pytest

import freq_shortcuts as fs
from freq_shortcuts.verdicts import tuning
from freq_shortcuts.verdicts.thresholds import EFFECTS, Rule, Thresholds
from tests.known import detector_task

CLEAN = "top,tpr,fpr,shortcut\n0.01,0.9,0.25,true\n0.05,0.5,0.125,false\n"


def random_cases(count, seed):
    rng = np.random.default_rng(seed)
    tpr, fpr = rng.random((2, count)).round(2)
    return pd.DataFrame({"top": rng.choice([0.01, 0.1], count), "tpr": tpr, "fpr": fpr})


def test_the_tuner_fits_the_papers_tables(real_data):
    cases = tuning.read_cases(real_data.parent / "paper" / "tables_2_3.csv")
    tuned = tuning.rule_from_labels(cases)
    assert tuned.value == 1 and cases["shortcut"].sum() == 11
    for rule in (tuned.best, Rule()):
        assert rule.passes(cases).equals(cases["shortcut"])


def test_the_tuner_recovers_a_known_rule_and_repeats_itself():
    cases = random_cases(60, 0)
    cases["shortcut"] = (cases["tpr"] >= 0.6) & (cases["fpr"] >= 0.3)
    first, second = (tuning.rule_from_labels(cases, 300, 0) for _ in range(2))
    assert first.value == 1 and first.best.passes(cases).equals(cases["shortcut"])
    pd.testing.assert_frame_equal(first.trials, second.trials)


@pytest.mark.parametrize("seed", range(3))
def test_without_labels_few_random_masks_pass(seed):
    found, random = random_cases(10, seed).assign(label=range(10)), random_cases(100, seed + 9)
    found.loc[0, ["tpr", "fpr"]] = 1.0
    rule = tuning.rule_from_controls(found, random, 0.05, 300, 0).best
    assert rule.passes(found)[0]
    assert rule.passes(random[random["top"] <= rule.top]).mean() <= 0.05


def test_thresholds_are_tightened_only_when_controls_pass():
    found = pd.DataFrame([(0.95, 0.0, 0.0)], columns=EFFECTS).assign(marked=False)
    quiet = pd.DataFrame([(0.0, 0.0, 0.0)] * 20, columns=EFFECTS).assign(marked=False)
    assert tuning.tightened_thresholds(found, quiet, 0.05, 50, 0).best == Thresholds()
    noisy = quiet.assign(removal_effect=[0.8] * 5 + [0.0] * 15)
    tightened = tuning.tightened_thresholds(found, noisy, 0.05, 50, 0).best
    assert tightened.passes(found).all() and not tightened.passes(noisy).any()


def test_a_labelled_verdict_table_tunes_the_verdict(known_result, tmp_path):
    path = tmp_path / "cases.csv"
    known_result.verdicts.assign(shortcut=["yes", "no", "no"]).to_csv(path, index=False)
    result = fs.audit(*detector_task(), settings={"tuning": {"cases": str(path), "trials": 20}})
    assert set(result.trials["objective"]) == {"F1"}
    assert result.trials.query("study == 'verdict'")["value"].max() == 1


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
    clean, saved = (tuning.read_cases(tmp_path / f"{name}.csv") for name in ("clean", "saved"))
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
        tuning.read_cases(tmp_path / "cases.csv")
