"""The decision, on observations that are written out here. No model is involved."""

import numpy as np
import pandas as pd
import pytest

import freq_shortcuts as fs
from freq_shortcuts.base.schemas import OBSERVATIONS


def observed(label, n=100, marked=False, present=True, complete=True, bulk=0.1, **shares):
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
        about = {
            "label": label,
            "name": "ab"[label],
            "cue": "a stripe",
            "kind": "searched",
            "cause": "pattern",
        }
        about |= {
            "group": np.arange(n),
            "strength": float(own and present),
            "marked": marked,
            "lacking": False,
            "complete": complete,
            "bulk": bulk,
            "size": 2,
            "edit": edit,
        }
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
        # The class's images must hold more of it, which a mark's do.
        ({"removed": 0, "present": False}, "inconclusive", "trace_or_content"),
        ({"removed": 0, "present": False, "marked": True}, "shortcut", "depends"),
        # Unless it is faint, and the class both needs it and gains by it.
        ({"removed": 0.6, "pasted": 0.2, "present": False, "bulk": 0.01}, "shortcut", "depends"),
        ({"removed": 0.6, "pasted": 0.2, "present": False}, "none", ""),
        # A faint one that the class needs is not cleared while it may also gain by it.
        ({"removed": 0.6, "pasted": 0.1, "bulk": 0.01}, "inconclusive", "undecided"),
        ({"removed": 0.6, "pasted": 0.1}, "none", ""),
        ({"removed": 0.6, "bulk": 0.01}, "none", ""),
        # A part of the pictures draws in less than its controls do.
        ({"removed": 0, "control_pasted": 0.2}, "inconclusive", "trace_or_content"),
        # A first look confirms nothing.
        ({"removed": 0, "complete": False}, "inconclusive", "stopped_early"),
        ({"removed": 0.9, "complete": False}, "none", ""),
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


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((INNOCENT, None, 5), "alpha is 5"),
        ((INNOCENT, 0.4), "Name them"),
        ((INNOCENT[["label"]],), "no observations"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    with pytest.raises(fs.InputError, match=words):
        fs.judge(*arguments)


def test_a_model_near_chance_has_no_shortcut():
    poor = observed(1, clean=0.1, removed=0.1)
    assert fs.judge(pd.concat([observed(0, removed=0), poor]))["reason"][0] == "unknown_class"


def test_a_replay_gives_the_audits_own_verdicts(known_result):
    replayed = fs.judge(known_result, known_result.about["thresholds"])
    pd.testing.assert_frame_equal(replayed, known_result.verdicts[replayed.columns])


def trace(kind="detail", gap=6.0, lost=0.0, drawn=0.0, explained=np.nan, n=100, groups=100):
    """Rows of class 0 for one trace. A named edit is `explained`, and has no control."""
    steps = np.arange(n)

    def margins(share):
        return np.where(steps < round(n * share), 2.0, -2.0)

    arms = [
        ("none", "clean", True, 1),
        ("none", "clean", False, 0),
        ("none", "pasted", False, drawn),
    ]
    if np.isnan(explained):
        arms += [("none", "removed", True, 1 - lost), ("own_side", "removed", True, 1)]
        arms += [("own_side", "pasted", False, 0)]
    cause = {"place": "overlay", "texture_edit": "jpeg"}.get(kind, "spectrum")
    about = {"label": 0, "name": "a", "kind": kind, "cause": cause, "cue": kind, "marked": False}
    about |= {"lacking": False, "complete": True}
    about |= {"explained": explained, "size": 0, "baseline": False, "predicted": 0, "image": steps}
    spread = np.linspace(-1, 1, n) * 2.563 / 1.6  # so that the gap's unit is 1
    parts = (
        {"control": control, "edit": edit, "truth": 1 - own, "group": steps * groups // n}
        | {"margin": margins(share), "truth_margin": margins(share) * (2 * own - 1)}
        | {"strength": spread + gap * own}
        for control, edit, own, share in arms
    )
    return OBSERVATIONS.of(pd.concat(pd.DataFrame(about | part) for part in parts))


def with_traces(*traces, **mask):
    return fs.judge(pd.concat([observed(0, **mask), INNOCENT, *traces]))


LEAST = fs.AuditSettings(thresholds={}).thresholds
EDIT = {"kind": "texture_edit", "explained": 0.9}


@pytest.mark.parametrize(
    ("options", "verdict", "reason", "cause"),
    [
        ({}, "none", "", ""),
        ({"lost": 1, "drawn": 1}, "shortcut", "both", "spectrum"),
        # An exchange counts by a weighted mean of its two effects.
        ({"lost": LEAST.exchange / 0.65 + 0.01}, "shortcut", "depends", "spectrum"),
        ({"drawn": 1}, "inconclusive", "trace_or_content", ""),
        ({"lost": 0.42}, "none", "", ""),
        # Reliance alone is no shortcut: the images must differ by more than natural classes do.
        ({"lost": 1, "gap": LEAST.gap + 0.01}, "shortcut", "depends", "spectrum"),
        ({"lost": 1, "gap": LEAST.gap - 0.01}, "inconclusive", "trace_or_content", ""),
        ({"kind": "border", "lost": 1, "gap": 0.69 * LEAST.border_gap}, "none", "", ""),
        ({"kind": "envelope", "lost": 1, "gap": 1.61}, "inconclusive", "trace_or_content", ""),
        ({"lost": 1, "gap": 1.61}, "inconclusive", "trace_or_content", ""),
        ({"kind": "envelope", "lost": 1, "gap": 1.59}, "none", "", ""),
        (
            {"kind": "place", "lost": 1, "gap": LEAST.place_gap + 0.01},
            "shortcut",
            "depends",
            "overlay",
        ),
        ({"kind": "place", "lost": 1, "gap": 0.69 * LEAST.place_gap}, "none", "", ""),
        # A named edit must move the answers. It gives its name only if it closes most of the gap.
        (EDIT | {"drawn": LEAST.edit}, "shortcut", "draws_in", "jpeg"),
        (EDIT | {"drawn": 0.27}, "none", "", ""),
        (EDIT | {"drawn": 1, "explained": 0.54}, "shortcut", "draws_in", "spectrum"),
        (EDIT | {"drawn": 1, "explained": 0.34}, "none", "", ""),
        # Three groups are too little evidence, however many images they hold.
        ({"lost": 0.9, "groups": 3}, "inconclusive", "undecided", ""),
    ],
)
def test_each_verdict_on_a_trace_and_its_boundaries(options, verdict, reason, cause):
    row = with_traces(trace(**options)).iloc[0]
    assert row[["verdict", "reason", "cause"]].tolist() == [verdict, reason, cause]


def test_a_name_wins_over_an_exchange_and_over_a_mask_and_the_fallback_hides_none():
    traces = trace(lost=1, drawn=1), trace(**EDIT, drawn=0.8)
    table = with_traces(*traces, blank=1, removed=0)
    assert table["cause"].tolist() == ["jpeg", "jpeg"] and table["reason"][1] == "other_class"
    assert table["sentence"][0].endswith("Giving it to the others makes 80% of them `a`.")
    assert with_traces(traces[0], marked=True, removed=0)["cause"][0] == "pattern"


def test_lacking_a_trace_takes_a_closer_fit_than_having_one():
    def lacking(explained):
        rows = trace(lost=1).query("control == 'none' and edit != 'pasted'")
        return with_traces(rows.assign(kind="texture_edit", explained=explained, lacking=True))[
            "verdict"
        ][0]

    assert (lacking(0.9), lacking(0.89)) == ("shortcut", "none")


def test_a_traces_severity_is_a_share_of_the_recall_under_its_control():
    row = with_traces(trace(lost=0.8), clean=0.5, removed=0.5).iloc[0]
    assert (
        row["severity"] == pytest.approx(0.8)
        and "20% of them are recognised, against 100%" in row["sentence"]
    )


def test_none_gives_a_reliance_that_it_cannot_tell_from_content():
    sentence = with_traces(trace(gap=1, lost=0.6, drawn=0.4))["sentence"][0]
    assert "53% of the answers follow" in sentence and "can't tell" in sentence
