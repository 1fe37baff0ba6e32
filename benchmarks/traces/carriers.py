"""How well `strength` picks out the images with a trace, where 60% of a class has it."""

from dataclasses import replace

import pandas as pd
from sklearn.metrics import roc_auc_score

import freq_shortcuts as fs
from benchmarks.tables import keep, show
from benchmarks.traces.cases import Case, cases
from benchmarks.traces.summary import SETTINGS, of_case
from benchmarks.traces.truth import carriers, model_of, with_traces
from freq_shortcuts.images.sampling import sample_each_class

SHARE = 0.6
CASES = [c for c in cases("held_out") if c.plants and not c.task.everywhere][::3]


def picked(case: Case) -> pd.DataFrame:
    """The held-out models, on images with less of their traces and no decoys."""
    training, test = case.task.images(case.labels)
    test = test.subset(sample_each_class(test.labels, case.task.audited_per_class, case.seed))
    traces = {label: replace(trace, share=SHARE) for label, trace in case.plants.items()}
    images = with_traces(test, traces, case.seed)
    result = fs.audit(model_of(case, training), images, paper=False, settings=SETTINGS)
    rows = []
    for tool, found in (("audit", result.images), ("inspect", fs.inspect(images).images)):
        for label, trace in traces.items():
            own = found[(found["label"] == label) & (found["cue_label"] == label)]
            own = found[found["label"] == label] if case.task.classes == 2 else own
            truth = carriers(test.labels, label, trace, case.seed)[own["file"].astype(int).tolist()]
            auc = roc_auc_score(truth, own["strength"]) if len(own) else None
            rows.append({"model": case.name, "tool": tool, "kind": trace.kind, "auc": auc})
    return pd.DataFrame(rows).astype({"auc": float})


def report() -> None:
    keep(table := pd.concat(of_case(picked, case) for case in CASES), "traces_carriers")
    summary = table.groupby("tool")["auc"].agg(
        traces="size", found="count", mean="mean", least="min"
    )
    show("The AUC of the strength, within the class", summary.round(3).astype(str).reset_index())
