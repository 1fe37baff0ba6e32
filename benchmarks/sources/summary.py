"""The benchmark's figures. Each real set is judged with thresholds tuned on the other sets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from benchmarks.planted.truth import POSITIVE_LOSS
from benchmarks.real_images import RESULTS
from benchmarks.sources.shipping import drawn_roles, labelled, read, real_cases, tuned_on
from benchmarks.tables import show
from freq_shortcuts.auditing.result import by_urgency
from freq_shortcuts.auditing.verdicts.expected_accuracy import expected_accuracy
from freq_shortcuts.auditing.verdicts.judging import with_verdicts
from freq_shortcuts.auditing.verdicts.limits import FEWEST_CROSSED
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.paper.rule import Rule

_COSTLY = 0.5  # of a class's recall
_WITH_ONE_SOURCE = dict.fromkeys(("tied", "own_source", "second_source_valid"), False)


def judged(rows: pd.DataFrame, thresholds: Mapping[str, Thresholds], sources: bool) -> pd.DataFrame:
    """With each class's `verdict`, and its model's `expected` accuracy. `thresholds` are by set."""
    if not sources:
        measured = rows.filter(regex="^(source_|shifted_|crossed_gap)")
        rows = rows.assign(**dict.fromkeys(measured, np.nan), **_WITH_ONE_SOURCE)
    parts = []
    for _, model in rows.assign(failed=0.0).groupby("case", sort=False):
        model = with_verdicts(model, thresholds.get(model["set"].iloc[0], Thresholds()))
        shifted = model.dropna(subset="shifted_recall")
        shifted = shifted.assign(recall=shifted["shifted_recall"], n_units=shifted["shifted_units"])
        found = expected_accuracy(model, model["recall_units"].to_numpy(), shifted)
        parts.append(model.assign(expected=found.value, low=found.low, high=found.high))
    return pd.concat(parts)


def by_model(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(flagged=rows["verdict"] == "shortcut", stopped=rows["verdict"] != "none")
    each = rows.groupby("case", sort=False)
    more = {"classes": each.size(), "plain": each["recall"].mean()}
    return each.first().assign(**each[["flagged", "stopped"]].any(), **more)


def counts(models: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> dict[str, int]:
        bad, clean = rows[rows["shortcut"]], rows[~rows["shortcut"]]
        found = {"confounded": len(bad), "shortcut": bad["flagged"].sum()}
        found |= {"pass the gate": (~bad["stopped"]).sum(), "clean": len(clean)}
        return found | {"flagged": clean["flagged"].sum(), "fail the gate": clean["stopped"].sum()}

    groups = {"all": models} | (dict(list(models.groupby(by))) if by else {})
    return pd.DataFrame({name: row(rows) for name, rows in groups.items()}).T.reset_index()


def errors(**kinds: pd.DataFrame) -> None:
    def row(models: pd.DataFrame) -> dict[str, float]:
        truth = (models := models.dropna(subset="even_accuracy"))["even_accuracy"]
        off = models[["plain", "expected"]].sub(truth, axis=0).abs().mean().round(3).astype(str)
        return {
            "models": len(models),
            **off,
            "covered": truth.between(models["low"], models["high"]).mean(),
        }

    table = pd.DataFrame({name: row(by_model(rows)) for name, rows in kinds.items()})
    show("The error of the test accuracy, and of the expected one", table.T.reset_index())


def report() -> None:
    cases, real = labelled(), read("sources")
    thresholds = {name: tuned_on(cases[cases["set"] != name]) for name in real["set"].unique()}
    show("Thresholds", pd.DataFrame({n: dict(t) for n, t in thresholds.items()}).T.reset_index())
    estimated, measured = (judged(real, thresholds, sources) for sources in (False, True))
    for by in ("set", "model", "classes"):
        show(f"Real cases, by {by}", counts(by_model(real_cases(estimated)), by))
    _beside_the_paper(real_cases(estimated))
    show("With a second source", counts(by_model(real_cases(_crossed(measured))), "set"))
    _named_first("With its source named", measured)
    drawn = judged(read("sources_drawn").query("part == 'held_out'"), {}, False)
    _drawn(drawn)
    confounded = {"confounded": estimated, "with a second source": _crossed(measured)}
    errors(
        real=estimated,
        drawn=drawn,
        **{n: r.query("kind == 'confounded'") for n, r in confounded.items()},
    )
    if (RESULTS / "sources_reseeded.csv").exists():
        _reseeded(estimated, thresholds)
    if (RESULTS / "sources_skewed.csv").exists():
        _skewed(thresholds)


def _reseeded(estimated: pd.DataFrame, thresholds: Mapping[str, Thresholds]) -> None:
    again = read("sources_reseeded")
    _across_seeds(estimated, judged(again, thresholds, False))
    unnamed = judged(again, thresholds, True)
    show("With no source named", counts(by_model(real_cases(_crossed(unnamed)))))
    _named_first("With no source named", unnamed)


def _skewed(thresholds: Mapping[str, Thresholds]) -> None:
    skewed = judged(read("sources_skewed"), thresholds, True)
    loses = (skewed["true_lost"] >= POSITIVE_LOSS).rename("loses 0.3")
    show("Classes with sources mixed 80 to 20", pd.crosstab(loses, skewed["verdict"]).reset_index())


def _named_first(title: str, rows: pd.DataFrame) -> None:
    """Of the confounded models with three classes or more, and any images from a second source."""
    models = [model for _, model in real_cases(rows).query("shortcut").groupby("case")]
    firsts = pd.DataFrame(by_urgency(model).iloc[0] for model in models if len(model) > 2)
    right = (firsts["confounded"] & (firsts["verdict"] != "none")).sum()
    print(f"\n{title}, the confounded class is named first in {right} of {len(firsts)} models.")


def _crossed(rows: pd.DataFrame) -> pd.DataFrame:
    """The models whose every class has images from a second source."""
    return rows[(rows["source_n_units"] >= FEWEST_CROSSED).groupby(rows["case"]).transform("all")]


def _beside_the_paper(rows: pd.DataFrame) -> None:
    dfms = read("sources_dfms")
    passing = dfms[Rule().passes(dfms)]["case"]
    rows = rows[rows["case"].isin(dfms["case"])]
    rules = {
        "ours": rows,
        "the paper's": rows.assign(
            verdict=np.where(rows["case"].isin(passing), "shortcut", "none")
        ),
    }
    show("On a sample", pd.concat(counts(by_model(r)).assign(index=n) for n, r in rules.items()))


def _drawn(rows: pd.DataFrame) -> None:
    kinds = rows["set"].mask(rows["case"].str.startswith("partly"), "traces in 60%")
    show("Drawn classes", pd.crosstab([kinds, drawn_roles(rows)], rows["verdict"]).reset_index())
    costly = rows[(rows["role"] == "positive") & (rows["true_lost"] >= _COSTLY)]
    show("Those that cost 0.5", pd.crosstab(costly["set"], costly["verdict"]).reset_index())
    found = rows.query("role == 'positive' and verdict == 'shortcut'")
    named = found[found["true_cause"].notna() & (found["true_cause"] != "spectrum")]
    patterns = found["cause"][found["set"] == "patterns"].isin(["pattern", "band"])
    print(
        f"\nThe cause is right for {(named['cause'] == named['true_cause']).sum()} of {len(named)} "
        f"named traces that were found, and for {patterns.sum()} of {len(patterns)} patterns."
    )


def _across_seeds(first: pd.DataFrame, second: pd.DataFrame) -> None:
    pairs = first.merge(second, on=["case", "class"])
    moves = (pairs["expected_x"] - pairs["expected_y"]).groupby(pairs["case"]).first().abs()
    print(
        f"\nWith another seed, {(pairs['verdict_x'] == pairs['verdict_y']).sum()} of {len(pairs)} "
        f"verdicts agree, and {(moves <= 0.05).sum()} of {len(moves)} expected accuracies move by "
        "at most 0.05."
    )
