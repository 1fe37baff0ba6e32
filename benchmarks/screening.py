"""How well screened scores agree with exact ones at 224 px, against their budget.

On a CPU the full sweep would take days, so both are compared on a random sample of the frequencies.
The screening runs on all of them, and isn't told which are in the sample.
"""

import argparse
import random
from functools import cache

import pandas as pd
import torch
from torch import Tensor

from benchmarks.prepared import Prepared, prepare
from benchmarks.real_images import data_folder
from benchmarks.tables import keep, show
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.models.evaluator import GRADIENT_COST, Evaluator
from freq_shortcuts.models.loading.specs import load_classifier
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.paper import screened as screening
from freq_shortcuts.paper.exact import cell_odds
from freq_shortcuts.paper.screened import screened_scores
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.fingerprints import fingerprint, generator
from freq_shortcuts.utils.memory import keep_freed_memory

# The other seven classes are for trying out changes to the screening.
JUDGED_CLASSES = sorted(random.Random(0).sample(range(10), 3))
JUDGED_FREQUENCIES = 1000


@cache
def imagenette_task() -> Prepared:
    model, images = load_classifier("timm:resnet18.a1_in1k"), open_images(data_folder("imagenette"))
    return prepare(model, images)


def judged_frequencies(label: int, most: int | None = JUDGED_FREQUENCIES) -> Tensor:
    count = imagenette_task().runner.evaluator.grid.count
    return torch.randperm(count, generator=generator("judged", label))[:most]


def exact_sample(label: int, most: int | None = JUDGED_FREQUENCIES) -> Tensor:
    """The exact scores of the judged frequencies, on all 25 of the class's search images."""
    task, frequencies = imagenette_task(), judged_frequencies(label, most)
    rises = []
    for image in task.search.of_class(label).inputs().split(1):
        rows = torch.zeros_like(frequencies)
        odds = task.runner.run(cell_odds, image, label, rows, frequencies)
        rises.append(loss_of(odds) - loss_of(log_odds(task.runner.evaluator.clean(image), label)))
    return torch.stack(rises).mean(0)


def overlap(scores: Tensor, exact: Tensor, top: float = 0.05) -> float:
    size = round(top * len(exact))
    return float((top_mask(scores, size) & top_mask(exact, size)).sum()) / size


def remember_cells() -> None:
    """Runs with different budgets choose many of the same cells. Evaluate each only once."""
    seen = {}

    def remembering(
        evaluator: Evaluator, images: Tensor, label: int, rows: Tensor, frequencies: Tensor
    ) -> Tensor:
        names = list(map(fingerprint, images))
        keys = [(names[r], f) for r, f in zip(rows.tolist(), frequencies.tolist(), strict=True)]
        new = torch.tensor([key not in seen for key in keys])
        odds = cell_odds(evaluator, images, label, rows[new], frequencies[new])
        seen.update(zip([key for key in keys if key not in seen], odds, strict=True))
        evaluator.evaluations += int((~new).sum())
        return torch.stack([seen[key] for key in keys])

    screening.cell_odds = remembering


def screened(label: int, budget: int) -> Tensor:
    task = imagenette_task()
    images = task.search.of_class(label)
    return screened_scores(task.runner, images, label, lambda _: None, budget, AuditSettings().tops)


def by_budget(labels: list[int], most: int | None) -> pd.DataFrame:
    task, rows = imagenette_task(), []
    remember_cells()
    for label in labels:
        images = len(task.search.of_class(label))
        sweep = images * task.runner.evaluator.grid.count
        judged, exact = judged_frequencies(label, most), exact_sample(label, most)
        for budget in (GRADIENT_COST * images, sweep // 500, task.budget, sweep // 50):
            scores = screened(label, budget)[judged]
            rows.append(
                {
                    "class": task.search.class_names[label],
                    "frequencies": len(judged),
                    "budget": budget,
                }
                | {"share of exact": f"1/{sweep / budget:.0f}"}
                | {f"top {top:.0%}": overlap(scores, exact, top) for top in AuditSettings().tops}
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.screening", description=__doc__)
    parser.add_argument("--whole", action="store_true", help="all frequencies, for a GPU")
    keep_freed_memory()
    table = by_budget(JUDGED_CLASSES, None if parser.parse_args().whole else JUDGED_FREQUENCIES)
    keep(table, "screening")
    groups = table.groupby(["budget", "share of exact"])
    each = groups["top 5%"].agg(lambda values: ", ".join(f"{v:.2f}" for v in values))
    means = groups.mean(numeric_only=True).assign(**{"top 5% by class": each})
    show("Overlap with the exact top, by budget", means.reset_index())
