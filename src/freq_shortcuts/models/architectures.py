"""The paper's architectures at any width and size, and timm's."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from torch import Tensor, nn

from freq_shortcuts.utils.config import Settings

_LARGEST_SMALL_SIDE = 64  # up to here, stems are 3 x 3 and don't shrink the image
_BOTTLENECK_EXPANSION = 4  # a bottleneck block has this many times its inner channels
_HIDDEN_UNITS_PER_WIDTH = 64  # in a dense head: the published 4,096 at a width of 64
_TIMM_PREFIX = "timm:"

# Takes the images' channels, the number of classes, the width, and whether the images are small.
Builder = Callable[[int, int, int, bool], nn.Module]


class Architecture(Settings):
    """Which network to build.

    Attributes:
        name: one of the paper's architectures, or `timm:NAME`.
        width: the channel count of the first layer. 64 gives the published sizes.
        pretrained: whether `timm:NAME` starts from its published weights.
    """

    name: str = "resnet9"
    width: int = Field(default=16, ge=1)
    pretrained: bool = False

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name not in _BUILDERS and not name.startswith(_TIMM_PREFIX):
            raise ValueError(f"use timm:NAME or one of {', '.join(_BUILDERS)}")
        return name

    @model_validator(mode="after")
    def _check_pretrained(self) -> Self:
        if self.pretrained and self.name in _BUILDERS:
            raise ValueError("pretrained weights come from timm. Use timm:NAME as the name")
        return self

    def check_exists(self) -> None:
        """Refuse a timm name that timm doesn't know, or has no pretrained weights for."""
        if self.name.startswith(_TIMM_PREFIX):
            from freq_shortcuts.models.timm_models import check_timm_name

            check_timm_name(self.name.removeprefix(_TIMM_PREFIX), self.pretrained)

    def build(self, shape: tuple[int, int, int], classes: int) -> nn.Module:
        """Return a new network for images of `shape` (C, H, W), with `classes` outputs."""
        if self.name.startswith(_TIMM_PREFIX):
            from freq_shortcuts.models.timm_models import timm_module

            return timm_module(
                self.name.removeprefix(_TIMM_PREFIX), self.pretrained, classes, shape
            )
        small = min(shape[1:]) <= _LARGEST_SMALL_SIDE
        return _BUILDERS[self.name](shape[0], classes, self.width, small)


def _conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    """Return a convolution from `inputs` to `outputs` channels, and its batch norm."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    """Return a convolution from `inputs` to `outputs` channels, its batch norm, and a ReLU."""
    return [*_conv_norm(inputs, outputs, kernel, stride), nn.ReLU(inplace=True)]


def _max_pool() -> nn.Module:
    """Return a layer that halves each side, rounding up."""
    return nn.MaxPool2d(2, ceil_mode=True)


class _Residual(nn.Module):
    """A ResNet block, basic or bottleneck, from `inputs` to `outputs` channels."""

    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // _BOTTLENECK_EXPANSION
            self.body = nn.Sequential(
                *_conv_norm_relu(inputs, inner, kernel=1),
                *_conv_norm_relu(inner, inner, stride=stride),
                *_conv_norm(inner, outputs, kernel=1),
            )
        else:
            self.body = nn.Sequential(
                *_conv_norm_relu(inputs, outputs, stride=stride),
                *_conv_norm(outputs, outputs),
            )
        # Subsampling first equals a strided 1 x 1 convolution, which `fast_layout` must avoid.
        # It is built even if unused: it draws random numbers, so a seed's weights depend on it.
        projection = [nn.AvgPool2d(1, stride), *_conv_norm(inputs, outputs, kernel=1)]
        keeps_shape = inputs == outputs and stride == 1
        self.skip = nn.Identity() if keeps_shape else nn.Sequential(*projection)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu_()


def _resnet(
    depths: tuple[int, ...], block: Literal["basic", "bottleneck"], dense: bool = False
) -> Builder:
    """Return the builder of a ResNet whose stages have `depths` blocks.

    With `dense`, it ends in a dense head like AlexNet's, in place of global average pooling.
    """
    bottleneck = block == "bottleneck"
    expansion = _BOTTLENECK_EXPANSION if bottleneck else 1

    def build(channels: int, classes: int, width: int, small: bool) -> nn.Module:
        if small:
            layers = _conv_norm_relu(channels, width)
        else:
            layers = _conv_norm_relu(channels, width, kernel=7, stride=2)
            layers.append(nn.MaxPool2d(3, stride=2, padding=1))
        inputs = width
        for stage, depth in enumerate(depths):
            outputs = width * 2**stage * expansion
            for position in range(depth):
                stride = 2 if stage > 0 and position == 0 else 1
                layers.append(_Residual(inputs, outputs, stride, bottleneck))
                inputs = outputs
        if dense:
            head = _dense_head(inputs, side=4, width=width, classes=classes)
        else:
            head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes)]
        return nn.Sequential(*layers, *head)

    return build


def _dense_head(channels: int, side: int, width: int, classes: int) -> list[nn.Module]:
    """Return layers that pool to `side` by `side`, and classify through two hidden layers."""
    hidden = _HIDDEN_UNITS_PER_WIDTH * width
    layers: list[nn.Module] = [nn.AdaptiveAvgPool2d(side), nn.Flatten()]
    for features in (channels * side * side, hidden):
        layers += [nn.Linear(features, hidden), nn.ReLU(inplace=True), nn.Dropout()]
    return [*layers, nn.Linear(hidden, classes)]


def _alexnet(channels: int, classes: int, width: int, small: bool) -> nn.Module:
    """Return an AlexNet with batch norm. For `small` images, all its kernels are 3 x 3."""
    if small:
        stem = _conv_norm_relu(channels, width)
    else:
        stem = _conv_norm_relu(channels, width, kernel=11, stride=4)
    return nn.Sequential(
        *stem,
        _max_pool(),
        *_conv_norm_relu(width, 3 * width, kernel=3 if small else 5),
        _max_pool(),
        *_conv_norm_relu(3 * width, 6 * width),
        *_conv_norm_relu(6 * width, 4 * width),
        *_conv_norm_relu(4 * width, 4 * width),
        _max_pool(),
        *_dense_head(4 * width, side=4 if small else 6, width=width, classes=classes),
    )


def _vgg16(channels: int, classes: int, width: int, small: bool) -> nn.Module:
    """Return a VGG16 with batch norm. For `small` images, its head pools to one cell."""
    depths = (2, 2, 3, 3, 3)
    widths = (width, 2 * width, 4 * width, 8 * width, 8 * width)
    layers: list[nn.Module] = []
    inputs = channels
    for depth, outputs in zip(depths, widths, strict=True):
        for _ in range(depth):
            layers += _conv_norm_relu(inputs, outputs)
            inputs = outputs
        layers.append(_max_pool())
    head = _dense_head(inputs, side=1 if small else 7, width=width, classes=classes)
    return nn.Sequential(*layers, *head)


_BUILDERS: dict[str, Builder] = {
    "alexnet": _alexnet,
    "resnet9": _resnet((1, 1, 1, 1), "basic"),
    "resnet9_dense": _resnet((1, 1, 1, 1), "basic", dense=True),
    "resnet18": _resnet((2, 2, 2, 2), "basic"),
    "resnet50": _resnet((3, 4, 6, 3), "bottleneck"),
    "vgg16": _vgg16,
}
