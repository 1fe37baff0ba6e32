"""The decision, on observations that are written out here. No model is involved."""

import numpy as np
import pandas as pd
import pytest

import freq_shortcuts as fs
from freq_shortcuts.base.schemas import OBSERVATIONS


def observed(label, n=100, marked=False, **shares):
    """Of `n` images on each side, the first `share` are taken for the class under each edit."""
    shares = {
        "clean": 1, "clean_drawn": 0, "removed": 1, "control_removed": 1, "theirs_removed": 1,
        "kept": 0, "control_kept": 0, "pasted": 0, "control_pasted": 0, "blank": 0,
    } | shares  # fmt: skip

    def margins(name):
        return np.where(np.arange(n) < round(n * shares.get(name, 0)), 2.0, -2.0)

    edits = [
        ("none", "clean", True, "clean"), ("none", "clean", False, "clean_drawn"),
        ("none", "removed", True, "removed"), ("none", "removed", False, ""),
        ("none", "kept", True, "kept"), ("none", "kept", False, ""),
        ("none", "pasted", False, "pasted"), ("ring", "pasted", False, "control_pasted"),
        ("ring", "removed", True, "control_removed"), ("ring", "kept", True, "control_kept"),
        ("blank", "kept", True, "blank"), ("blank", "kept", False, "blank"),
    ]  # fmt: skip
    parts = []
    for control, edit, own, name in edits:
        theirs = margins("theirs_removed") if edit == "removed" else -margins(name)
        about = {"label": label, "cue": "a stripe", "marked": marked, "size": 2, "edit": edit}
        about |= {"control": control, "baseline": control == "ring", "image": np.arange(n)}
        about |= {"truth": label if own else 1 - label, "predicted": 0, "margin": margins(name)}
        parts.append(pd.DataFrame(about | {"truth_margin": margins(name) if own else theirs}))
    return OBSERVATIONS.of(pd.concat(parts))


INNOCENT = observed(1)


def judged(thresholds=None, alpha=0.05, **options):
    return fs.judge(pd.concat([observed(0, **options), INNOCENT]), thresholds, alpha).iloc[0]


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ({}, "none", ""),
        ({"removed": 0, "kept": 1, "pasted": 1}, "shortcut", "both"),
        # The class must lose 0.6, beyond the control and beyond what the others lose.
        ({"removed": 0.4}, "shortcut", "depends"),
        ({"removed": 0.41}, "inconclusive", "undecided"),
        ({"removed": 0.51}, "none", ""),
        ({"removed": 0, "control_removed": 0.6}, "shortcut", "depends"),
        ({"removed": 0, "control_removed": 0.59}, "inconclusive", "undecided"),
        ({"removed": 0, "control_removed": 0}, "none", ""),
        ({"removed": 0, "theirs_removed": 0.6}, "shortcut", "depends"),
        ({"removed": 0, "theirs_removed": 0.2}, "none", ""),
        # Or the cue is enough by 0.3, and draws in 0.25.
        ({"kept": 0.3, "pasted": 0.25}, "shortcut", "draws_in"),
        ({"kept": 0.29, "pasted": 1}, "none", ""),
        ({"kept": 1, "pasted": 0.24}, "none", ""),
        ({"kept": 1, "pasted": 1, "control_kept": 0.71}, "none", ""),
        ({"kept": 1, "pasted": 1, "control_pasted": 0.76}, "none", ""),
        ({"kept": 1, "pasted": 0.5, "clean_drawn": 0.26}, "none", ""),
        # A mark needs 0.1 by removal, or 0.35 by drawing in.
        ({"marked": True, "removed": 0.9}, "shortcut", "depends"),
        ({"marked": True, "removed": 0.91}, "none", ""),
        ({"marked": True, "pasted": 0.35}, "shortcut", "draws_in"),
        ({"marked": True, "pasted": 0.34}, "none", ""),
        # The effect must be significant, on ten images or more.
        ({"marked": True, "removed": 0.9, "n": 10}, "inconclusive", "undecided"),
        ({"removed": 0, "n": 10}, "shortcut", "depends"),
        ({"removed": 0, "n": 9}, "inconclusive", "few_images"),
        # The model must know the class: by a lead of 0.2 over the other images.
        ({"clean": 0.5, "removed": 0.5, "clean_drawn": 0.3}, "none", ""),
        ({"clean": 0.5, "removed": 0.5, "clean_drawn": 0.31}, "inconclusive", "unknown_class"),
        # With two classes, the fallback gets 0.75 of the nearly empty images.
        ({"blank": 0.75}, "fallback", ""),
        ({"blank": 0.74}, "none", ""),
        ({"blank": 1, "removed": 0}, "shortcut", "depends"),
    ],
)
def test_each_verdict_and_its_boundaries(options, verdict, reason):
    assert judged(**options)[["verdict", "reason"]].tolist() == [verdict, reason]


def test_severity_is_the_share_of_the_recall_that_rests_on_the_cue():
    row = judged(clean=0.8, control_removed=0.8, removed=0.1)
    assert row["severity"] == pytest.approx(0.7 / 0.8)
    assert row["sentence"] == (
        "The class depends on a stripe: recall falls from 80% to 10% without it."
    )


def test_thresholds_and_alpha_are_obeyed():
    assert judged({"removal": 0.3}, removed=0.7)["verdict"] == "shortcut"
    p_value = judged(marked=True, removed=0.9)["p_value"]
    for alpha, verdict in ((p_value * 1.01, "shortcut"), (p_value * 0.99, "inconclusive")):
        assert judged(alpha=alpha, marked=True, removed=0.9)["verdict"] == verdict


def test_a_model_near_chance_has_no_shortcut():
    poor = observed(1, clean=0.1, removed=0.1)
    assert fs.judge(pd.concat([observed(0, removed=0), poor]))["reason"][0] == "unknown_class"


def test_a_replay_gives_the_audits_own_verdicts(known_result):
    replayed = fs.judge(known_result.observations, known_result.about["thresholds"])
    pd.testing.assert_frame_equal(replayed, known_result.verdicts[replayed.columns])
