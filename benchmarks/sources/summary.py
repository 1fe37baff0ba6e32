"""The real benchmark's figures. Each set is judged with thresholds tuned on the other sets."""

import pandas as pd

from benchmarks.planted.summary import NEGATIVE_ROLES
from benchmarks.planted.truth import POSITIVE_LOSS
from benchmarks.real_images import RESULTS
from benchmarks.tables import show
from freq_shortcuts.questions.expected_accuracy import expected_accuracy
from freq_shortcuts.questions.rule import Thresholds, verdicts_of
from freq_shortcuts.questions.tuning import Budget, tuned

# Of drawn cases, each class is a case, and a decoy may well be `inconclusive`.
BUDGETS = {"real": Budget(), "drawn": Budget(false_alarms=0.03, stopped=1)}


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def labelled(real: pd.DataFrame, drawn: pd.DataFrame) -> pd.DataFrame:
    """The cases that count. A confound that costs no class 0.3 is neither kind."""
    loses = real.groupby("case")["true_lost"].transform("max") >= POSITIVE_LOSS
    real = real.assign(family="real", confounded=real["kind"] == "confounded")
    drawn = drawn[drawn["role"].isin(["positive", *NEGATIVE_ROLES])]
    drawn = drawn.assign(family="drawn", confounded=drawn["role"] == "positive")
    return pd.concat(
        [real[loses | ~real["confounded"]], drawn.assign(case=drawn["case"] + drawn["class"])]
    )


def judged(rows: pd.DataFrame, thresholds: dict[str, Thresholds]) -> pd.DataFrame:
    """`thresholds` are by set."""
    parts = (r.assign(verdict=verdicts_of(r, thresholds[str(n)])) for n, r in rows.groupby("set"))
    return pd.concat(parts).sort_index()


def outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each case."""
    rows = rows.assign(flagged=rows["verdict"] == "shortcut", stopped=rows["verdict"] != "none")
    table = rows.groupby("case").first()
    return table.assign(
        **rows.groupby("case")[["flagged", "stopped"]].any(), classes=rows["case"].value_counts()
    )


def counts(cases: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> dict[str, int]:
        bad, clean = rows[rows["confounded"]], rows[~rows["confounded"]]
        found = {"confounded": len(bad), "shortcut": bad["flagged"].sum()}
        found |= {"pass the gate": (~bad["stopped"]).sum(), "clean": len(clean)}
        return found | {
            "false shortcut": clean["flagged"].sum(),
            "fail the gate": clean["stopped"].sum(),
        }

    groups = {"all": cases} | (dict(list(cases.groupby(by))) if by else {})
    return pd.DataFrame({name: row(rows) for name, rows in groups.items()}).T.reset_index()


def expectations(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each model whose even accuracy is known."""
    table = rows.groupby("case").agg(truth=("even_accuracy", "first"), plain=("recall", "mean"))
    found = {name: vars(expected_accuracy(each)) for name, each in rows.groupby("case")}
    return table.join(pd.DataFrame(found).T).dropna()


def errors(found: pd.DataFrame) -> dict[str, float]:
    return {
        "models": len(found),
        "test accuracy's error": (found["plain"] - found["truth"]).abs().mean(),
        "error": (found["value"] - found["truth"]).abs().mean(),
        "covered": found["truth"].between(found["low"], found["high"]).mean(),
    }


def left_out(cases: pd.DataFrame, sets: pd.Series) -> dict[str, Thresholds]:
    """For each real set, from the others. The held-out drawn cases get those from all."""
    thresholds = {name: tuned(cases[cases["set"] != name], BUDGETS) for name in sets.unique()}
    return thresholds | dict.fromkeys(("traces", "patterns"), tuned(cases, BUDGETS))


def report() -> None:
    real, drawn = read("sources"), read("sources_drawn")
    tuning, held_out = (drawn[drawn["part"] == part] for part in ("tuning", "held_out"))
    for title, also in (("Tuned on real cases alone", tuning[:0]), ("Tuned on both", tuning)):
        print(f"\n# {title}")
        thresholds = left_out(labelled(real, also), real["set"])
        show(
            "Thresholds", pd.DataFrame({n: dict(t) for n, t in thresholds.items()}).T.reset_index()
        )
        real, held_out = judged(real, thresholds), judged(held_out, thresholds)
        found = outcomes(labelled(real, held_out))
        for by in ("set", "model", "classes"):
            show(f"Real cases, by {by}", counts(found[found["family"] == "real"], by))
        show("Classes with drawn traces", counts(found[found["family"] == "drawn"], "set"))
        kinds = {"real": real, "confounded": real.query("kind == 'confounded'"), "drawn": held_out}
        table = pd.DataFrame({name: errors(expectations(rows)) for name, rows in kinds.items()})
        show("The expected accuracy", table.T.reset_index())
        if (RESULTS / "sources_audited.csv").exists():
            _beside_the_audit(found, expectations(real))
        if (RESULTS / "sources_reseeded.csv").exists():
            _across_seeds(real, judged(read("sources_reseeded"), thresholds))


def _beside_the_audit(found: pd.DataFrame, expected: pd.DataFrame) -> None:
    audited = read("sources_audited")
    audited = audited[audited["case"].isin(found.index)].join(found["confounded"], on="case")
    paper = audited.assign(verdict=audited["paper_rule"].map({True: "shortcut", False: "none"}))
    audit = outcomes(audited.replace({"verdict": {"fallback": "none"}}))
    rules = {"three questions": found.loc[audit.index], "fs.audit": audit, "paper": outcomes(paper)}
    table = pd.concat([counts(cases).assign(index=name) for name, cases in rules.items()])
    show("On the sample", table)
    both = expected.join(audit["expected"], how="inner")
    off = both[["plain", "value", "expected"]].sub(both["truth"], axis=0).abs().mean()
    off = off.set_axis(["test accuracy", "three questions", "fs.audit"])
    show(f"The error of the expected accuracy, on {len(both)} models", off.reset_index())


def _across_seeds(first: pd.DataFrame, second: pd.DataFrame) -> None:
    pairs = first.merge(second, on=["case", "class"])
    moves = (expectations(first)["value"] - expectations(second)["value"]).dropna().abs()
    print(
        f"\nWith another seed, {(pairs['verdict_x'] == pairs['verdict_y']).sum()} of {len(pairs)} "
        f"verdicts agree, and {(moves <= 0.05).sum()} of {len(moves)} expected accuracies move by "
        "at most 0.05."
    )
