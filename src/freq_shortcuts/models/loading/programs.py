"""Files that hold a whole program: `torch.export`, TorchScript and ONNX."""

import json
import logging
import os
import re
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freq_shortcuts.images.bands import GREY_OR_RGB
from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.models.acceleration import ONE_INPUT
from freq_shortcuts.models.loading.exported_names import names_in_metadata
from freq_shortcuts.models.loading.loaded import Loaded
from freq_shortcuts.models.loading.weights import needs_pickle
from freq_shortcuts.models.outputs import output_tensor
from freq_shortcuts.utils.errors import InputError, listing, missing_extra
from freq_shortcuts.utils.process_state import environment, silenced
from freq_shortcuts.utils.progress import say

Shape = list[int | None]  # of the input, [N, C, H, W], with None where any size will do
Reader = Callable[[Path, torch.device], tuple[Callable[[Tensor], Any], Shape]]
_SCALED_BY_BATCH = re.compile(rb"DynamicQuantize(Linear|MatMul)")  # operators of ONNX
_CUDNN_FLAGS = {9: False, 10: True, 12: False}  # arguments: benchmark, deterministic, allow_tf32


class Program(nn.Module):
    """A loaded file as a module that can be copied, sent to workers, and given any batch."""

    def __init__(self, read: Reader, path: Path, files: dict[str, bytes] | None = None) -> None:
        super().__init__()
        self._read, self._name, self._device = read, path.name, torch.device("cpu")
        self.run, self.shape = read(path, self._device)
        self._files = files or _with_external_data(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_files, (self._read, self._name, self._files)

    def to(self, device: Any = None, *more: Any, **options: Any) -> "Program":  # type: ignore[override]
        """A program names devices inside, so it is read again for another."""
        if isinstance(device, str | torch.device) and torch.device(device) != self._device:
            self._device = torch.device(device)
            with _written(self._files) as folder:
                self.run = self._read(folder / self._name, self._device)[0]
        return super().to(device, *more, **options)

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


def _with_external_data(path: Path) -> dict[str, bytes]:
    """By relative name. ONNX may keep its weights in other files, whose names it holds as text."""
    files = {path.name: path.read_bytes()}
    if path.suffix.lower() == ".onnx":
        for found in re.finditer(rb"\x0a\x08location\x12(.)", files[path.name], re.DOTALL):
            name = os.fsdecode(files[path.name][found.end() : found.end() + found[1][0]])
            if name not in files:
                files[name] = (path.parent / name).read_bytes()
    return files


@contextmanager
def _written(files: dict[str, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            (file := Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        yield Path(folder)


def _from_files(read: Reader, name: str, files: dict[str, bytes]) -> Program:
    with _written(files) as folder:
        return Program(read, folder / name, files)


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
    carried = {key: value for key, value in shown.items() if value}
    metadata = (
        _torchscript_metadata(path)
        if read is _torchscript
        else getattr(program.run, "metadata", {})
    )
    return Loaded(
        program,
        carried,
        names_in_metadata(metadata),
        takes_pixels=getattr(program.run, "takes_pixels", False),
    )


def _torchscript_metadata(path: Path) -> dict[str, Any]:
    """Return what Ultralytics stores beside the program, as the extra file `config.txt`."""
    with zipfile.ZipFile(path) as archive, suppress(ValueError, TypeError):
        for name in archive.namelist():
            if name.endswith("/extra/config.txt"):
                return dict(json.loads(archive.read(name)))
    return {}


def _check_one_input(path: Path, further: Sequence[object]) -> None:
    if further:
        raise InputError(f"{path.name} has more inputs than one ({listing(further)}). {ONE_INPUT}")


def _sizes(shape: Any) -> Shape:
    if len(shape) != 4:
        raise ValueError(f"its input has {len(shape)} dimensions")
    return [size if isinstance(size, int) and size > 0 else None for size in shape]


def _torchscript(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    with warnings.catch_warnings(action="ignore"):  # torch has deprecated the format
        module = torch.jit.load(path, device).eval()
    for graph in (layer.graph for layer in module.modules() if hasattr(layer, "forward")):
        _retarget(graph, device)
    return module, [None] * 4


def _retarget(graph: Any, device: torch.device) -> None:
    """A trace holds the device of each tensor that it makes, and cuDNN's flags of that time."""
    for node in graph.findAllNodes("prim::Constant"):
        if str(node.output().type()) == "Device" and node.hasAttribute("value"):
            node.s_("value", str(device))
    for node in graph.findAllNodes("aten::_convolution"):
        for place in _CUDNN_FLAGS.keys() & range(node.inputsSize()):
            constant = graph.insertConstant(_CUDNN_FLAGS[place])
            constant.node().moveBefore(node)
            node.replaceInput(place, constant)


def _exported(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    from torch.export.passes import move_to_device_pass

    quiet = silenced("torch.export", level=logging.CRITICAL)
    with quiet, warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        program = move_to_device_pass(torch.export.load(file), device)
        name, *further = program.graph_signature.user_inputs
        _check_one_input(path, further)
        (node,) = (node for node in program.graph.nodes if node.name == name)
        # The guards would refuse a batch of one image, which a dynamic batch computes well.
        module = program.module(check_guards=False)
    module._forward_pre_hooks.clear()
    return module, _sizes(node.meta["val"].shape)


def _exported_weights_only(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    """`torch.export.load` has no argument for this."""
    with environment(TORCH_FORCE_WEIGHTS_ONLY_LOAD="1", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=None):
        return _exported(path, device)


def onnx_providers(device: torch.device, available: list[str]) -> list[Any]:
    """ONNX Runtime has no provider for MPS, so there the model itself runs on the CPU."""
    if device.type != "cuda":
        return ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" not in available:
        say("This onnxruntime lacks CUDA, so the model runs on the CPU. Install onnxruntime-gpu.")
        return ["CPUExecutionProvider"]
    options = {"device_id": device.index or 0, "use_tf32": 0, "cudnn_conv_algo_search": "DEFAULT"}
    return [("CUDAExecutionProvider", options), "CPUExecutionProvider"]


def _has_channels_last(shape: Shape) -> bool:
    """Return whether an input is `[N, H, W, C]`. A model has fewer bands than rows of pixels."""
    _, first, middle, last = shape
    if first in GREY_OR_RGB or last is None:
        return False
    return last in GREY_OR_RGB or (first == middle and (first is None or last < first))


def _onnx(path: Path, device: torch.device) -> tuple[Callable[[Tensor], Tensor], Shape]:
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
    options.use_deterministic_compute = device.type == "cuda"
    providers = onnx_providers(device, onnxruntime.get_available_providers())
    session = onnxruntime.InferenceSession(path, options, providers)
    port, *further = sorted(session.get_inputs(), key=lambda given: len(given.shape) != 4)
    _check_one_input(path, [given.name for given in further])
    shape = _sizes(port.shape)
    if _SCALED_BY_BATCH.search(path.read_bytes()):  # each image would change the others' answers
        shape[0] = shape[0] or 1
    channels_last = _has_channels_last(shape)
    outputs = [output.name for output in session.get_outputs()]
    scores = [o.name for o in session.get_outputs() if o.type.startswith("tensor(float")]
    chosen = "logits" if "logits" in outputs else (scores or outputs)[0]
    dtype = {"tensor(float16)": torch.float16, "tensor(double)": torch.float64}.get(port.type)

    def run(images: Tensor) -> Tensor:
        given = images.detach().cpu()
        given = (
            eight_bits(given) if port.type == "tensor(uint8)" else given.to(dtype or torch.float32)
        )
        array = (given.permute(0, 2, 3, 1) if channels_last else given).contiguous().numpy()
        answers = torch.from_numpy(session.run([chosen], {port.name: array})[0])
        return answers.to(images.device, torch.float32)

    run.takes_pixels = port.type == "tensor(uint8)"  # type: ignore[attr-defined]
    run.metadata = session.get_modelmeta().custom_metadata_map  # type: ignore[attr-defined]
    return run, [shape[n] for n in (0, 3, 1, 2)] if channels_last else shape
