"""What mends a real confound, and whether the proof says so."""

import itertools
from dataclasses import replace

import pandas as pd
import torch

import freq_shortcuts as fs
from benchmarks.runner import each
from benchmarks.sources import truth
from benchmarks.sources.cases import Case, files_of
from benchmarks.tables import keep, show
from freq_shortcuts.images.joining import joined
from freq_shortcuts.training.balancing import balanced, named_sources
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.fingerprints import derived_seed

PAIRS = {  # a set, and two of its classes by their places in sorted order
    **{name: (name, 0, 1) for name in ("leaves", "solar_cells", "blood", "aerial", "office")},
    "more_aerial": ("aerial", 2, 3),
}
SEEDS = (0, 1, 2)
_RECIPE = {"epochs": 15, "batch_size": 16, "learning_rate": 0.02, "schedule": "cosine", "size": 32}
_TRAINING = TrainingSettings.parse(
    _RECIPE | {"architecture": {"width": 8}, "augmentation": "crop_flip"}
)
_SETTINGS = {"illustrated": 0, "stop_near_chance": False, "tuning": {"trials": 2}}
_CLOSED = 0.5  # of the gap to mixed sources, for a fix to be a true one
_WORTH_CLOSING = 0.05


def case_of(name: str, number: int) -> Case:
    chosen, *places = PAIRS[name]
    labels, sources = (sorted(set(files_of(chosen)[column])) for column in ("label", "source"))
    cells = {labels[n]: (source,) for n, source in zip(places, sources, strict=True)}
    seed = derived_seed("fixes", name, number)
    return Case(f"{name}-{number}", chosen, "confounded", "small", 32, seed, cells, (*sources,))


def arms(case: Case) -> pd.DataFrame:
    """A row for each way to train. Every audit gets ten further crossed images of each class."""
    learned, audited = (truth.images_of(case, part) for part in (True, False))
    models = {"no fix": (first := train(learned, _TRAINING, seed=case.seed))}
    tested = truth.crossed_images(case, 10, skipped=10)

    def audit(model: fs.Classifier, shifted: object = tested) -> fs.AuditResult:
        return fs.audit(model, audited, paper=False, settings=_SETTINGS, shifted_images=shifted)

    parts = (learned, truth.crossed_images(case, 10))
    sources = [source for part in parts for source in named_sources(part, "source")]
    before, both = audit(first), joined([part.prepared(first.preprocessing) for part in parts])
    remedy = fs.remedy_for(before, classes=list(case.sources))
    mixed = truth.images_of(replace(case, sources=dict.fromkeys(case.sources, case.tested)), True)
    sets = {"not balanced": both, "balanced": balanced(both, sources), "mixed": mixed}
    sets["shuffled labels"] = replace(
        both,
        labels=both.labels[torch.randperm(len(both), generator=torch.Generator().manual_seed(0))],
    )
    models |= {name: train(images, _TRAINING, seed=case.seed) for name, images in sets.items()}
    models["edits alone"] = train(learned, _TRAINING, seed=case.seed, remedy=remedy)
    models["refit"] = fs.refit(first, both, sources=sources)
    rows = []
    for name, model in models.items():
        accuracy = truth.truth_of(case, model)["even_accuracy"][0]
        outcome = fs.compare(
            {"before": before, "after": before if model is first else audit(model)}
        ).outcome
        rows.append(
            {
                "case": case.name,
                "set": case.set,
                "arm": name,
                "accuracy": accuracy,
                "outcome": outcome,
            }
        )
    blind = fs.compare({"before": audit(first, None), "after": audit(models["edits alone"], None)})
    return pd.DataFrame(
        [*rows, rows[-2] | {"arm": "edits alone, no second source", "outcome": blind.outcome}]
    )


def report(table: pd.DataFrame) -> None:
    accuracy = table.pivot_table("accuracy", "arm", "set", sort=False).assign(
        mean=lambda t: t.mean(axis=1)
    )
    gap = accuracy["mean"]["mixed"] - accuracy["mean"]["no fix"]
    show(
        "Accuracy over both sources",
        accuracy.assign(closed=(accuracy["mean"] - accuracy["mean"]["no fix"]) / gap).reset_index(),
    )
    ends = table.pivot(index="case", columns="arm", values="accuracy")
    table = table.join(ends[["no fix", "mixed"]], on="case")
    gain, gap = (table[column] - table["no fix"] for column in ("accuracy", "mixed"))
    true = (gain >= _CLOSED * gap) & (gain >= _WORTH_CLOSING)
    show("Outcomes", pd.crosstab(true.rename("a true fix"), table["outcome"]).reset_index())


if __name__ == "__main__":
    cases = itertools.starmap(case_of, itertools.product(PAIRS, SEEDS))
    keep(found := each(arms, ((case.name, (case,)) for case in cases)), "fixes")
    report(found)
