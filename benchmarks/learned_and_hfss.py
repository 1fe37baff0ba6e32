"""Learned masks against HFSS's on CIFAR-10, at equal size, each with its other-class control."""

import pandas as pd

from benchmarks.planted.cases import SMALL_RECIPE
from benchmarks.real_images import WORK, photos
from benchmarks.tables import keep, show
from freq_shortcuts import AuditSettings, Classifier
from freq_shortcuts.auditing.subject import bind
from freq_shortcuts.auditing.task import plan_audit
from freq_shortcuts.base.memory import keep_freed_memory
from freq_shortcuts.search.hfss import hfss_mask
from freq_shortcuts.search.learned import learned_mask
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.verdicts.trials import Bench, Trial, share_above_zero

SEEDS = (0,)


def cifar_model(seed: int) -> Classifier:
    path = WORK / f"cifar10-{seed}.safetensors"
    if not path.exists():
        recipe = TrainingSettings.parse(SMALL_RECIPE)
        train(photos("cifar10/train", 32), recipe, seed=seed).save(path)
    return Classifier.load(path)


def measure(seed: int) -> list[dict[str, object]]:
    settings = AuditSettings()
    subject = bind(cifar_model(seed), photos("cifar10/test", 32))
    task, rows = plan_audit(subject, settings, seed, WORK / "jobs"), []
    for label in range(len(task.images.class_names)):
        own, others = task.sample(task.search, label).tensors()
        bench = Bench(subject.evaluator, task.sample(task.held_out, label), seed)
        for source, images in (("its class", own), ("other classes", others)):
            options = settings.hfss
            for name, search in (("hfss", hfss_mask), ("learned", learned_mask)):
                before = task.runner.evaluations
                mask = task.runner.run(search, images, label, options, seed)["mask"]
                trial = Trial(bench, mask)
                rows.append(
                    {"seed": seed, "class": task.images.class_names[label], "search": name}
                    | {"searched on": source, "size": int(mask.sum())}
                    | {"evaluations": task.runner.evaluations - before}
                    | {"TPR": share_above_zero(trial.kept)}
                    | {"FPR": share_above_zero(trial.kept_others)}
                )
                options = settings.learned.changed({"top": float(mask.double().mean())})
    return rows


if __name__ == "__main__":
    keep_freed_memory()
    table = pd.DataFrame([row for seed in SEEDS for row in measure(seed)])
    keep(table, "learned_and_hfss")
    means = table.groupby(["search", "searched on"])[["size", "evaluations", "TPR", "FPR"]].mean()
    show("Means over classes and models, on held-out images", means.reset_index())
