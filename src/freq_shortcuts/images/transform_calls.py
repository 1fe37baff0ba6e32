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
_OTHER_FORMS: tuple[Form, ...] = ("PIL image", "array", "tensor", "array by keyword")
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
        channels_first = np.atleast_3d(values).transpose(2, 0, 1)
        if self.form == "tensor":
            return torch.from_numpy(channels_first)
        if self.form == "floats":
            return channels_first.astype(np.float32)
        if self.form == "floats, channels last":
            return values.astype(np.float32)
        return values

    def _input_of(self, given: Any) -> Tensor:
        if self.form == "array by keyword":
            return _of_albumentations(self.function(image=given)[_IMAGE_KEY])
        if self.keys:
            labels = dict.fromkeys(self.keys[1:], 0)
            made = self.function({self.keys[0]: given} | labels)[self.keys[0]]
        else:
            made = self.function(given)
        return torch.as_tensor(made[_IMAGE_KEY] if isinstance(made, Mapping) else made)


def possible_calls(function: Callable[..., Any], channels: int) -> Iterator[TransformCall]:
    """Yield the ways in which `function` may want to be called, the most likely first."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(function).__mro__}
    if "albumentations" in libraries:
        yield TransformCall(function, "array by keyword", channels)
    elif "monai" in libraries:
        declared = tuple(dict.fromkeys(_monai_keys(function)))
        for keys in [declared] if declared else [(), (_IMAGE_KEY,)]:
            yield from (TransformCall(function, form, channels, keys) for form in _MONAI_FORMS)
    else:
        forms = _OTHER_FORMS if channels in GREY_OR_RGB else _OTHER_FORMS[1:]
        yield from (TransformCall(function, form, channels) for form in forms)
        yield TransformCall(function, "tensor", channels, (_IMAGE_KEY,))


def _monai_keys(transform: Any) -> Iterator[str]:
    """Yield the keys that MONAI's dictionary transforms work on, in the order of the steps."""
    yield from getattr(transform, "keys", ())
    for step in getattr(transform, "transforms", ()):
        yield from _monai_keys(step)


def _of_albumentations(made: Any) -> Tensor:
    """Without ToTensorV2, a pipeline returns an array with the channels last."""
    if not torch.is_tensor(made):
        made = torch.from_numpy(np.atleast_3d(made).transpose(2, 0, 1).copy())
    return made


def _saved(values: np.ndarray, folder: Path) -> Path:
    """Write the values to a file that loses none of them."""
    if values.dtype == np.uint8 and values.shape[2:] in ((), (3,)):
        path = folder / "picture.png"
        Image.fromarray(values).save(path, compress_level=0)
    else:
        path = folder / "picture.tif"
        tifffile.imwrite(path, values, photometric="minisblack", planarconfig="contig")
    return path
