"""Files that hold a whole program: `torch.export`, TorchScript and ONNX."""

import json
import logging
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freq_shortcuts.base.errors import InputError, missing_extra
from freq_shortcuts.loading.loaded import Loaded
from freq_shortcuts.loading.weights import needs_pickle
from freq_shortcuts.models.outputs import output_tensor

Shape = list[int | None]  # of the input, [N, C, H, W], with None where any size will do
Reader = Callable[[Path], tuple[Callable[[Tensor], Any], Shape]]
_WEIGHTS_ONLY = "TORCH_FORCE_WEIGHTS_ONLY_LOAD"


class Program(nn.Module):
    """A loaded file as a module that can be copied, sent to workers, and given any batch."""

    def __init__(self, read: Reader, path: Path, files: dict[str, bytes] | None = None) -> None:
        super().__init__()
        beside = (path, path.with_name(f"{path.name}.data"))  # ONNX may keep the weights apart
        self._files = files or {file.name: file.read_bytes() for file in beside if file.is_file()}
        self._read, self._name = read, path.name
        self.run, self.shape = read(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_files, (self._read, self._name, self._files)

    def train(self, mode: bool = True) -> "Program":
        """A program was saved in its mode."""
        return self

    def extra_repr(self) -> str:
        return f"{self._name}, {sum(map(len, self._files.values()))} bytes"

    def forward(self, images: Tensor) -> Tensor:
        if (batch := self.shape[0]) is None:
            return output_tensor(self.run(images))
        filled = images[torch.arange(len(images) + -len(images) % batch) % len(images)]
        outputs = [output_tensor(self.run(part)) for part in filled.contiguous().split(batch)]
        return torch.cat([output.reshape(batch, -1) for output in outputs])[: len(images)]


def _from_files(read: Reader, name: str, files: dict[str, bytes]) -> Program:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for file, content in files.items():
            (Path(folder) / file).write_bytes(content)
        return Program(read, Path(folder) / name, files)


def program_reader(path: Path, allow_pickle: bool) -> Reader | None:
    """By the file's content, since all of torch's formats are called `.pt`."""
    if path.suffix.lower() == ".onnx":
        return _onnx
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if any(name.endswith("/constants.pkl") for name in names):
            return _torchscript
        if not any(name.endswith(("archive_format", "exported_program.json")) for name in names):
            return None
        tables = (json.loads(archive.read(n)) for n in names if n.endswith("_config.json"))
        entries = (entry for table in tables for entry in table.get("config", {}).values())
        pickled = any(entry.get("use_pickle") for entry in entries)
    if allow_pickle:
        return _exported
    if pickled or any("aotinductor" in name for name in names):
        raise needs_pickle(path, "pickled or compiled parts")
    return _exported_weights_only


def load_program(path: Path, read: Reader) -> Loaded:
    try:
        program = Program(read, path)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} can't be loaded ({str(error).splitlines()[0][:200]}). Export it again, with "
            "one input of images [N, C, H, W]."
        ) from None
    _, channels, height, width = program.shape
    shown = {"channels": channels, "size": (height, width) if height and width else None}
    return Loaded(program, {key: value for key, value in shown.items() if value})


def _sizes(shape: Any) -> Shape:
    if len(shape) != 4:
        raise ValueError(f"its input has {len(shape)} dimensions")
    return [size if isinstance(size, int) and size > 0 else None for size in shape]


def _torchscript(path: Path) -> tuple[nn.Module, Shape]:
    with warnings.catch_warnings(action="ignore"):  # torch has deprecated the format
        return torch.jit.load(path, "cpu").eval(), [None] * 4


def _exported(path: Path) -> tuple[nn.Module, Shape]:
    logging.getLogger("torch.export").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        program = torch.export.load(file)
        (name,) = program.graph_signature.user_inputs
        (node,) = (node for node in program.graph.nodes if node.name == name)
        # The guards would refuse a batch of one image, which a dynamic batch computes well.
        module = program.module(check_guards=False)
    module._forward_pre_hooks.clear()
    return module, _sizes(node.meta["val"].shape)


def _exported_weights_only(path: Path) -> tuple[nn.Module, Shape]:
    """`torch.export.load` has no argument for this."""
    before = os.environ.get(_WEIGHTS_ONLY, "0")
    os.environ[_WEIGHTS_ONLY] = "1"
    try:
        return _exported(path)
    finally:
        os.environ[_WEIGHTS_ONLY] = before


def _onnx(path: Path) -> tuple[Callable[[Tensor], Tensor], Shape]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError:
        raise missing_extra("An ONNX model", "onnx") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry(
        "session.intra_op.allow_spinning", "0"
    )  # torch needs the cores
    wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
    session = onnxruntime.InferenceSession(path, options, providers)
    (port,) = session.get_inputs()
    shape = _sizes(port.shape)
    channels_last = shape[3] in (1, 3) and shape[1] not in (1, 3)
    outputs = [output.name for output in session.get_outputs()]
    scores = [o.name for o in session.get_outputs() if o.type.startswith("tensor(float")]
    chosen = "logits" if "logits" in outputs else (scores or outputs)[0]
    dtype = {"tensor(float16)": torch.float16, "tensor(double)": torch.float64}.get(port.type)

    def run(images: Tensor) -> Tensor:
        images = images.detach().cpu().to(dtype or torch.float32)
        array = (images.permute(0, 2, 3, 1) if channels_last else images).contiguous().numpy()
        return torch.from_numpy(session.run([chosen], {port.name: array})[0]).float()

    return run, [shape[n] for n in (0, 3, 1, 2)] if channels_last else shape
