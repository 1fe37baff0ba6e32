"""Our ways of scoring frequencies, beside a plain loop, Captum and the bare model."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from captum.attr import FeatureAblation
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks import screening
from benchmarks.learned_and_hfss import cifar_model
from benchmarks.real_images import photos
from benchmarks.tables import keep, show
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.exact import sweep
from freq_shortcuts.paper.scores import score_frequencies
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.memory import keep_freed_memory
from freq_shortcuts.utils.progress import console, duration

REPEATS = 3  # in turns, so that a slow moment of the machine hits every contender alike


@dataclass(frozen=True)
class Race:
    """One class's images. The sweeps are timed on the first `timed` frequencies."""

    name: str
    module: nn.Module
    evaluator: Evaluator
    images: ImageSet
    label: int
    timed: int
    budget: int
    judged: Tensor  # frequencies
    exact: Tensor  # their scores


@torch.no_grad()
def plain_loop(module: nn.Module, images: Tensor, label: int, count: int) -> Tensor:
    """The definition, one frequency at a time."""
    grid, labels = grid_of(images), torch.full((len(images),), label)
    clean, rises = cross_entropy(module(images).double(), labels), []
    for frequency in range(count):
        spectrum = torch.fft.fftshift(torch.fft.fft2(images), (2, 3)) * (grid.index != frequency)
        without = torch.fft.ifft2(torch.fft.ifftshift(spectrum, (2, 3))).real
        rises.append(cross_entropy(module(without).double(), labels) - clean)
    return torch.stack(rises)


def captum_ablation(module: nn.Module, images: Tensor, label: int, count: int) -> Tensor:
    """The features are the gains of the first `count` frequencies. FFTs are taken once."""
    grid, spectrum = grid_of(images), torch.fft.rfft2(images)

    def loss(gains: Tensor) -> Tensor:
        gain = torch.cat([gains, torch.ones(len(gains), grid.count - count)], dim=1)
        spectra = spectrum.repeat(len(gains) // len(images), 1, 1, 1)
        logits = module(
            torch.fft.irfft2(spectra * gain[:, None, grid.half_index], images.shape[2:])
        )
        return cross_entropy(logits.double(), torch.full((len(gains),), label), reduction="none")

    at_once = max(1, 2**17 // images[:, 0].numel())
    ones = torch.ones(len(images), count)
    return -FeatureAblation(loss).attribute(ones, perturbations_per_eval=at_once).mean(0)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def sweeps(race: Race) -> dict[str, float]:
    """Evaluations a second, the clean pass included."""
    images, evaluator, label = race.images.inputs(), race.evaluator, race.label
    count = len(images) * (race.timed + 1)
    batch = images[torch.arange(evaluator.batch_size) % len(images)]
    batch = batch.contiguous(memory_format=torch.channels_last)
    expected = sweep(evaluator, images, label, 0, 2).mean(0)
    for other in (plain_loop, captum_ablation):
        found = other(race.module, images, label, 2).double()
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-2)

    @torch.no_grad()
    def bare() -> None:
        for start in range(0, count, len(batch)):
            evaluator.runnable.model(batch[: count - start])

    contenders = {
        "plain loop": lambda: plain_loop(race.module, images, label, race.timed),
        "Captum": lambda: captum_ablation(race.module, images, label, race.timed),
        "bare forward, tuned": bare,
        "`exact`": lambda: sweep(evaluator, images, label, 0, race.timed),
    }
    times = pd.DataFrame({n: seconds(f) for n, f in contenders.items()} for _ in range(REPEATS))
    return (count / times.median()).to_dict()


def run(race: Race) -> pd.DataFrame:
    cells = len(race.images) * race.evaluator.grid.count
    rows = [
        {"way": way, "evaluations": cells, "seconds": cells / rate, "timed": "extrapolated"}
        for way, rate in sweeps(race).items()
    ]
    alone = ImageSet.of(race.images.inputs(), torch.zeros(len(race.images), dtype=torch.long))
    for method in ("screened", "bisected", "gradient"):
        runner, start = JobRunner(_seen_as_first(race)), time.perf_counter()
        scores = score_frequencies(runner, alone, method, race.budget, (0.01, 0.05, 0.1), 0)
        values = race.evaluator.grid.from_map(scores.values[0])[race.judged]
        rows.append(
            {"way": f"`{method}`", "evaluations": scores.evaluations, "timed": "whole"}
            | {"seconds": time.perf_counter() - start}
            | {"top-5% overlap": screening.overlap(values, race.exact)}
        )
    table = pd.DataFrame(rows).assign(race=race.name)
    table["a second"] = table["evaluations"] / table["seconds"]
    table["of the bare rate"] = table["a second"] / table["a second"][2]
    table["times the loop"] = table["seconds"][0] / table["seconds"]
    return table


def _seen_as_first(race: Race) -> Evaluator:
    """An evaluator whose class 0 is the race's class, so that only that one is scored."""
    outputs = list(race.evaluator.outputs)
    outputs.insert(0, outputs.pop(race.label))
    evaluator = Evaluator(
        race.module, race.images.inputs(slice(4)), list(map(str, outputs)), outputs
    )
    evaluator.outputs = outputs[:1]  # the classes that a runner goes through
    return evaluator


def small_race() -> Race:
    model = cifar_model(0)
    test = photos("cifar10/test", 32).prepared(model.preprocessing)
    evaluator = Evaluator(model, test.inputs(slice(4)), test.class_names)
    images, count = test.of_class(0).subset(torch.arange(25)), evaluator.grid.count
    exact = sweep(evaluator, images.inputs(), 0, 0, count).mean(0)
    module, budget = model.module, 25 * count // 5
    return Race(
        "ResNet9, 32 px", module, evaluator, images, 0, 200, budget,
        torch.arange(count), exact,
    )  # fmt: skip


def large_race() -> Race:
    task, label = screening.imagenette_task(), screening.JUDGED_CLASSES[0]
    module, outputs = task.model.module, task.runner.evaluator.outputs
    mapped = nn.Sequential(module, _Columns(outputs))
    images = task.search.of_class(label)
    evaluator = Evaluator(mapped, images.inputs(slice(4)), task.search.class_names)
    return Race(
        "ResNet18, 224 px", mapped, evaluator, images, label, 6, task.budget,
        screening.judged_frequencies(label), screening.exact_sample(label),
    )  # fmt: skip


class _Columns(nn.Module):
    def __init__(self, outputs: list[int]) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, logits: Tensor) -> Tensor:
        return logits[:, self.outputs]


if __name__ == "__main__":
    keep_freed_memory()
    console.quiet = True
    tables = [run(race()) for race in (small_race, large_race)]
    keep(pd.concat(tables), "speed")
    for table in tables:
        shown = table.drop(columns="race").assign(seconds=table["seconds"].map(duration))
        show(
            f"{table['race'][0]}, one class of 25 images", shown.rename(columns={"seconds": "time"})
        )
