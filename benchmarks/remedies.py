"""The default remedy for drawn traces and patterns, with no new images. It gets only the audit.

Seeds below 10 are for trying out changes.
"""

import itertools
import random

import pandas as pd

import freq_shortcuts as fs
from benchmarks.real_images import photos, some_classes
from benchmarks.runner import each
from benchmarks.tables import keep, show
from benchmarks.traces.cases import RECIPE
from benchmarks.traces.truth import TRAINED_ON, recall_of
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.fingerprints import derived_seed

PAIRS = (  # each model has two
    {"jpeg": 8, "contrast": 0.35},
    {"blur": 0.72, "stamp": 0.65},
    {"resampling": 0.5, "streak": 1.6},
    {"sinusoids": 8, "random_phase": 10},
    {"ring": 12, "grid": 8},
)
SEEDS = (10, 11)
_PATTERNS = {*PAIRS[3], *PAIRS[4]}
_CLASSES = 6
_TRAINING = TrainingSettings.parse(RECIPE | {"architecture": {"width": 8}})
_SETTINGS = {"illustrated": 0, "tuning": {"trials": 2}}
_WON = 0.5  # of the lost recall, for a fix to be a true one


def planted_task(number: int, pair: int) -> tuple[int, dict[str, str], list[ImageSet]]:
    """The seed, each planted class's kind, and both sets of images: plain, and then planted."""
    rng = random.Random(seed := derived_seed("remedies", number, pair))
    labels = sorted(rng.sample(range(10), _CLASSES))
    training, test = (some_classes(photos(f"cifar10/{p}", 32), labels) for p in ("train", "test"))
    training = training.subset(sample_each_class(training.labels, TRAINED_ON, seed))
    kinds = dict(zip(rng.sample(test.class_names, 2), PAIRS[pair], strict=True))
    plants = [
        Plant(class_name=c, kind=k, strength=PAIRS[pair][k], seed=seed + n)
        for n, (c, k) in enumerate(kinds.items())
    ]
    return (
        seed,
        kinds,
        [training, test, *(plant_shortcuts(s, plants, n) for n, s in enumerate((training, test)))],
    )


def treated(number: int, pair: int) -> pd.DataFrame:
    """A row for each model and class, with its recall on images that have no plant."""
    seed, kinds, (training, test, learned, audited) = planted_task(number, pair)
    models = {
        "no plant": train(training, _TRAINING, seed=seed),
        "no remedy": train(learned, _TRAINING, seed=seed),
    }
    before = fs.audit(models["no remedy"], audited, paper=False, settings=_SETTINGS)
    remedy = fs.remedy_for(before) if (before.verdicts["verdict"] == "shortcut").any() else None
    models["default"] = (
        train(learned, _TRAINING, seed=seed, remedy=remedy) if remedy else models["no remedy"]
    )
    after = fs.audit(models["default"], audited, paper=False, settings=_SETTINGS)
    table = pd.DataFrame({name: recall_of(model, test).numpy() for name, model in models.items()})
    about = {
        "seed": number,
        "pair": pair,
        "remedy": str(remedy),
        "verdict": before.verdicts["verdict"],
    }
    outcome = fs.compare({"before": before, "after": after}).outcome
    return table.assign(kind=list(map(kinds.get, test.class_names)), outcome=outcome, **about)


def report(table: pd.DataFrame) -> None:
    table = table.assign(
        lost=table["no plant"] - table["no remedy"], won=table["default"] - table["no remedy"]
    )
    planted, rows = table.dropna(subset="kind"), []
    show(
        "Recall without the plant",
        planted.groupby("kind")[["no plant", "no remedy", "default"]].mean().reset_index(),
    )
    for name, part in table.groupby(table["pair"].map(lambda n: bool(_PATTERNS & {*PAIRS[n]}))):
        own, rest = part.dropna(subset="kind"), part[part["kind"].isna()]
        found = own[own["verdict"] == "shortcut"]
        row = {"patterns": name, "classes": len(own), "flagged": len(found)}
        row |= {
            "won back": own["won"].sum() / own["lost"].sum(),
            "where flagged": found["won"].sum() / found["lost"].sum(),
        }
        rows.append(
            row | {"other classes, points": 100 * (rest["default"] - rest["no plant"]).mean()}
        )
    show("In all", pd.DataFrame(rows))
    models = planted.groupby(["seed", "pair", "outcome"], as_index=False)[["lost", "won"]].sum()
    true = (models["won"] >= _WON * models["lost"]).rename("a true fix")
    show("Outcomes", pd.crosstab(true, models["outcome"]).reset_index())


if __name__ == "__main__":
    trials = itertools.product(SEEDS, range(len(PAIRS)))
    keep(found := each(treated, ((f"{n}-{pair}", (n, pair)) for n, pair in trials)), "remedies")
    report(found)
