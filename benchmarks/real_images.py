"""The real image sets that the benchmarks use, and where their results go."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import torch

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.images.sources import open_images

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "data" / "benchmarks"  # models and partial results, which a rerun resumes from
RESULTS = ROOT / "benchmarks" / "results"
_FASHION_CLASSES = "top trouser pullover dress coat sandal shirt sneaker bag boot".split()


def data_folder(name: str) -> Path:
    root = os.environ.get("FREQ_SHORTCUTS_DATA")
    if not root or not (Path(root) / name).is_dir():
        raise SystemExit(f"Set FREQ_SHORTCUTS_DATA to a folder that holds {name}/.")
    return Path(root) / name


@cache
def photos(name: str, size: int) -> ImageSet:
    preprocessing = Preprocessing(size=(size, size), mean=(0.5,) * 3, std=(0.25,) * 3)
    return open_images(data_folder(name)).prepared(preprocessing)


@cache
def fashion(part: str, per_class: int) -> ImageSet:
    """Fashion-MNIST's `train` or `t10k` part, by default from Debian's dataset-fashion-mnist."""
    root = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    if not root.is_dir():
        raise SystemExit("Install dataset-fashion-mnist, or set FASHION_MNIST to its .gz files.")

    def read(name: str, header: int) -> torch.Tensor:
        content = gzip.decompress((root / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    pixels, labels = read("images-idx3", 16).view(-1, 1, 28, 28), read("labels-idx1", 8)
    # On pure black, clipping would turn a plant into a grey haze at quite other frequencies.
    pixels = (32 + pixels * 0.75).round().to(torch.uint8)
    images = ImageSet.of(pixels, labels, _FASHION_CLASSES)
    return images.subset(sample_each_class(images.labels, per_class, "fashion"))


def some_classes(images: ImageSet, labels: list[int]) -> ImageSet:
    """Only the classes `labels`, in rising order, numbered anew."""
    chosen = images.subset(torch.isin(images.labels, torch.tensor(labels)))
    names = [images.class_names[label] for label in sorted(labels)]
    renumbered = chosen.labels.unique(return_inverse=True)[1]
    return ImageSet.of(chosen.store[chosen.rows], renumbered, names)
