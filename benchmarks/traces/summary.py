"""The held-out figures of the verdict, the expected accuracy and the inspection."""

from collections.abc import Callable

import pandas as pd

import freq_shortcuts as fs
from benchmarks.planted.auditing import hfss_rates
from benchmarks.planted.summary import HFSS_TPR, NEGATIVE_ROLES, shares, split
from benchmarks.real_images import WORK
from benchmarks.tables import keep, resumed, show
from benchmarks.traces.cases import Case, cases
from benchmarks.traces.truth import subject
from benchmarks.traces.unseen import UNSEEN

_BUDGET = 800  # for the paper's scores, which play no part in our verdict
_COLUMNS = ["verdict", "reason", "cause", "severity", "p_value", "sentence"]
SETTINGS = {"stop_near_chance": False, "illustrated": 0, "images_per_class": 100}


def of_case(measure: Callable[[Case], pd.DataFrame], case: Case) -> pd.DataFrame:
    return resumed(WORK / "traces" / f"{case.name}-{measure.__name__}", measure, case)


def audited(case: Case) -> pd.DataFrame:
    found = subject(case)
    result = fs.audit(found.classifier, found.audited, paper=False, settings=SETTINGS)
    result.store(WORK / "traces" / case.name)
    expected = {f"expected_{name}": value for name, value in vars(result.expected_accuracy).items()}
    return found.truth.join(result.verdicts[_COLUMNS]).assign(
        accuracy=result.about["accuracy"],
        inspected=fs.inspect(found.audited).verdicts["verdict"],
        **expected,
    )


def ruled(case: Case) -> pd.DataFrame:
    found = subject(case)
    result = fs.audit(found.classifier, found.audited, budget=_BUDGET, settings=SETTINGS)
    return found.truth.join([result.verdicts["paper_rule"], hfss_rates(case, found)])


def rules() -> None:
    """The two other rules take many times as long, and don't change with our verdict."""
    chosen = (case for case in cases("tuning") if case.name.startswith("second"))
    keep(table := pd.concat(of_case(ruled, case) for case in chosen), "traces_rules")
    table["hfss_rule"] = table["hfss_tpr"] >= HFSS_TPR
    groups = {"positives": ["positive"], "negatives": NEGATIVE_ROLES}
    show("Flagged", shares({n: table[table["role"].isin(roles)] for n, roles in groups.items()}))


def _costs(table: pd.DataFrame) -> None:
    models = table.drop_duplicates("model")
    truth = models["even_accuracy"]
    errors = pd.DataFrame(
        {
            "test accuracy": (models["accuracy"] - truth).abs(),
            "expected accuracy": (models["expected_value"] - truth).abs(),
            "its bias": models["expected_value"] - truth,
            "covered": truth.between(models["expected_low"], models["expected_high"]),
        }
    )
    by_task = errors.groupby(models["task"]).mean()
    by_task.loc["all"] = errors.mean()
    show("Mean errors, in points", (100 * by_task).reset_index())


def _inspections(table: pd.DataFrame) -> None:
    flagged = table["inspected"] == "confounded"
    traced = table["kind"].notna() & (table["task"] != "all_alike")
    sets = flagged.groupby(table["model"]).any()[traced.groupby(table["model"]).any()]
    plain = ~traced & ~table["task"].str.startswith("two_class")
    print(
        f"\nThe inspection flags {sets.sum()} of {len(sets)} traced sets, {flagged[traced].sum()} "
        f"of {traced.sum()} traced classes, and {flagged[plain].sum()} of {plain.sum()} others."
    )


def report() -> None:
    table = pd.concat([of_case(audited, case) for case in cases("held_out")], ignore_index=True)
    keep(table, "traces_held_out")
    table = table.assign(
        flagged=table["verdict"] == "shortcut",
        kinds=table["kind"].isin(list(UNSEEN)).map({True: "unseen", False: "seen"}),
    )
    positives, negatives = (table[table["role"].isin(r)] for r in (["positive"], NEGATIVE_ROLES))
    show("Recall", shares(split(positives, "kinds", "task", "level", "share")))
    show("False alarms", shares(split(negatives, "task", "role")))
    show("Weak traces", shares(split(table[table["role"] == "weak"])))
    show("Verdicts", pd.crosstab(table["role"], table["verdict"]).reset_index())
    columns = ["model", "class", "kind", "level", "recall_lost", "verdict", "reason", "cause"]
    show("The misses", positives[~positives["flagged"]][columns])
    show("The false alarms", negatives[negatives["flagged"]][columns])
    named = positives[positives["flagged"] & ~positives["true_cause"].isin(["", "spectrum"])]
    right = named["cause"] == named["true_cause"]
    show(
        f"The cause is right for {right.sum()} of {len(named)}. The others:", named[~right][columns]
    )
    _costs(table)
    _inspections(table)
