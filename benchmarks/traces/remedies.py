"""The default remedy for traces, beside the refit, AugMix and no remedy. It gets only the audit.

Seeds 0 to 5 are for trying out changes.
"""

import itertools
import random

import pandas as pd

import freq_shortcuts as fs
from benchmarks.real_images import WORK, photos, some_classes
from benchmarks.tables import keep, resumed, show
from benchmarks.traces.cases import RECIPE, Trace
from benchmarks.traces.summary import SETTINGS
from benchmarks.traces.truth import TRAINED_ON, recall_of, with_traces
from freq_shortcuts.base.fingerprints import derived_seed
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings

# Each model has two. Specks and streaks have no named edit.
PAIRS = (
    {"jpeg": 15, "contrast": 0.35},
    {"blur": 0.72, "stamp": 0.65},
    {"specks": 0.02, "streak": 1.6},
)
TRIALS = list(itertools.product((6, 7, 8), range(len(PAIRS))))
_CLASSES = 6
_TRAINING = TrainingSettings.parse(RECIPE | {"architecture": {"width": 8}})


def treated(number: int, pair: int) -> pd.DataFrame:
    """A row for each model and class: its recall on images with no trace, and its verdict."""
    rng = random.Random(seed := derived_seed("remedies", number, pair))
    labels = sorted(rng.sample(range(10), _CLASSES))
    training, test = (some_classes(photos(f"cifar10/{p}", 32), labels) for p in ("train", "test"))
    training = training.subset(sample_each_class(training.labels, TRAINED_ON, seed))
    chosen = zip(rng.sample(range(_CLASSES), 2), PAIRS[pair].items(), strict=True)
    traces = {label: Trace(kind, "", 1, dose) for label, (kind, dose) in chosen}
    learned, audited = with_traces(training, traces, seed), with_traces(test, traces, seed, "test")
    models = {"no trace": train(training, _TRAINING, seed=seed)}
    models["no remedy"] = first = train(learned, _TRAINING, seed=seed)
    results = {"no remedy": fs.audit(first, audited, paper=False, settings=SETTINGS)}
    models["default"] = train(
        learned, _TRAINING, seed=seed, remedy=fs.remedy_for(results["no remedy"])
    )
    models["refit"] = fs.refit(
        first, learned, remedy=fs.remedy_for(results["no remedy"], "scatter")
    )
    models["augmix"] = train(learned, _TRAINING.changed({"augmentation": "augmix"}), seed=seed)
    results["default"] = fs.audit(models["default"], audited, paper=False, settings=SETTINGS)
    kinds = [traces[label].kind if label in traces else None for label in range(_CLASSES)]
    return pd.concat(
        pd.DataFrame(
            {"seed": number, "pair": pair, "model": name, "class": test.class_names}
        ).assign(
            kind=kinds,
            recall=recall_of(model, test).numpy(),
            verdict=results[name].verdicts["verdict"] if name in results else None,
        )
        for name, model in models.items()
    )


def trial(number: int, pair: int) -> pd.DataFrame:
    return resumed(WORK / "traces" / f"remedies-{number}-{pair}", treated, number, pair)


def report() -> None:
    keep(table := pd.concat(trial(*each) for each in TRIALS), "traces_remedies")
    traced, others = table[table["kind"].notna()], table[table["kind"].isna()]
    recall, rest = (
        traced.pivot_table("recall", "kind", "model"),
        others.groupby("model")["recall"].mean(),
    )
    recall.loc["all"] = recall.mean()
    won = recall.sub(recall["no remedy"], axis=0).div(
        recall["no trace"] - recall["no remedy"], axis=0
    )
    show("Recall without the trace", recall.reset_index())
    show("Won back", won.drop(columns=["no trace", "no remedy"]).reset_index())
    show("The other classes, in points", (100 * (rest - rest["no trace"])).reset_index())
    plain = (
        traced[traced["model"] == "no trace"].set_index(["seed", "kind"])["recall"].rename("plain")
    )
    judged = traced.dropna(subset="verdict").join(plain, on=["seed", "kind"])
    fails = (judged["plain"] - judged["recall"] >= 0.3).rename("still loses 0.3")
    judged = judged.assign(fails=fails.to_numpy()).groupby(["model", "fails", "verdict"]).size()
    show("Audits of the traced classes", judged.rename("classes").reset_index())
