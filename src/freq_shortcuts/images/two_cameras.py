"""The tutorial's images: two shapes, taken by a sharp camera and by a soft one.

In the training and test images, every disc is from the soft camera and every square from the sharp
one. Where the model is deployed, there is only the soft camera.
"""

from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.images.shapes import SHAPES, shape_images
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import derived_seed, generator
from freq_shortcuts.utils.folders import check_folder

CLASSES = ("disc", "square")
DEPLOYMENT = "deployment"
_PER_CLASS = {"train": 300, "test": 60, DEPLOYMENT: 150}
_NOISE = 8  # grey levels, of the sensor that both cameras have
_BLUR = 0.8  # px, of the soft camera


def example_images(part: str) -> tuple[Tensor, list[str]]:
    """Return uint8 `[N, 3, H, W]` in a random order, and each image's class."""
    shapes = shape_images(_PER_CLASS[part], "two cameras", part)
    order = torch.randperm(len(shapes), generator=generator("two cameras", part)).tolist()
    rows = [row for row in order if SHAPES[shapes.labels[row]] in CLASSES]
    names = [SHAPES[shapes.labels[row]] for row in rows]
    pixels = traced(shapes.store[torch.tensor(rows)], TRACES["grain"], _NOISE, derived_seed(part))
    is_soft = torch.tensor([part == DEPLOYMENT or name == "disc" for name in names])
    pixels[is_soft] = traced(pixels[is_soft], TRACES["blur"], _BLUR, 0)
    return pixels, names


def write_example(folder: Path) -> dict[str, int]:
    """Write `train/` and `test/` with class folders, and `deployment/` without. Return counts."""
    check_folder(folder, "the example")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"'{folder}' is not empty. Give a new folder for the example.")
    counts = {}
    for part in _PER_CLASS:
        pixels, names = example_images(part)
        for number, (image, name) in enumerate(zip(pixels, names, strict=True)):
            parent = folder / part if part == DEPLOYMENT else folder / part / name
            parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.permute(1, 2, 0).numpy()).save(parent / f"{number:03d}.png")
        counts[part] = len(names)
    return counts
