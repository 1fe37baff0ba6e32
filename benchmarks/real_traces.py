"""Audits of models on real data: two hospitals' X-rays, generated images, and clean models."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

import freq_shortcuts as fs
from benchmarks.real_images import WORK, data_folder
from benchmarks.runner import each
from benchmarks.tables import keep, show
from benchmarks.traces.cases import RECIPE
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.sampling import halve_by_group
from freq_shortcuts.models.cifar_resnets import cifar_resnet
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings

Subject = tuple[fs.Classifier, ImageSource]
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def _trained(name: str, images: ImageSource, seed: int, **changes: object) -> fs.Classifier:
    if not (path := WORK / "real" / f"{name}-{seed}.safetensors").exists():
        train(images, TrainingSettings.parse(RECIPE | changes), seed=seed).save(path)
    return fs.Classifier.load(path)


def _xrays(seed: int) -> tuple[ImageSource, ImageSource]:
    """Training and test images, with no patient in both."""
    listed = data_folder("chest_xrays") / "images.csv"
    images = fs.open_images(listed, classes=["covid", "normal"], group_column="patient")
    assert images.groups is not None
    learned = halve_by_group(images.labels, images.groups, "x-rays", seed)
    return images.subset(learned), images.subset(~learned)


def xray_cnn(name: str, size: int, seed: int) -> Subject:
    training, test = _xrays(seed)
    recipe = {"size": size, "epochs": 15, "batch_size": 16, "learning_rate": 0.01}
    recipe["architecture"] = {"name": name, "width": 8}  # type: ignore[assignment]
    return _trained(f"covid-{name}-{size}", training, seed, **recipe), test


class _Dino(nn.Module):
    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        self.backbone = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone(pixel_values=images).pooler_output


@torch.no_grad()
def xray_probe(seed: int) -> Subject:
    (training, test), steps = _xrays(seed), fs.Preprocessing(size=112, **_IMAGENET)
    backbone, head, images = _Dino(), nn.Linear(384, 1), training.prepared(steps)
    features = torch.cat([backbone(batch) for batch in images.batches()])
    fitted = LogisticRegression(max_iter=2000).fit(features, images.labels)
    head.weight.copy_(torch.from_numpy(fitted.coef_))
    head.bias.copy_(torch.from_numpy(fitted.intercept_))
    names = tuple((name,) for name in images.class_names)
    return fs.Classifier(nn.Sequential(backbone, head), steps, "DINOv2 probe", names), test


def cifake(seed: int) -> Subject:
    training, test = (fs.open_images(data_folder(f"cifake/{part}")) for part in ("train", "test"))
    return _trained("cifake", training, seed, architecture={"width": 16}), test


def cifar(depth: int) -> Subject:
    model = cifar_resnet(data_folder("cifar10_resnets") / f"resnet{depth}.safetensors")
    return model, fs.open_images(data_folder("cifar10/test"))


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "covid_3x3_stem": partial(xray_cnn, "resnet9", 64, 1),
    "covid_7x7_stem": partial(xray_cnn, "resnet9", 224, 2),
    "covid_11x11_stem": partial(xray_cnn, "alexnet", 128, 3),
    "covid_dinov2": partial(xray_probe, 4),
    "cifake": partial(cifake, 1),
    "cifar10_resnet20": partial(cifar, 20),
}


def audited(name: str) -> pd.DataFrame:
    result = fs.audit(*SUBJECTS[name](), paper=False, settings={"stop_near_chance": False})
    table = result.verdicts[
        [
            "class",
            "verdict",
            "cause",
            "gap",
            "tone_gap",
            "shape_gap",
            "lost",
            "drawn_in",
            "sentence",
        ]
    ]
    return table.assign(
        model=name, accuracy=result.about["accuracy"], expected=str(result.expected_accuracy)
    )


if __name__ == "__main__":
    keep(table := each(audited, ((name, (name,)) for name in SUBJECTS)), "real_traces")
    show("Verdicts", table.drop(columns="sentence"))
