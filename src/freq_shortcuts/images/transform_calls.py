"""The ways in which libraries call a transform, each as a function of a picture."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.images.bands import GREY_OR_RGB, Bands, Picture

Form = Literal[
    "PIL image",
    "array by keyword",  # albumentations
    "array",  # [H, W, C], as OpenCV and tifffile give it
    "tensor",  # [C, H, W], as torchvision's decode_image gives it
    "floats",  # [C, H, W], as MONAI has it after EnsureChannelFirst
    "floats, channels last",
    "path",  # for a transform that starts with MONAI's LoadImage
    "loaded by MONAI",  # as its ImageDataset hands it on, with the axes and metadata of LoadImage
]
_MONAI_FORMS: tuple[Form, ...] = ("path", "floats", "floats, channels last", "loaded by MONAI")
_ARRAY_FORMS: tuple[Form, ...] = ("array", "tensor", "array by keyword")
_OTHER_FORMS: tuple[Form, ...] = ("PIL image", *_ARRAY_FORMS)
_IMAGE_KEY = "image"


@dataclass(frozen=True, eq=False)
class TransformCall:
    """Calls `function` with a picture in the `form` that it takes.

    With `keys`, it takes a dict, which has the picture under the first of them.
    """

    function: Callable[..., Any]
    form: Form
    channels: int
    keys: tuple[str, ...] = ()

    @property
    def reads_files(self) -> bool:
        return self.form in ("path", "loaded by MONAI")

    def __call__(self, picture: Picture) -> Tensor:
        """Return the model's input for a picture. One that must be a file is saved first."""
        if self.form == "PIL image":
            return self._input_of(picture)
        values = self._values(picture)
        if not self.reads_files:
            return self._input_of(self._arranged(values))
        with tempfile.TemporaryDirectory() as folder:
            return self.of_file(_saved(values, Path(folder)))

    def of_file(self, path: Path) -> Tensor:
        """Return the model's input for a file that the transform, or MONAI, reads itself."""
        if self.form == "path":
            return self._input_of(str(path))
        from monai.transforms import LoadImage

        return self._input_of(LoadImage(image_only=True)(str(path)))

    def _values(self, picture: Picture) -> np.ndarray:
        """Return a copy as `[H, W, C]`, or for one channel as `[H, W]`."""
        values = np.atleast_3d(picture.values if isinstance(picture, Bands) else np.array(picture))
        values = np.broadcast_to(values, (*values.shape[:2], self.channels)).copy()
        return values[..., 0] if self.channels == 1 else values

    def _arranged(self, values: np.ndarray) -> np.ndarray | Tensor:
        """Return `values [H, W, C]` or `[H, W]` with the axes and the type of this call's form."""
        channels_first = np.atleast_3d(values).transpose(2, 0, 1)
        if self.form == "tensor":
            return torch.from_numpy(channels_first)
        if self.form == "floats":
            return channels_first.astype(np.float32)
        if self.form == "floats, channels last":
            return values.astype(np.float32)
        return values

    def _input_of(self, given: Any) -> Tensor:
        """Call the function on `given`, and return the image in its output as a tensor."""
        if self.form == "array by keyword":
            return _of_albumentations(self.function(image=given)[_IMAGE_KEY])
        if self.keys:
            labels = dict.fromkeys(self.keys[1:], 0)
            output = self.function({self.keys[0]: given} | labels)[self.keys[0]]
        else:
            output = self.function(given)
        return torch.as_tensor(output[_IMAGE_KEY] if isinstance(output, Mapping) else output)


def possible_calls(function: Callable[..., Any], channels: int) -> Iterator[TransformCall]:
    """Yield the ways in which `function` may want to be called, the most likely first."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(function).__mro__}
    if "albumentations" in libraries:
        yield TransformCall(function, "array by keyword", channels)
    elif "monai" in libraries:
        declared = tuple(dict.fromkeys(_monai_keys(function)))
        possible_keys = [declared] if declared else [(), (_IMAGE_KEY,)]
        for keys in possible_keys:
            yield from (TransformCall(function, form, channels, keys) for form in _MONAI_FORMS)
    else:
        forms = _OTHER_FORMS if channels in GREY_OR_RGB else _ARRAY_FORMS
        yield from (TransformCall(function, form, channels) for form in forms)
        yield TransformCall(function, "tensor", channels, (_IMAGE_KEY,))


def _monai_keys(transform: Any) -> Iterator[str]:
    """Yield the keys that MONAI's dictionary transforms work on, in the order of the steps."""
    yield from getattr(transform, "keys", ())
    for step in getattr(transform, "transforms", ()):
        yield from _monai_keys(step)


def _of_albumentations(output: Any) -> Tensor:
    """Return a pipeline's output as `[C, H, W]`. Without ToTensorV2, it has the channels last."""
    if not torch.is_tensor(output):
        output = torch.from_numpy(np.atleast_3d(output).transpose(2, 0, 1).copy())
    return output


def _saved(values: np.ndarray, folder: Path) -> Path:
    """Write the values to a file in `folder` that loses none of them, and return its path."""
    if values.dtype == np.uint8 and values.shape[2:] in ((), (3,)):
        path = folder / "picture.png"
        Image.fromarray(values).save(path, compress_level=0)
    else:
        path = folder / "picture.tif"
        tifffile.imwrite(path, values, photometric="minisblack", planarconfig="contig")
    return path
