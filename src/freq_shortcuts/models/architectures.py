"""The paper's architectures at any width and size, and timm's."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from torch import Tensor, nn

from freq_shortcuts.utils.config import Settings

_LARGEST_SMALL_SIDE = 64  # up to here, stems are 3 x 3 and don't shrink the image


class Architecture(Settings):
    """`width` is the channel count of the first layer: 64 gives the published sizes."""

    name: str = "resnet9"
    width: int = Field(default=16, ge=1)
    pretrained: bool = False  # for timm:NAME

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in _BUILDERS and not name.startswith("timm:"):
            raise ValueError(f"use timm:NAME or one of {', '.join(_BUILDERS)}")
        return name

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if self.pretrained and self.name in _BUILDERS:
            raise ValueError("pretrained weights come from timm. Use timm:NAME as the name")
        return self

    def check_exists(self) -> None:
        if self.name.startswith("timm:"):
            from freq_shortcuts.models.timm_models import check_timm_name

            check_timm_name(self.name.removeprefix("timm:"), self.pretrained)

    def build(self, shape: tuple[int, int, int], classes: int) -> nn.Module:
        if self.name.startswith("timm:"):
            from freq_shortcuts.models.timm_models import timm_module

            return timm_module(self.name.removeprefix("timm:"), self.pretrained, classes, shape)
        small = min(shape[1:]) <= _LARGEST_SMALL_SIDE
        return _BUILDERS[self.name](shape[0], classes, self.width, small)


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    """A convolution with batch norm."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    return [*_conv(inputs, outputs, kernel, stride), nn.ReLU(inplace=True)]


def _pool() -> nn.Module:
    return nn.MaxPool2d(2, ceil_mode=True)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // 4
            body = [*_layer(inputs, inner, 1), *_layer(inner, inner, 3, stride)]
            body += _conv(inner, outputs, 1)
        else:
            body = [*_layer(inputs, outputs, 3, stride), *_conv(outputs, outputs)]
        self.body = nn.Sequential(*body)
        same = inputs == outputs and stride == 1
        # Subsampling first equals a strided 1 x 1 convolution, which `fast_layout` must avoid.
        projection = [nn.AvgPool2d(1, stride), *_conv(inputs, outputs, 1)]
        self.skip = nn.Identity() if same else nn.Sequential(*projection)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu_()


def _resnet(
    depths: tuple[int, ...], block: Literal["basic", "bottleneck"], dense: bool = False
) -> Callable[[int, int, int, bool], nn.Module]:
    def build(channels: int, classes: int, width: int, small: bool) -> nn.Module:
        stem = _layer(channels, width) if small else _layer(channels, width, 7, 2)
        layers = stem if small else [*stem, nn.MaxPool2d(3, 2, 1)]
        inputs = width
        for stage, depth in enumerate(depths):
            outputs = width * 2**stage * (4 if block == "bottleneck" else 1)
            for number in range(depth):
                stride = 2 if stage > 0 and number == 0 else 1
                layers.append(_Residual(inputs, outputs, stride, block == "bottleneck"))
                inputs = outputs
        if dense:
            return nn.Sequential(*layers, *_dense_head(inputs, 4, 64 * width, classes))
        head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes)]
        return nn.Sequential(*layers, *head)

    return build


def _dense_head(inputs: int, side: int, hidden: int, classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.AdaptiveAvgPool2d(side), nn.Flatten()]
    for features in (inputs * side * side, hidden):
        layers += [nn.Linear(features, hidden), nn.ReLU(inplace=True), nn.Dropout()]
    return [*layers, nn.Linear(hidden, classes)]


def _alexnet(channels: int, classes: int, width: int, small: bool) -> nn.Module:
    layers = _layer(channels, width) if small else _layer(channels, width, 11, 4)
    layers += [_pool(), *_layer(width, 3 * width, 3 if small else 5), _pool()]
    layers += [*_layer(3 * width, 6 * width), *_layer(6 * width, 4 * width)]
    layers += [*_layer(4 * width, 4 * width), _pool()]
    return nn.Sequential(*layers, *_dense_head(4 * width, 4 if small else 6, 64 * width, classes))


def _vgg16(channels: int, classes: int, width: int, small: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for depth, factor in ((2, 1), (2, 2), (3, 4), (3, 8), (3, 8)):
        for _ in range(depth):
            layers += _layer(channels, factor * width)
            channels = factor * width
        layers.append(_pool())
    return nn.Sequential(*layers, *_dense_head(channels, 1 if small else 7, 64 * width, classes))


_BUILDERS: dict[str, Callable[[int, int, int, bool], nn.Module]] = {
    "alexnet": _alexnet,
    "resnet9": _resnet((1, 1, 1, 1), "basic"),
    "resnet9_dense": _resnet((1, 1, 1, 1), "basic", dense=True),
    "resnet18": _resnet((2, 2, 2, 2), "basic"),
    "resnet50": _resnet((3, 4, 6, 3), "bottleneck"),
    "vgg16": _vgg16,
}
