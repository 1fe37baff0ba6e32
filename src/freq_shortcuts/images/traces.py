"""Traces: what a camera, a scanner or a pipeline does to every picture that passes through it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scipy import ndimage
from torch import Tensor

Picture = Image.Image
Rng = np.random.Generator


@dataclass(frozen=True)
class TraceKind:
    """One kind of trace, with the `cause` that it stands for, its `usual` dose and their `limits`.

    `edit` takes a picture in mode L or RGB, a dose, and a random generator.
    """

    edit: Callable[[Picture, float, Rng], Picture]
    cause: str
    usual: float
    limits: tuple[float, float]


def _to_picture(values: np.ndarray) -> Picture:
    """Return values on the scale of 0 to 255 as an 8-bit picture."""
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def _values(picture: Picture) -> np.ndarray:
    return np.asarray(picture, dtype=np.float32)


def _for_all_channels(plane: np.ndarray, picture: Picture) -> np.ndarray:
    """Return `plane [H, W]` in a shape that broadcasts over the picture's channels."""
    return plane if picture.mode == "L" else plane[..., None]


def _jpeg(picture: Picture, quality: float, _: Rng) -> Picture:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=round(quality))
    return Image.open(content)


def _blur(picture: Picture, sigma: float, _: Rng) -> Picture:
    return _to_picture(ndimage.gaussian_filter(_values(picture), sigma, axes=(0, 1)))


def _box_blur(picture: Picture, sigma: float, _: Rng) -> Picture:
    """Return the picture with Pillow's Gaussian blur, which is made of box filters."""
    return picture.filter(ImageFilter.GaussianBlur(sigma))


def _sharpening(picture: Picture, amount: float, _: Rng) -> Picture:
    return picture.filter(
        ImageFilter.UnsharpMask(radius=1, percent=round(100 * amount), threshold=0)
    )


def _noise(picture: Picture, levels: float, rng: Rng) -> Picture:
    """Return the picture with Gaussian noise of so many grey `levels`, drawn for each channel."""
    values = _values(picture)
    return _to_picture(values + rng.normal(0, levels, values.shape))


def _grain(picture: Picture, levels: float, rng: Rng) -> Picture:
    """Return the picture with Gaussian noise of so many grey `levels`, shared by the channels."""
    grain = rng.normal(0, levels, (picture.height, picture.width))
    return _to_picture(_values(picture) + _for_all_channels(grain, picture))


def _resampling(picture: Picture, scale: float, _: Rng, method: Image.Resampling) -> Picture:
    """Return the picture shrunk by `scale`, and enlarged again to its own size."""
    width = max(1, round(scale * picture.width))
    height = max(1, round(scale * picture.height))
    return picture.resize((width, height), method).resize(picture.size, method)


def _gamma(picture: Picture, power: float, _: Rng) -> Picture:
    return _to_picture(255 * (_values(picture) / 255) ** power)


def _contrast(picture: Picture, factor: float, _: Rng) -> Picture:
    """Return the picture with each value's distance from mid-grey multiplied by `factor`."""
    return _to_picture(128 + factor * (_values(picture) - 128))


def _saturation(picture: Picture, factor: float, _: Rng) -> Picture:
    return ImageEnhance.Color(picture).enhance(factor)


def _cast(picture: Picture, levels: float, _: Rng, hue: tuple[float, ...]) -> Picture:
    """Return the picture with `levels` times the RGB `hue` added. A grey one gets brighter."""
    direction = np.array([1] if picture.mode == "L" else hue)
    return _to_picture(_values(picture) + levels * direction)


def _stamp(picture: Picture, opacity: float, _: Rng) -> Picture:
    """Return the picture with the white letters AP in its top left corner, as on a radiograph."""
    side = min(picture.size)
    corner = (side // 16, side // 32)
    font_size = max(9, side // 7)
    letters = Image.new("L", picture.size)
    ImageDraw.Draw(letters).text(corner, "AP", fill=round(255 * opacity), font_size=font_size)
    white = Image.new(picture.mode, picture.size, "white")
    return Image.composite(white, picture, letters)


def _frame(picture: Picture, share: float, _: Rng) -> Picture:
    """Return the picture with a black border, as thick as a `share` of its shorter side."""
    framed = picture.copy()
    box = (0, 0, picture.width - 1, picture.height - 1)
    thickness = max(1, round(share * min(picture.size)))
    ImageDraw.Draw(framed).rectangle(box, outline="black", width=thickness)
    return framed


def _vignette(picture: Picture, loss: float, _: Rng) -> Picture:
    """Return the picture darkened towards its corners, which lose the share `loss` of light."""
    across, down = np.meshgrid(
        np.linspace(-1, 1, picture.width), np.linspace(-1, 1, picture.height)
    )
    gain = 1 - loss * (across**2 + down**2) / 2
    return _to_picture(_values(picture) * _for_all_channels(gain, picture))


def _median(picture: Picture, share: float, _: Rng) -> Picture:
    """Return the picture blended with a `share` of its 3 x 3 median."""
    return Image.blend(picture, picture.filter(ImageFilter.MedianFilter(3)), share)


def _streak(picture: Picture, sigma: float, _: Rng) -> Picture:
    """Return the picture blurred along its rows only."""
    return _to_picture(ndimage.gaussian_filter1d(_values(picture), sigma, axis=1))


def _posterising(picture: Picture, step: float, _: Rng) -> Picture:
    """Return the picture with its values rounded to multiples of `step`."""
    return _to_picture((_values(picture) / step).round() * step)


def _resampled(method: Image.Resampling) -> TraceKind:
    """Return the trace of shrinking and enlarging with `method`. Its dose is the scale."""
    return TraceKind(partial(_resampling, method=method), "resampling", usual=0.7, limits=(0.05, 1))


TRACES = {
    "jpeg": TraceKind(_jpeg, "jpeg", usual=60, limits=(1, 100)),
    "blur": TraceKind(_blur, "blur", usual=0.6, limits=(0, 20)),
    "box_blur": TraceKind(_box_blur, "blur", usual=0.6, limits=(0, 20)),
    "sharpening": TraceKind(_sharpening, "sharpening", usual=1, limits=(0, 10)),
    "noise": TraceKind(_noise, "noise", usual=6, limits=(0, 128)),
    "grain": TraceKind(_grain, "noise", usual=6, limits=(0, 128)),
    "resampling": _resampled(Image.Resampling.BILINEAR),
    "cubic_resampling": _resampled(Image.Resampling.BICUBIC),
    "pixelation": _resampled(Image.Resampling.NEAREST),
    "gamma": TraceKind(_gamma, "tone", usual=0.5, limits=(0.1, 10)),
    "contrast": TraceKind(_contrast, "tone", usual=0.6, limits=(0.1, 10)),
    "saturation": TraceKind(_saturation, "tone", usual=0.2, limits=(0, 10)),
    "cast": TraceKind(partial(_cast, hue=(1, -0.5, 1)), "tone", usual=12, limits=(0, 128)),
    "warmth": TraceKind(partial(_cast, hue=(1, 0, -1)), "tone", usual=12, limits=(0, 128)),
    "stamp": TraceKind(_stamp, "overlay", usual=0.5, limits=(0, 1)),
    "frame": TraceKind(_frame, "overlay", usual=0.04, limits=(0, 0.25)),
    "vignette": TraceKind(_vignette, "overlay", usual=0.6, limits=(0, 1)),
    "median": TraceKind(_median, "spectrum", usual=1, limits=(0, 1)),
    "streak": TraceKind(_streak, "spectrum", usual=1, limits=(0, 20)),
    "posterising": TraceKind(_posterising, "spectrum", usual=24, limits=(1, 128)),
}


def traced(pixels: Tensor, kind: TraceKind, dose: float, seed: int) -> Tensor:
    """Return uint8 `pixels [N, C, H, W]` with the trace in every image.

    Unless there are three channels, each is edited alone, as a grey picture.
    """
    rng = np.random.default_rng(seed)
    height, width = pixels.shape[2:]
    rgb_or_grey = pixels if pixels.shape[1] == 3 else pixels.flatten(0, 1)[:, None]
    arrays = rgb_or_grey.permute(0, 2, 3, 1).squeeze(3).cpu().numpy()
    edited = np.stack(
        [np.asarray(kind.edit(Image.fromarray(array), dose, rng)) for array in arrays]
    )
    channels_last = torch.from_numpy(edited).view(len(arrays), height, width, -1)
    return channels_last.permute(0, 3, 1, 2).reshape(pixels.shape).to(pixels.device)
