"""Learned masks against HFSS's on CIFAR-10, at equal size, each with its other-class control."""

import pandas as pd

from benchmarks.planted.cases import SMALL_RECIPE
from benchmarks.prepared import prepare
from benchmarks.real_images import WORK, photos
from benchmarks.tables import keep, show
from freq_shortcuts import AuditSettings, Classifier
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.paper.hfss import hfss_mask
from freq_shortcuts.paper.learned import learned_mask
from freq_shortcuts.paper.masks import mask_rates
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.memory import keep_freed_memory

SEEDS = (0,)


def cifar_model(seed: int) -> Classifier:
    path = WORK / f"cifar10-{seed}.safetensors"
    if not path.exists():
        recipe = TrainingSettings.parse(SMALL_RECIPE | {"architecture": {"width": 16}})
        train(photos("cifar10/train", 32), recipe, seed=seed).save(path)
    return Classifier.load(path)


def measure(seed: int) -> list[dict[str, object]]:
    settings = AuditSettings()
    task, rows = prepare(cifar_model(seed), photos("cifar10/test", 32), seed), []
    for label in range(len(task.search.class_names)):
        own, others = ClassSample.draw(task.search, label, seed).tensors()
        rated = ClassSample.draw(task.held_out, label, seed)
        for source, images in (("its class", own), ("other classes", others)):
            options = settings.hfss
            for name, search in (("hfss", hfss_mask), ("learned", learned_mask)):
                before = task.runner.evaluations
                mask = task.runner.run(search, images, label, options, seed)
                rates = mask_rates(task.runner.evaluator, rated, {1.0: mask}, seed).iloc[0]
                rows.append(
                    {"seed": seed, "class": task.search.class_names[label], "search": name}
                    | {"searched on": source, "size": int(mask.sum())}
                    | {"evaluations": task.runner.evaluations - before}
                    | {"TPR": rates["tpr"]}
                    | {"FPR": rates["fpr"]}
                )
                options = settings.learned.changed({"top": float(mask.double().mean())})
    return rows


if __name__ == "__main__":
    keep_freed_memory()
    table = pd.DataFrame([row for seed in SEEDS for row in measure(seed)])
    keep(table, "learned_and_hfss")
    means = table.groupby(["search", "searched on"])[["size", "evaluations", "TPR", "FPR"]].mean()
    show("Means over classes and models, on held-out images", means.reset_index())
