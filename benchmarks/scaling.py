"""Time and memory of an audit with ten times the images, and with ten times the classes.

The model is small, so that handling the images is a large part of the cost, as it is on a GPU.
"""

import multiprocessing
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

import freq_shortcuts as fs
from benchmarks.real_images import WORK
from benchmarks.tables import keep, show
from benchmarks.usage import peak_gb
from freq_shortcuts.utils.memory import keep_freed_memory
from freq_shortcuts.utils.progress import console

SIDE, CLASSES, IMAGES, BUDGET_AN_IMAGE = 96, 5, 40, 10


def layouts(classes: int) -> np.ndarray:
    """Each class is a 4 x 4 layout of colours."""
    return np.random.default_rng(0).uniform(-1, 1, (classes, 3, 4, 4)).astype("float32")


class LayoutReader(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("known", torch.from_numpy(layouts(classes)).flatten(1))

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.avg_pool2d(images, SIDE // 4).flatten(1) @ self.known.T


def folder(classes: int, images: int) -> Path:
    root, rng = WORK / "scaling" / f"{classes}x{images}", np.random.default_rng(1)
    for label, layout in enumerate(layouts(classes)):
        (root / f"{label:04d}").mkdir(parents=True, exist_ok=True)
        picture = 128 + 50 * np.kron(layout, np.ones((SIDE // 4,) * 2)).transpose(1, 2, 0)
        for number in range(images):
            pixels = (picture + rng.normal(0, 20, picture.shape)).clip(0, 255).astype("uint8")
            Image.fromarray(pixels).save(root / f"{label:04d}" / f"{number}.bmp")
    return root


def audit(root: Path, classes: int, images: int) -> dict[str, float]:
    keep_freed_memory()
    console.quiet = True
    preprocessing = fs.Preprocessing(size=SIDE, mean=(0.5,) * 3, std=(0.25,) * 3)
    model, run = fs.Classifier(LayoutReader(classes), preprocessing, "layouts"), fs.audit
    start = time.perf_counter()
    run(model, root, budget=BUDGET_AN_IMAGE * images, settings={"images_per_class": images})
    return {
        "seconds": time.perf_counter() - start,
        "peak GB": peak_gb(resource.getrusage(resource.RUSAGE_SELF)),
    }


if __name__ == "__main__":
    rows = []
    for size in ((CLASSES, IMAGES), (CLASSES, 10 * IMAGES), (10 * CLASSES, IMAGES)):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            measured = fresh.apply(audit, (folder(*size), *size))
        rows.append({"classes": size[0], "images a class": size[1]} | measured)
    table = pd.DataFrame(rows)
    table["time ratio"] = table["seconds"] / table["seconds"][0]
    table["memory ratio"] = table["peak GB"] / table["peak GB"][0]
    keep(table, "scaling")
    show("An audit, without its report", table)
