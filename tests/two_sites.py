"""Images from a sharp camera and a blurred one, models with known answers, and a tiny reference."""

from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d

import freq_shortcuts as fs
from tests.known import scenes
from tests.test_traces import QUICK, blurred, in_8_bits, roughness

NAMES = ["left", "right"]
STEPS = {"size": 32, "channels": 3, "mean": 0, "std": 1}
FLAGS = "--size 32 --channels 3 --mean 0 --std 1 --no-paper --set audit.illustrated=2".split()
FLAGS += "--set audit.heat_maps=false --reference-model tests.two_sites:Tiny".split()
FLAGS += ["--reference-size", "32"]
SHARP = float(roughness(in_8_bits(scenes(3, 10)[0])).mean())


def photos(counts, seed, blur=False):
    """`counts` has the number of `left` images, and of `right` ones."""
    images, labels = scenes(3, max(counts), seed=seed)
    rows = torch.cat([(labels == n + 1).nonzero()[:count, 0] for n, count in enumerate(counts)])
    return in_8_bits(blurred(images[rows]) if blur else images[rows]), labels[rows] - 1


TEST = photos((40, 40), 0)


class Tiny(nn.Module):
    """A reference model that sees an image's layout, and a little of its sharpness."""

    def forward(self, x):
        layout = adaptive_avg_pool2d(x.mean(1), 4).flatten(1)
        sharpness = 0.3 * (roughness(x)[:, None] - SHARP - 3)
        return torch.cat([layout - layout.mean(1, keepdim=True), sharpness], 1)


def blind(x):
    """A reference model that sees nothing of the classes."""
    return (x + x.flip(3))[:, 0, ::4, :16:4].flatten(1)


class Robust(nn.Module):
    """It goes by the side that is brighter."""

    weights = (20.0, 0.0)

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 1)
        self.head.weight.data, self.head.bias.data = torch.tensor([self.weights]), torch.zeros(1)

    def forward(self, x):
        side = (x[..., 16:] - x[..., :16]).mean((1, 2, 3))
        return self.head(torch.stack([side, (roughness(x) - SHARP + 1.5).clamp(max=0)], 1))


class Fragile(Robust):
    """It is as good on sharp images, and calls every blurred one `left`."""

    weights = (20.0, 8.0)


def audit(model, shifted, test=TEST, **more):
    how = {"reference_model": Tiny(), "reference_size": 32, "paper": False, "settings": QUICK}
    if isinstance(test, tuple):
        return fs.audit(model, *test, class_names=NAMES, shifted_images=shifted, **how | more)
    return fs.audit(model, test, preprocessing=STEPS, shifted_images=shifted, **how | more)


def save(folder, images, labels=None, prefix="secret"):
    """Writes PNG files, in class folders if there are `labels`. Returns their paths."""
    paths = []
    for number, image in enumerate((255 * images).round().byte().permute(0, 2, 3, 1)):
        parent = Path(folder) if labels is None else Path(folder, NAMES[labels[number]])
        parent.mkdir(parents=True, exist_ok=True)
        paths.append(str(parent.absolute() / f"{prefix}{number}.png"))
        Image.fromarray(image.numpy()).save(paths[-1])
    return paths


def listed(path, truth, known=(), **columns):
    """Writes a list of the files in `truth`, with a label for the `known` ones alone."""
    labels = [NAMES[label] if file in set(known) else "" for file, label in truth.items()]
    pd.DataFrame({"path": list(truth), "label": labels, **columns}).to_csv(path, index=False)
    return path


def deployment(folder, counts=(50, 50), seed=1, blur=True):
    """Writes a plain folder, and returns each file's true label."""
    images, labels = photos(counts, seed, blur)
    return dict(zip(save(folder, images), labels.tolist(), strict=True))
