"""The held-out figures: our verdict beside the paper's rule and HFSS's."""

import pandas as pd

import freq_shortcuts as fs
from benchmarks.planted.auditing import hfss_rates
from benchmarks.planted.summary import HFSS_TPR, NEGATIVE_ROLES, shares, split
from benchmarks.real_images import WORK
from benchmarks.tables import keep, show
from benchmarks.traces.cases import Case, cases
from benchmarks.traces.truth import subject
from benchmarks.traces.unseen import UNSEEN
from freq_shortcuts.base.fingerprints import source_fingerprint
from freq_shortcuts.base.storage import atomic_file

_BUDGET = 800  # for the paper's scores, which play no part in our verdict
_COLUMNS = ["verdict", "reason", "cause", "severity", "p_value", "paper_rule", "sentence"]


def audited(case: Case) -> pd.DataFrame:
    """Beside the truth. A case that is done is read from disk."""
    path = WORK / "traces" / f"{case.name}-{source_fingerprint()[:8]}.parquet"
    if not path.exists():
        print(case.name, flush=True)
        found, settings = subject(case), {"stop_near_chance": False, "illustrated": 0}
        result = fs.audit(
            found.classifier,
            found.audited,
            budget=_BUDGET,
            images_per_class=case.task.audited_per_class,
            settings=settings,
        )
        result.store(WORK / "traces" / case.name)
        with atomic_file(path) as scratch:
            found.truth.join([result.verdicts[_COLUMNS], hfss_rates(case, found)]).to_parquet(
                scratch
            )
    return pd.read_parquet(path)


def report() -> None:
    table = pd.concat(map(audited, cases("held_out")), ignore_index=True)
    keep(table, "traces_held_out")
    table = table.assign(
        flagged=table["verdict"] == "shortcut",
        hfss_rule=table["hfss_tpr"] >= HFSS_TPR,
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
