"""The whole time of `freq-shortcuts audit`, in passes of the bare model over the audited images.

A pass is in float32 (no TF32), with batch norm folded and channels-last. Run this alone.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.fx.experimental.optimization import fuse

import freq_shortcuts as fs
from benchmarks.real_images import RESULTS, WORK, data_folder
from benchmarks.tables import keep, show
from benchmarks.usage import peak_gb
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.devices import exact_arithmetic
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.memory import keep_freed_memory

FOLDER = WORK / "passes"
RESNET, VIT = "timm:resnet18.a1_in1k", "hf:google/vit-base-patch16-224"
_IMAGENET = "--size 224 --resize 235 --interpolation bicubic"
_IMAGENET += " --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
_FOUR_CLASSES = "n01440764,n03000684,n03417042,n03888257"  # every third; all would take 40 minutes
_TIMED_SECONDS = 5
Run = tuple[str, Path, list[str]]  # the model, the images and further flags


@torch.no_grad()
def seconds_an_image(model: Classifier, device: str = "cpu") -> float:
    batch = torch.randn(8 if device == "cpu" else 256, *model.preprocessing.shape, device=device)
    module = model.module.to(device)
    batch = batch.repeat(max(1, 224**2 // batch[0, 0].numel()), 1, 1, 1)
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules()):
        module = fuse(module).to(memory_format=torch.channels_last)
        batch = batch.contiguous(memory_format=torch.channels_last)
    with exact_arithmetic(batch.device):
        module(batch).cpu()  # the copy waits for a GPU to finish
        times, start = [], time.perf_counter()
        while (now := time.perf_counter()) < start + _TIMED_SECONDS:
            module(batch).cpu()
            times.append(time.perf_counter() - now)
    return float(np.median(times)) / len(batch)


def onnx() -> Run:
    if not (path := FOLDER / "resnet18.onnx").exists():
        batch = ({0: torch.export.Dim("batch")},)
        example = (torch.zeros(2, 3, 224, 224),)
        torch.onnx.export(fs.load_model(RESNET).module, example, path, dynamic_shapes=batch)
    outputs = "[0,217,482,491,497,566,569,571,574,701]"
    return str(path), data_folder("imagenette"), [*_IMAGENET.split(), "--class-map", outputs]


def many_classes(classes: int) -> Run:
    """Each class is a layout of colours in noise. The network's last layer is fitted to them."""
    root, rng = FOLDER / f"{classes}_classes", np.random.default_rng(0)
    if not (path := root.with_suffix(".safetensors")).exists():
        torch.manual_seed(0)
        steps = fs.Preprocessing(size=64, mean=0.5, std=0.25)
        architecture = TrainingSettings.parse({"architecture": {"width": 8}}).architecture
        module, means = architecture.build(steps.shape, classes).eval(), []
        head = [layer for layer in module.modules() if isinstance(layer, torch.nn.Linear)][-1]
        head.register_forward_pre_hook(lambda _, given: means.append(given[0].mean(0)))
        for label in range(classes):
            (folder := root / f"{label:04d}").mkdir(parents=True, exist_ok=True)
            layout = np.kron(rng.uniform(50, 205, (4, 4, 3)), np.ones((16, 16, 1)))
            shaded = layout + rng.normal(0, 12, (30, 8, 8, 3)).repeat(8, 1).repeat(8, 2)
            pixels = (shaded + rng.normal(0, 8, shaded.shape)).clip(0, 255).astype("uint8")
            for number, picture in enumerate(pixels):
                Image.fromarray(picture).save(folder / f"{number}.bmp")
            images = ImageSet.of(torch.from_numpy(pixels[:8]).permute(0, 3, 1, 2), [0] * 8)
            with torch.no_grad():
                module(images.prepared(steps).inputs())
        centres = torch.stack(means).double()
        covariance = centres.T.cov()
        weight = centres @ torch.linalg.inv(
            covariance + 1e-2 * covariance.diag().mean() * torch.eye(len(covariance))
        )
        head.weight.data, head.bias.data = weight.float(), -(weight * centres).sum(1).float() / 2
        names = tuple((f"{label:04d}",) for label in range(classes))
        Classifier(module, steps, "layouts", names, architecture).save(path)
    return str(path), root, []


RUNS: dict[str, Callable[[], Run]] = {
    "resnet18": lambda: (RESNET, data_folder("imagenette"), []),
    "resnet18_paper": lambda: (RESNET, data_folder("imagenette"), []),
    "resnet18_onnx": onnx,
    "vit_b16": lambda: (VIT, data_folder("imagenette"), ["--classes", _FOUR_CLASSES]),
    "100_classes": lambda: many_classes(100),
    "1000_classes": lambda: many_classes(1000),
}


def measure(name: str, device: str) -> dict[str, object]:
    model, images, flags = RUNS[name]()
    options = {"preprocessing": {"mean": 0, "std": 1}} if model.endswith(".onnx") else {}
    before = seconds_an_image(loaded := fs.load_model(model, **options), device)
    shutil.rmtree(work := FOLDER / "runs" / device / name, ignore_errors=True)
    command = [sys.executable, "-c", "from freq_shortcuts.command import main; main()", "audit"]
    command += ["--images", str(images), "--model", model, "--device", device, *flags]
    command += ["--workspace", str(work), "--out", str(work / "out")]
    command += [] if name.endswith("paper") else ["--no-paper"]
    spoken, first_report = [time.perf_counter()], None
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout:
            spoken.append(time.perf_counter())
            print(f"{spoken[-1] - spoken[0]:6.1f} {line[:110].rstrip()}", flush=True)
            first_report = first_report or (line.startswith("Report") and spoken[-1] - spoken[0])
        _, status, usage = os.wait4(process.pid, 0)
    spoken.append(time.perf_counter())
    if status:
        raise SystemExit(f"The run {name} failed.")
    each = (before + seconds_an_image(loaded, device)) / 2
    result, seconds = fs.load(work / "out"), spoken[-1] - spoken[0]
    counts, one_pass = result.verdicts["verdict"].value_counts(), each * result.about["images"]
    return {
        "run": name,
        "device": device,
        "threads": torch.get_num_threads(),
        "pass, s": one_pass,
        "seconds": seconds,
        "passes": seconds / one_pass,
        "first report, s": first_report,
        "peak GB": peak_gb(usage),
        "longest silence, s": float(np.diff(spoken).max()),
        "page, MB": (work / "out" / "report.html").stat().st_size / 1e6,
        "accuracy": result.about["accuracy"],
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.passes", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of {', '.join(RUNS)}")
    parser.add_argument("--device", default="cpu")
    asked = parser.parse_args()
    keep_freed_memory()
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in asked.names or RUNS:
        row, kept = pd.DataFrame([measure(name, asked.device)]), RESULTS / "passes.csv"
        table = pd.concat([pd.read_csv(kept), row]) if kept.exists() else row
        keep(table := table.drop_duplicates(["run", "device"], keep="last"), "passes")
    show("From start to report", table)
