"""Each remedy on planted CIFAR-10, beside no remedy, AugMix, and a model that saw no plant.

The remedies get the audit's result and nothing else. Seeds 0 to 3 are for trying out changes.
"""

import sys
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import torch

import freq_shortcuts as fs
from benchmarks.planted.cases import SMALL_RECIPE
from benchmarks.real_images import WORK, photos
from benchmarks.tables import keep, show
from freq_shortcuts.base.fingerprints import derived_seed, fingerprint, generator
from freq_shortcuts.base.memory import keep_freed_memory
from freq_shortcuts.base.storage import atomic_file
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.mitigating.planning import remedy_for
from freq_shortcuts.mitigating.treating import MitigationSettings, train_with_remedy
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings

SEEDS = (4, 5, 6)
KINDS = ("random_phase", "ring", "sinusoids", "patch", "grid")
STRENGTH, PLANTED = 6.0, 3
REMEDIES = ("dfm_x", "drop", "swap", "erase")
FINE_TUNED = {"scatter, fine-tuned": "scatter"}
MODELS = ("no plant", "no remedy", "augmix", *REMEDIES, *FINE_TUNED)
FOLDER = WORK / "mitigation"


@dataclass(frozen=True)
class Trial:
    seed: int

    @cached_property
    def labels(self) -> list[int]:
        return torch.randperm(10, generator=generator("mitigation", self.seed))[:PLANTED].tolist()

    def plant(self, number: int, label: int) -> Plant:
        return Plant(
            class_name=photos("cifar10/test", 32).class_names[label],
            kind=KINDS[(PLANTED * self.seed + number) % len(KINDS)],
            strength=STRENGTH,
            seed=derived_seed("mitigation", self.seed, number),
        )

    def planted(self, part: str) -> ImageSet:
        plants = [self.plant(number, label) for number, label in enumerate(self.labels)]
        return plant_shortcuts(photos(f"cifar10/{part}", 32), plants, (self.seed, part))

    def audit(self, name: str, for_dfms: bool = False) -> fs.AuditResult:
        """The verdict doesn't use the paper's scores. Only DFM-X needs exact ones."""
        settings = {"method": "exact", "images_per_class": 50} if for_dfms else {"paper": False}
        model, test = self.model(name), self.planted("test")
        return fs.audit(model, test, settings=settings, cache=FOLDER / "jobs")

    def model(self, name: str) -> Classifier:
        remedy, kind = None, FINE_TUNED.get(name, name)
        if name in (*REMEDIES, *FINE_TUNED):
            remedy = remedy_for(self.audit("no remedy", for_dfms=name == "dfm_x"), kind)
        recipe = TrainingSettings.parse(SMALL_RECIPE)
        recipe = recipe.changed({"augmentation": name} if name == "augmix" else {})
        recipe = MitigationSettings().fine_tuning if name in FINE_TUNED else recipe
        images = photos("cifar10/train", 32) if name == "no plant" else self.planted("train")
        path = FOLDER / f"{self.seed}-{name}-{fingerprint(images, recipe, remedy)[:8]}.safetensors"
        if name in FINE_TUNED and not path.exists():
            first, how = self.model("no remedy"), MitigationSettings(mode="fine_tune")
            given = (first, bind_model_to_images(first, self.planted("test")), images, None, remedy)
            train_with_remedy(*given, None, how, recipe, ComputeSettings(), self.seed).save(path)
        if not path.exists():
            train(images, recipe, seed=self.seed, remedy=remedy).save(path)
        return Classifier.load(path)

    def measure(self, name: str) -> pd.DataFrame:
        """A row for each class. `drawn in` is the rise in its FPR when its plant is added."""
        model, test = self.model(name), photos("cifar10/test", 32)
        path = FOLDER / f"{self.seed}-{name}-{model.fingerprint()[:8]}.parquet"
        if path.exists():
            return pd.read_parquet(path)
        evaluator = Evaluator(model, test.inputs(slice(4)), test.class_names)
        answers = evaluator.clean(test).argmax(1)
        table = pd.DataFrame({"seed": self.seed, "model": name, "class": test.class_names})
        table["recall"] = [
            float((answers[test.labels == c] == c).double().mean()) for c in range(10)
        ]
        for number, label in enumerate(self.labels):
            others = test.labels != label
            everywhere = [self.plant(number, other) for other in range(10) if other != label]
            pasted = evaluator.clean(plant_shortcuts(test, everywhere, self.seed)).argmax(1)
            rise = (pasted[others] == label).sum() - (answers[others] == label).sum()
            table.loc[label, ["plant", "drawn in"]] = everywhere[0].kind, float(rise / others.sum())
        if name != "no plant":
            table["verdict"] = self.audit(name).verdicts["verdict"]
        with atomic_file(path) as scratch:
            table.to_parquet(scratch)
        return table


def summary(table: pd.DataFrame) -> pd.DataFrame:
    planted, others = table[table["plant"].notna()], table[table["plant"].isna()]
    recall = planted.pivot_table("recall", "seed", "model")
    rest = others.pivot_table("recall", "seed", "model")

    def by_seed(values: pd.Series, mean: float, pattern: str) -> str:
        return f"{mean:{pattern}} ({', '.join(f'{value:{pattern}}' for value in values)})"

    rows, lost = [], recall["no plant"] - recall["no remedy"]
    for name in [name for name in MODELS if name in recall]:
        own = planted[planted["model"] == name]
        won, change = recall[name] - recall["no remedy"], 100 * (rest[name] - rest["no plant"])
        counts = own["verdict"].value_counts()
        rows.append(
            {"model": name, "planted classes' recall": recall[name].mean()}
            | {"won back": by_seed(won / lost, won.sum() / lost.sum(), ".0%")}
            | {"other classes, points": by_seed(change, change.mean(), "+.1f")}
            | {"drawn in": own["drawn in"].mean(), "at most": own["drawn in"].max()}
            | {"new audit": ", ".join(f"{n} {verdict}" for verdict, n in counts.items())}
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    keep_freed_memory()
    seeds = tuple(map(int, sys.argv[1:])) or SEEDS
    measured = pd.concat(Trial(seed).measure(name) for seed in seeds for name in MODELS)
    if seeds == SEEDS:
        keep(measured, "mitigation")
    show("On test images without the plants", summary(measured))
