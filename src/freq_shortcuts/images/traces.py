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
    """`edit` takes a picture in mode L or RGB, a dose from `limits`, and a random generator."""

    edit: Callable[[Picture, float, Rng], Picture]
    cause: str
    usual: float
    limits: tuple[float, float]


def _of(values: np.ndarray) -> Picture:
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def _values(picture: Picture) -> np.ndarray:
    return np.asarray(picture, dtype=np.float32)


def _spread(plane: np.ndarray, picture: Picture) -> np.ndarray:
    """`[H, W]`, for all the picture's channels."""
    return plane if picture.mode == "L" else plane[..., None]


def _jpeg(picture: Picture, quality: float, _: Rng) -> Picture:
    picture.save(content := io.BytesIO(), "JPEG", quality=round(quality))
    return Image.open(content)


def _blur(picture: Picture, sigma: float, _: Rng) -> Picture:
    return _of(ndimage.gaussian_filter(_values(picture), sigma, axes=(0, 1)))


def _box_blur(picture: Picture, sigma: float, _: Rng) -> Picture:
    return picture.filter(ImageFilter.GaussianBlur(sigma))


def _sharpening(picture: Picture, amount: float, _: Rng) -> Picture:
    return picture.filter(ImageFilter.UnsharpMask(1, round(100 * amount), 0))


def _noise(picture: Picture, levels: float, rng: Rng) -> Picture:
    values = _values(picture)
    return _of(values + rng.normal(0, levels, values.shape))


def _grain(picture: Picture, levels: float, rng: Rng) -> Picture:
    return _of(_values(picture) + _spread(rng.normal(0, levels, picture.size[::-1]), picture))


def _resampling(picture: Picture, scale: float, _: Rng, method: Image.Resampling) -> Picture:
    width, height = (max(1, round(scale * side)) for side in picture.size)
    return picture.resize((width, height), method).resize(picture.size, method)


def _gamma(picture: Picture, power: float, _: Rng) -> Picture:
    return _of(255 * (_values(picture) / 255) ** power)


def _contrast(picture: Picture, factor: float, _: Rng) -> Picture:
    return _of(128 + factor * (_values(picture) - 128))


def _saturation(picture: Picture, factor: float, _: Rng) -> Picture:
    return ImageEnhance.Color(picture).enhance(factor)


def _cast(picture: Picture, levels: float, _: Rng, hue: tuple[float, ...]) -> Picture:
    return _of(_values(picture) + levels * np.array([1] if picture.mode == "L" else hue))


def _stamp(picture: Picture, opacity: float, _: Rng) -> Picture:
    letters, side = Image.new("L", picture.size), min(picture.size)
    draw = ImageDraw.Draw(letters)
    draw.text((side // 16, side // 32), "AP", round(255 * opacity), font_size=max(9, side // 7))
    return Image.composite(Image.new(picture.mode, picture.size, "white"), picture, letters)


def _frame(picture: Picture, share: float, _: Rng) -> Picture:
    framed, box = picture.copy(), (0, 0, picture.width - 1, picture.height - 1)
    ImageDraw.Draw(framed).rectangle(box, None, "black", max(1, round(share * min(picture.size))))
    return framed


def _vignette(picture: Picture, loss: float, _: Rng) -> Picture:
    across, down = np.meshgrid(*(np.linspace(-1, 1, side) for side in picture.size))
    return _of(_values(picture) * _spread(1 - loss * (across**2 + down**2) / 2, picture))


def _median(picture: Picture, share: float, _: Rng) -> Picture:
    return Image.blend(picture, picture.filter(ImageFilter.MedianFilter(3)), share)


def _streak(picture: Picture, sigma: float, _: Rng) -> Picture:
    return _of(ndimage.gaussian_filter1d(_values(picture), sigma, axis=1))


def _posterising(picture: Picture, step: float, _: Rng) -> Picture:
    return _of((_values(picture) / step).round() * step)


def _resampled(method: Image.Resampling) -> TraceKind:
    return TraceKind(partial(_resampling, method=method), "resampling", 0.7, (0.05, 1))


TRACES = {
    "jpeg": TraceKind(_jpeg, "jpeg", 60, (1, 100)),
    "blur": TraceKind(_blur, "blur", 0.6, (0, 20)),
    "box_blur": TraceKind(_box_blur, "blur", 0.6, (0, 20)),
    "sharpening": TraceKind(_sharpening, "sharpening", 1, (0, 10)),
    "noise": TraceKind(_noise, "noise", 6, (0, 128)),
    "grain": TraceKind(_grain, "noise", 6, (0, 128)),
    "resampling": _resampled(Image.Resampling.BILINEAR),
    "cubic_resampling": _resampled(Image.Resampling.BICUBIC),
    "pixelation": _resampled(Image.Resampling.NEAREST),
    "gamma": TraceKind(_gamma, "tone", 0.5, (0.1, 10)),
    "contrast": TraceKind(_contrast, "tone", 0.6, (0.1, 10)),
    "saturation": TraceKind(_saturation, "tone", 0.2, (0, 10)),
    "cast": TraceKind(partial(_cast, hue=(1, -0.5, 1)), "tone", 12, (0, 128)),
    "warmth": TraceKind(partial(_cast, hue=(1, 0, -1)), "tone", 12, (0, 128)),
    "stamp": TraceKind(_stamp, "overlay", 0.5, (0, 1)),
    "frame": TraceKind(_frame, "overlay", 0.04, (0, 0.25)),
    "vignette": TraceKind(_vignette, "overlay", 0.6, (0, 1)),
    "median": TraceKind(_median, "spectrum", 1, (0, 1)),
    "streak": TraceKind(_streak, "spectrum", 1, (0, 20)),
    "posterising": TraceKind(_posterising, "spectrum", 24, (1, 128)),
}


def traced(pixels: Tensor, kind: TraceKind, dose: float, seed: int) -> Tensor:
    """uint8 `[N, C, H, W]` with the trace. Unless there are three, channels are edited alone."""
    planes = pixels if pixels.shape[1] == 3 else pixels.flatten(0, 1)[:, None]
    rng, arrays = np.random.default_rng(seed), planes.permute(0, 2, 3, 1).squeeze(3).cpu().numpy()
    edited = np.stack([np.asarray(kind.edit(Image.fromarray(a), dose, rng)) for a in arrays])
    result = torch.from_numpy(edited).view(len(planes), *pixels.shape[2:], -1)
    return result.permute(0, 3, 1, 2).reshape(pixels.shape).to(pixels.device)
