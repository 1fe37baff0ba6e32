"""Verdicts from screened scores beside those from exact ones, where the full sweep is affordable.

The default search doesn't use the scores, so here the tested masks come from the DFMs.
"""

import pandas as pd

import freq_shortcuts as fs
from benchmarks.planted.auditing import JOBS
from benchmarks.planted.cases import cases
from benchmarks.planted.truth import subject
from benchmarks.screening import overlap
from benchmarks.tables import keep, show
from freq_shortcuts.base.memory import keep_freed_memory
from freq_shortcuts.spectrum.grid import frequency_grid

MODELS = 2  # the first planted CIFAR-10 models of the held-out part
SHARE_OF_EXACT = 0.1

if __name__ == "__main__":
    keep_freed_memory()
    tables, grid = [], frequency_grid(32, 32)
    for case in [case for case in cases("held_out") if case.task.name == "cifar10"][:MODELS]:
        found = subject(case)
        budget = round(SHARE_OF_EXACT * grid.count * case.task.audited_per_class / 2)
        options = {"search": "dfm", "cache": JOBS, "settings": {"images_per_class": 100}}
        exact = fs.audit(found.classifier, found.audited, method="exact", **options)
        screened = fs.audit(
            found.classifier, found.audited, method="screened", budget=budget, **options
        )
        table = found.truth[["model", "class", "role"]]
        for name, result in (("exact", exact), ("screened", screened)):
            table[name] = result.verdicts["verdict"]
            table[f"{name}: paper's rule"] = result.verdicts["paper_rule"]
        scores = (grid.from_map(result.scores.values) for result in (screened, exact))
        tables.append(table.assign(overlap=list(map(overlap, *scores))))
    table = pd.concat(tables)
    keep(table, "screened_verdicts")
    show("Verdicts", table)
    print(f"\nThe same verdict for {(table['exact'] == table['screened']).sum()} of {len(table)}.")
