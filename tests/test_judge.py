"""The decision, on observations that are written out here. No model is involved."""

import numpy as np
import pandas as pd
import pytest

import freq_shortcuts as fs
from freq_shortcuts.auditing.result import by_urgency
from freq_shortcuts.auditing.verdicts.expected_accuracy import expected_accuracy
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE, UNEDITED, edit_effects
from freq_shortcuts.utils.schemas import OBSERVATIONS

LEAST = {"far": 8, "tone": 3, "subject": 7, "moved": 0.3, "near": 5, "beyond_shapes": 2}
LEAST |= {"followed": 0.4, "doubtful": 6, "faint": 99}
FACTS = {"gap": 1, "gap_low": 0, "gap_high": 2, "tone_gap": 0, "shape_gap": 1, "recall": 1}
FACTS |= {"fallback_rate": 0, "complete": True, "tied": False, "fell": False, "cause": "spectrum"}
FACTS |= {"difference": "are sharper than", "likeness": "soft sharp"}
FACTS |= {"crossed_gap": np.nan, "at_home": 0.5, "own_source": False, "second_source_valid": True}
FACTS |= {"trace": "", "explained": 0, "gap_left": np.nan}
FACTS |= {"files": "", "files_described": "", "files_persist": False}


def observed(label, look=(0, 0), detail=(0, 0), source=None, n=100, groups=None, **facts):
    """An edit has the shares of `n` images that it loses and draws in. A `source` has 10."""
    facts, steps, parts = FACTS | facts, np.arange(n), []

    def first(share, count=n):
        return (np.arange(count) < round(count * share)).astype(float)

    for own, side, start, sign in ((True, 0, facts["recall"], -1), (False, 1, 0, 1)):
        about = {"own": own, "truth": label if own else -1, "before": first(start), "image": steps}
        about["group"] = steps * (groups or n) // n
        for edit, effects in ((UNEDITED, (0, 0)), ("look", look), ("detail", detail)):
            after = first(start + sign * effects[side])
            parts.append(about | {"edit": edit, "fine": edit == "detail", "after": after})
        if source:
            about |= {"edit": OTHER_SOURCE, "fine": False}
            crossed = {"image": n + steps[:10], "group": n + steps[:10], "before": np.nan}
            after = first(start + sign * source[side], 10)
            parts += [about | {"after": np.nan}, about | crossed | {"after": after}]
    rows = pd.concat(map(pd.DataFrame, parts))
    return OBSERVATIONS.of(rows.assign(label=label, name="abc"[label], **facts))


def judged(least=LEAST, classes=3, **options):
    rest = (observed(label) for label in range(1, classes))
    return fs.judge(pd.concat([observed(0, **options), *rest]), least)


FAR = {"gap": 8, "tone_gap": 3}
OWN_FILES = {"files": "jpeg", "files_described": "JPEG settings"}
TIED = FAR | {"look": (1, 1), "tied": True}


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ({}, "none", ""),
        # An appearance that decides most answers is never cleared, however small its gap.
        ({"look": (0.5, 0.5)}, "inconclusive", "appearance"),
        ({"look": (0.5, 0.49)}, "none", ""),
        ({"look": (0.8, 0)}, "inconclusive", "appearance"),
        ({"look": (0.79, 0)}, "none", ""),
        # The look as a whole.
        (FAR | {"look": (0.3, 0.3)}, "shortcut", "both"),
        (FAR | {"look": (0.6, 0)}, "shortcut", "depends"),
        (FAR | {"look": (0, 0.6)}, "shortcut", "draws_in"),
        (FAR | {"look": (0.59, 0)}, "inconclusive", "trace_or_content"),
        (FAR | {"look": (1, 1), "gap": 7.9}, "inconclusive", "trace_or_content"),
        (FAR | {"look": (1, 1), "tone_gap": 2.9}, "inconclusive", "trace_or_content"),
        (FAR | {"look": (1, 1), "shape_gap": 7}, "inconclusive", "trace_or_content"),
        # The detail alone.
        ({"gap": 5, "detail": (0.8, 0)}, "shortcut", "depends"),
        ({"gap": 5, "detail": (0.79, 0)}, "none", ""),
        ({"gap": 4.9, "detail": (1, 1)}, "inconclusive", "trace_or_content"),
        ({"gap": 2.9, "detail": (0.45, 0.45), "shape_gap": 1.5}, "none", ""),
        ({"gap": 5, "detail": (1, 1), "shape_gap": 2.6}, "inconclusive", "trace_or_content"),
        # A look that decides both ways, and is neither shape nor tone, is never cleared.
        ({"gap": 2, "look": (0.4, 0.4)}, "inconclusive", "trace_or_content"),
        ({"gap": 2, "look": (0.6, 0.39)}, "none", ""),
        ({"gap": 2, "look": (0.4, 0.4), "shape_gap": 1.1}, "none", ""),
        ({"gap": 2, "look": (0.4, 0.4), "tone_gap": 3}, "none", ""),
        ({"gap": 1.9, "look": (0.4, 0.4), "shape_gap": 0}, "none", ""),
        # An edit that leaves the difference in place shows nothing.
        ({"gap": 5, "gap_left": 0.51}, "inconclusive", "edits_failed"),
        ({"gap": 5, "gap_left": 0.5}, "none", ""),
        ({"gap": 4.9, "gap_left": 1}, "none", ""),
        # Files that show a source are a doubt, until something shows that the model ignores it.
        (OWN_FILES, "inconclusive", "files"),
        (OWN_FILES | {"trace": "jpeg", "explained": 0.8}, "none", ""),
        (OWN_FILES | {"trace": "jpeg", "explained": 0.79}, "inconclusive", "files"),
        (OWN_FILES | {"trace": "tone", "explained": 1}, "inconclusive", "files"),
        (OWN_FILES | {"source": (0, 0), "tied": True}, "none", "sources"),
        (OWN_FILES | {"source": (0, 0), "files_persist": True}, "inconclusive", "files"),
        # A class that stands out is cleared only by its intervals.
        ({"gap": 99}, "none", ""),
        ({"gap": 6, "look": (0.15, 0)}, "none", ""),
        ({"gap": 6, "look": (0.15, 0), "n": 20}, "inconclusive", "trace_or_content"),
        ({"gap": 6, "complete": False}, "inconclusive", "trace_or_content"),
        ({"gap": 5, "complete": False}, "inconclusive", "stopped_early"),
        # Guards.
        (FAR | {"look": (1, 1), "groups": 9}, "inconclusive", "few_images"),
        ({"gap": np.nan}, "inconclusive", "few_images"),
        ({"recall": 0.09}, "inconclusive", "unknown_class"),
        ({"fell": True}, "shortcut", "only_shortcut"),
        # A second source settles it either way.
        (TIED | {"source": (0, 0)}, "none", "sources"),
        (TIED | {"source": (0.3, 0), "recall": 0.8, "n": 20}, "inconclusive", "undecided"),
        ({"tied": True, "source": (0.6, 0)}, "shortcut", "sources"),
        ({"tied": False, "source": (0.6, 0)}, "none", "sources"),  # a shift
        (TIED | {"source": (0, 0), "cause": "jpeg", "crossed_gap": 8}, "shortcut", "both"),
        (FAR | {"look": (1, 1), "source": (1, 0), "cause": "jpeg"}, "shortcut", "both"),
        (TIED | {"source": (0, 0), "crossed_gap": 8}, "none", "sources"),  # its subject
    ],
)
def test_each_verdict_and_its_boundaries(options, verdict, reason):
    assert judged(**options).loc[0, ["verdict", "reason"]].tolist() == [verdict, reason]


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ({}, True),
        ({"gap": 3.9}, False),
        ({"detail": (0.59, 0)}, False),
        ({"tone_gap": 2}, False),
        ({"shape_gap": 1.2}, False),
        ({"shape_gap": 4, "tone_gap": 4, "trace": "blur", "explained": 0.65}, True),
        ({"shape_gap": 4, "tone_gap": 4, "trace": "tone", "explained": 1}, False),
    ],
)
def test_a_difference_that_subjects_rarely_have_needs_less_evidence(options, found):
    least = LEAST | {"faint": 4, "faint_followed": 0.3}
    table = judged(least, **{"gap": 4, "detail": (0.6, 0)} | options)
    assert (table["verdict"][0] == "shortcut") == found


def test_a_narrow_pattern_is_not_taken_for_a_faint_trace():
    rows = pd.concat([observed(0, detail=(0.33, 0), gap=40), observed(1), observed(2)])
    narrow = rows.assign(edit=rows["edit"].replace("detail", "pattern"))
    least = LEAST | {"faint": 4, "faint_followed": 0.3}
    assert fs.judge(narrow, least)["verdict"][0] == "inconclusive"


def test_with_two_classes_a_shortcut_is_both_classes_and_each_names_the_other():
    table = judged(classes=2, look=(0.65, 0), **FAR)
    assert table["reason"].tolist() == ["depends", "other_class"]
    assert table["sentence"][0] == (
        "The `a` images are sharper than the `b` ones. With that difference removed, recall for "
        "`a` drops from 100% to 35% (on 100 images)."
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"look": (0.4, 0)}, "colour and texture, recall for `a` drops from 100% to 60%"),
        ({"gap": 7, "look": (0.5, 0)}, "add about 10 images of `a` from the other classes' camera"),
        (TIED | {"source": (0, 0), "crossed_gap": 8}, "in both sources, so it comes from what"),
        ({"source": (0.6, 0)}, "that is a shift, and not a shortcut"),
        (TIED | {"source": (0.9, 0)}, "10% on 10 from a second source. So the model's prediction"),
    ],
)
def test_a_sentence_says_what_was_measured_and_what_would_settle_it(options, words):
    assert words in judged(**options)["sentence"][0]


def test_being_the_fallback_is_a_column_and_hides_no_verdict():
    row = judged(fallback_rate=0.7, look=(1, 1), **FAR).iloc[0]
    assert row["is_fallback"] and row["verdict"] == "shortcut"
    assert not judged(fallback_rate=0.6)["is_fallback"].any()


def test_severity_is_the_share_of_the_recall_that_rests_on_the_look():
    assert judged(recall=0.8, look=(0.7, 0), **FAR)["severity"][0] == pytest.approx(0.7 / 0.8)


def test_thresholds_and_alpha_are_obeyed():
    assert judged(LEAST | {"near": 2}, gap=2, detail=(1, 1))["verdict"][0] == "shortcut"
    rows = pd.concat([observed(0, gap=6, look=(0.2, 0)), observed(1)])
    assert [fs.judge(rows, LEAST, a)["verdict"][0] for a in (0.05, 1e-3)] == [
        "none",
        "inconclusive",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((observed(0), None, 5), "alpha is 5"),
        ((observed(0), 0.4), "Name them"),
        ((observed(0), {"removal": 0.4}), "removal"),
        ((observed(0)[["name"]],), "no observations"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    with pytest.raises(fs.InputError, match=words):
        fs.judge(*arguments)


def test_a_model_near_chance_is_never_cleared():
    table = fs.judge(pd.concat([observed(0), observed(1, recall=0.15)]))
    assert set(table["verdict"]) == {"inconclusive"}


def test_a_replay_gives_the_audits_own_verdicts(known_result):
    replayed = fs.judge(known_result, known_result.about["thresholds"])
    pd.testing.assert_frame_equal(replayed, known_result.verdicts[replayed.columns])


def test_a_group_counts_once_in_an_effect_and_its_interval():
    rows = observed(0, look=(0.8, 0.2), n=10).query("edit == 'look'")
    found = edit_effects(rows).drop(columns="n_images")
    assert found[["lost", "drawn_in", "n_units"]].iloc[0].tolist() == [0.8, 0.2, 10]
    repeated = edit_effects(pd.concat([rows, *[rows[:3]] * 5]))
    pd.testing.assert_frame_equal(repeated.drop(columns="n_images"), found)


def test_a_model_that_knows_only_the_look_is_expected_to_be_at_chance():
    def expected(**options):
        return expected_accuracy(judged(classes=2, **options), np.array([50, 50]))

    assert expected(look=(1, 1), **FAR).value == 0.5
    doubted = expected(look=(1, 1), gap=7)
    assert (doubted.value, doubted.low < 0.5) == (1, True) and expected().low > 0.95


def test_an_ordinary_class_is_not_blamed_for_what_another_loses_to_it():
    rows = [observed(0, source=(1, 0), **TIED), observed(1, source=(0, 0.6), tied=True)]
    found = fs.judge(pd.concat([*rows, observed(2, source=(0, 0), tied=True)]), LEAST)
    assert found["verdict"].tolist() == ["shortcut", "none", "none"]


def on_a_second_source(*classes):
    """Each class has its `(lost, drawn_in)` there, and its facts. `a` gets all that is lost."""
    rows = pd.concat(
        [
            observed(label, source=effects, **facts)
            for label, (effects, facts) in enumerate(classes)
        ],
        ignore_index=True,
    )
    mistaken = rows.query("label == 0 and not own and edit == @OTHER_SOURCE and after == 1").index
    rows.loc[mistaken, "truth"] = 1 + np.arange(len(mistaken)) % 2
    return by_urgency(fs.judge(rows, LEAST))


def test_a_class_that_others_collapse_into_is_named_first_and_none_of_them_is_cleared():
    tied = {"tied": True}
    found = on_a_second_source(((0, 0.8), tied), ((0.8, 0), tied), ((0.8, 0), tied))
    assert found["class"].tolist() == ["a", "b", "c"]
    assert found["verdict"].tolist() == ["shortcut", "inconclusive", "inconclusive"]
    assert found["reason"].tolist() == ["sources", "victim", "victim"]


def test_a_class_that_others_collapse_into_in_a_mere_shift_is_a_doubt():
    found = on_a_second_source(((0, 0.8), {}), ((0.8, 0), {}), ((0.8, 0), {})).iloc[0]
    assert found[["class", "verdict", "reason"]].tolist() == ["a", "inconclusive", "absorbs"]


def test_a_class_on_whose_own_source_the_others_fail_has_their_loss_as_its_severity():
    tied = {"tied": True}
    own = tied | {"own_source": True}
    found = on_a_second_source(((0, 0), own), ((0.7, 0), tied), ((0, 0), tied)).iloc[0]
    assert found[["class", "verdict"]].tolist() == ["a", "shortcut"]
    assert found["severity"] == pytest.approx(0.7)


def test_peaks_that_a_classs_own_shape_explains_are_no_shortcut():
    """The straight bars of a cross put peaks in its spectrum."""
    rows = pd.concat([observed(0, detail=(0.5, 0), gap=7, shape_gap=4), observed(1), observed(2)])
    rows["edit"] = rows["edit"].replace("detail", "pattern")
    assert fs.judge(rows, LEAST)["verdict"][0] == "inconclusive"
    rows.loc[rows["label"] == 0, ["gap", "shape_gap"]] *= 4  # far beyond what a subject gives
    assert fs.judge(rows, LEAST)["verdict"][0] == "shortcut"


def test_the_effect_of_a_narrow_pattern_counts_double():
    rows = pd.concat([observed(0, detail=(0.4, 0), gap=5), observed(1), observed(2)])
    assert fs.judge(rows, LEAST)["verdict"][0] == "none"
    narrow = rows.assign(edit=rows["edit"].replace("detail", "pattern"))
    assert fs.judge(narrow, LEAST)["verdict"][0] == "shortcut"
