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
# A reader loads a file onto a device. It returns a function of images, and their shape.
Reader = Callable[[Path, torch.device], tuple[Callable[[Tensor], Any], Shape]]
_SCALED_BY_BATCH = re.compile(rb"DynamicQuantize(Linear|MatMul)")  # operators of ONNX
# The values for cuDNN's flags, by their position among the arguments of `aten::_convolution`.
_CUDNN_FLAGS = {
    9: False,  # benchmark
    10: True,  # deterministic
    12: False,  # allow_tf32
}
# How ONNX's protobuf writes the key `location`. The group is the length of the name that follows.
_EXTERNAL_FILE = re.compile(rb"\x0a\x08location\x12(.)", re.DOTALL)
_ONNX_DTYPES = {"tensor(float16)": torch.float16, "tensor(double)": torch.float64}
_ONLY_FATAL_ERRORS = 4  # ONNX Runtime's highest level of logging
_LONGEST_REASON = 200  # characters of a library's error that are shown; a round figure


class Program(nn.Module):
    """A program is a loaded file, as a module that can be copied, pickled and given any batch.

    Args:
        read: The reader of the file's format.
        path: The file.
        files: The content of that file and of those that it refers to, by relative name, if they
            have been read already. They are kept, to be sent to workers or read for another device.
    """

    def __init__(self, read: Reader, path: Path, files: dict[str, bytes] | None = None) -> None:
        super().__init__()
        self._read = read
        self._name = path.name
        self._device = torch.device("cpu")
        self.run, self.shape = read(path, self._device)
        self._files = files or _with_external_data(path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the program as the bytes of its files."""
        return _from_files, (self._read, self._name, self._files)

    def to(self, device: Any = None, *more: Any, **options: Any) -> "Program":  # type: ignore[override]
        """Move the program to `device`. It names devices inside, so it is read again for that."""
        if isinstance(device, str | torch.device) and torch.device(device) != self._device:
            self._device = torch.device(device)
            with _written(self._files) as folder:
                self.run, _ = self._read(folder / self._name, self._device)
        return super().to(device, *more, **options)

    def train(self, mode: bool = True) -> "Program":
        """Return the program unchanged, since it stays in the mode in which it was saved."""
        return self

    def extra_repr(self) -> str:
        return f"{self._name}, {sum(map(len, self._files.values()))} bytes"

    def forward(self, images: Tensor) -> Tensor:
        """Return the outputs for any number of images, even if the program's batch size is fixed.

        The last batch is then filled up with repeated images, whose outputs are dropped.
        """
        batch_size = self.shape[0]
        if batch_size is None:
            return output_tensor(self.run(images))
        count = len(images)
        padding = -count % batch_size
        padded = images[torch.arange(count + padding) % count].contiguous()
        outputs = [output_tensor(self.run(batch)) for batch in padded.split(batch_size)]
        return torch.cat([output.reshape(batch_size, -1) for output in outputs])[:count]


def _with_external_data(path: Path) -> dict[str, bytes]:
    """Return the content of the file at `path`, and of those that it refers to, by relative name.

    ONNX may keep its weights in other files, whose names it holds as text.
    """
    content = path.read_bytes()
    files = {path.name: content}
    if path.suffix.lower() == ".onnx":
        for match in _EXTERNAL_FILE.finditer(content):
            name_length = ord(match[1])
            name = os.fsdecode(content[match.end() : match.end() + name_length])
            if name not in files:
                files[name] = (path.parent / name).read_bytes()
    return files


@contextmanager
def _written(files: dict[str, bytes]) -> Iterator[Path]:
    """Yield a temporary folder that holds the `files`, under their relative names."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            file = Path(folder) / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        yield Path(folder)


def _from_files(read: Reader, name: str, files: dict[str, bytes]) -> Program:
    """Return the program in the file `name` among the `files`. Unpickling a program calls this."""
    with _written(files) as folder:
        return Program(read, folder / name, files)


def program_reader(path: Path, allow_pickle: bool) -> Reader | None:
    """Return the reader of the file at `path`, or None if it holds no program.

    The file's content decides among torch's formats, since they are all called `.pt`. An exported
    program with pickled or compiled parts is refused without `allow_pickle`.
    """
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
        has_pickled_parts = _has_pickled_parts(archive)
    if allow_pickle:
        return _exported
    has_compiled_parts = any("aotinductor" in name for name in names)
    if has_pickled_parts or has_compiled_parts:
        raise needs_pickle(path, "pickled or compiled parts")
    return _exported_weights_only


def _has_pickled_parts(archive: zipfile.ZipFile) -> bool:
    """Return whether an archive from `torch.export` says that any of its entries is pickled."""
    for name in archive.namelist():
        if name.endswith("_config.json"):
            entries = json.loads(archive.read(name)).get("config", {})
            if any(entry.get("use_pickle") for entry in entries.values()):
                return True
    return False


def load_program(path: Path, read: Reader) -> Loaded:
    """Return the program at `path`, with the input's shape and the outputs' names that it shows."""
    try:
        program = Program(read, path)
    except InputError:
        raise
    except Exception as error:
        reason = str(error).splitlines()[0][:_LONGEST_REASON]
        raise InputError(
            f"{path} can't be loaded ({reason}). Export it again, with "
            "one input of images [N, C, H, W]."
        ) from None
    _, channels, height, width = program.shape
    carried: dict[str, Any] = {}
    if channels:
        carried["channels"] = channels
    if height and width:
        carried["size"] = (height, width)
    if read is _torchscript:
        metadata = _torchscript_metadata(path)
    else:
        metadata = getattr(program.run, "metadata", {})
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


def _check_one_input(path: Path, other_inputs: Sequence[object]) -> None:
    """Refuse a program that has `other_inputs` beside the images."""
    if other_inputs:
        shown = listing(other_inputs)
        raise InputError(f"{path.name} has more inputs than one ({shown}). {ONE_INPUT}")


def _sizes(shape: Any) -> Shape:
    """Return the four sizes of an input's shape, with None for each that isn't fixed."""
    if len(shape) != 4:
        raise ValueError(f"its input has {len(shape)} dimensions")
    return [size if isinstance(size, int) and size > 0 else None for size in shape]


def _torchscript(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    """Return a TorchScript module on `device`, and its input's shape, in which no size is known."""
    with warnings.catch_warnings(action="ignore"):  # torch has deprecated the format
        module = torch.jit.load(path, device).eval()
    for layer in module.modules():
        if hasattr(layer, "forward"):
            _retarget(layer.graph, device)
    return module, [None] * 4


def _retarget(graph: Any, device: torch.device) -> None:
    """Change a TorchScript graph in place, so that it runs on `device` with our flags for cuDNN.

    A trace holds the device of each tensor that it makes, and cuDNN's flags of that time.
    """
    for node in graph.findAllNodes("prim::Constant"):
        if str(node.output().type()) == "Device" and node.hasAttribute("value"):
            node.s_("value", str(device))
    for node in graph.findAllNodes("aten::_convolution"):
        for position in _CUDNN_FLAGS.keys() & range(node.inputsSize()):
            constant = graph.insertConstant(_CUDNN_FLAGS[position])
            constant.node().moveBefore(node)
            node.replaceInput(position, constant)


def _exported(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    """Return a program from `torch.export` as a module on `device`, and its input's shape."""
    from torch.export.passes import move_to_device_pass

    quiet = silenced("torch.export", level=logging.CRITICAL)
    with quiet, warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        program = move_to_device_pass(torch.export.load(file), device)
        input_name, *other_inputs = program.graph_signature.user_inputs
        _check_one_input(path, other_inputs)
        input_node = next(node for node in program.graph.nodes if node.name == input_name)
        # The guards would refuse a batch of one image, which a dynamic batch computes well.
        module = program.module(check_guards=False)
    module._forward_pre_hooks.clear()
    return module, _sizes(input_node.meta["val"].shape)


def _exported_weights_only(path: Path, device: torch.device) -> tuple[nn.Module, Shape]:
    """Return a program from `torch.export` and its input's shape, and unpickle only weights.

    The environment enforces that, since `torch.export.load` has no argument for it.
    """
    with environment(TORCH_FORCE_WEIGHTS_ONLY_LOAD="1", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=None):
        return _exported(path, device)


def onnx_providers(device: torch.device, available: list[str]) -> list[Any]:
    """Return the providers with which ONNX Runtime is to run on `device`, among those `available`.

    It has no provider for MPS, so there the model itself runs on the CPU.
    """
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
    """Return a function that runs an ONNX model on `[N, C, H, W]`, and that input's shape."""
    session = _onnx_session(path, device)
    # The images are the first input that has four dimensions.
    image_input, *other_inputs = sorted(session.get_inputs(), key=lambda port: len(port.shape) != 4)
    _check_one_input(path, [port.name for port in other_inputs])
    shape = _sizes(image_input.shape)
    if _SCALED_BY_BATCH.search(path.read_bytes()):  # each image would change the others' answers
        shape[0] = shape[0] or 1
    channels_last = _has_channels_last(shape)
    if channels_last:
        batch_size, height, width, channels = shape
        shape = [batch_size, channels, height, width]
    return _OnnxModel(session, image_input, channels_last), shape


def _onnx_session(path: Path, device: torch.device) -> Any:
    """Return a session of ONNX Runtime for the model at `path`, with its telemetry and logs off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError:
        raise missing_extra("An ONNX model", "onnx") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = _ONLY_FATAL_ERRORS
    # Its idle threads must not spin, since torch needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.use_deterministic_compute = device.type == "cuda"
    providers = onnx_providers(device, onnxruntime.get_available_providers())
    return onnxruntime.InferenceSession(path, options, providers)


class _OnnxModel:
    """This callable runs a session of ONNX Runtime on torch's tensors.

    Attributes:
        takes_pixels: Whether the model takes pixels as uint8.
        metadata: What the exporter wrote into the file, such as the names of the classes.
    """

    def __init__(self, session: Any, image_input: Any, channels_last: bool) -> None:
        self._session = session
        self._input_name = image_input.name
        self._dtype = _ONNX_DTYPES.get(image_input.type, torch.float32)
        self._channels_last = channels_last
        self._output_name = _name_of_scores(session.get_outputs())
        self.takes_pixels = image_input.type == "tensor(uint8)"
        self.metadata = session.get_modelmeta().custom_metadata_map

    def __call__(self, images: Tensor) -> Tensor:
        """Return the scores for images `[N, C, H, W]`, as float32 on the images' device."""
        inputs = images.detach().cpu()
        inputs = eight_bits(inputs) if self.takes_pixels else inputs.to(self._dtype)
        if self._channels_last:
            inputs = inputs.permute(0, 2, 3, 1)
        feed = {self._input_name: inputs.contiguous().numpy()}
        scores = self._session.run([self._output_name], feed)[0]
        return torch.from_numpy(scores).to(images.device, torch.float32)


def _name_of_scores(outputs: Sequence[Any]) -> str:
    """Return which ONNX output holds the scores: `logits`, the first of floats, or the first."""
    names: list[str] = [output.name for output in outputs]
    if "logits" in names:
        return "logits"
    float_names = [output.name for output in outputs if output.type.startswith("tensor(float")]
    return (float_names or names)[0]
