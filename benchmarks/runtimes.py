"""Other ways to run the pretrained ResNet18: their speed, and how far their answers move.

Run this alone.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

import freq_shortcuts as fs
from benchmarks.passes import FOLDER, RESNET, onnx
from benchmarks.real_images import data_folder
from benchmarks.tables import keep, show
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.winograd import use_winograd
from freq_shortcuts.utils.memory import keep_freed_memory

Way = Callable[[Tensor], Tensor]
_BATCH, _TURNS = 8, 3


def _channels_last(module: nn.Module, images: Tensor) -> Tensor:
    return module(images.contiguous(memory_format=torch.channels_last))


def _session(path: object) -> Way:
    session = onnxruntime.InferenceSession(str(path))
    name = session.get_inputs()[0].name
    return lambda images: torch.from_numpy(session.run(None, {name: images.numpy()})[0])


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, name: str, images: Tensor) -> None:
        self._batches: Iterator[dict[str, np.ndarray]] = (
            {name: batch.numpy()} for batch in images.split(_BATCH)
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def _int8(images: Tensor) -> Way:
    source, target = onnx()[0], FOLDER / "resnet18_int8.onnx"
    name = onnxruntime.InferenceSession(source).get_inputs()[0].name
    unsigned = quantization.QuantType.QUInt8
    calibration = _Calibration(name, images)
    quantization.quantize_static(
        source, target, calibration, per_channel=True, activation_type=unsigned
    )
    return _session(target)


@torch.no_grad()
def race() -> pd.DataFrame:
    model, files = fs.load_model(RESNET), fs.open_images(data_folder("imagenette"))
    images = files.subset(sample_each_class(files.labels, 8, "race")).prepared(model.preprocessing)
    batches = images.inputs().split(_BATCH)

    def folded() -> nn.Module:
        return fuse(model.module).to(memory_format=torch.channels_last)

    makers: dict[str, Callable[[], Way]] = {
        "folded, channels-last": lambda: partial(_channels_last, folded()),
        "with Winograd": lambda: partial(_channels_last, use_winograd(folded())),
        "ONNX Runtime": lambda: _session(onnx()[0]),
        "ONNX Runtime, int8": lambda: _int8(images.inputs(slice(None, None, 5))),
        "torch.compile": lambda: partial(
            _channels_last, torch.compile(folded(), options={"freezing": True})
        ),
    }
    rows, expected = [], None
    for name, make in makers.items():
        start = time.perf_counter()
        (way := make())(batches[0])
        row, times = {"way": name, "set-up, s": time.perf_counter() - start}, []
        for _ in range(_TURNS):
            start = time.perf_counter()
            logits = torch.cat([way(batch) for batch in batches])
            times.append(time.perf_counter() - start)
        expected = logits if expected is None else expected
        row["images a second"] = len(images) / np.median(times)
        row["largest error of a logit"] = float((logits - expected).abs().max())
        row["changed answers"] = float((logits.argmax(1) != expected.argmax(1)).float().mean())
        rows.append(row)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    keep_freed_memory()
    FOLDER.mkdir(parents=True, exist_ok=True)
    keep(table := race(), "runtimes")
    show("Ways to run ResNet18", table)
