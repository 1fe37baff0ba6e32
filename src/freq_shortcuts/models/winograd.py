"""Wide 3 x 3 convolutions with a quarter of the multiplications: Winograd's F(4 x 4, 3 x 3).

torch's CPU kernels multiply directly. From 128 channels on, that costs more than the transforms.
"""

import torch
from torch import Tensor, nn

_FEWEST_CHANNELS, _MOST_CHANNELS = 128, 512  # the transformed weights take four times the memory
_FEWEST_TILES, _TILES_AT_ONCE = 16, 128
_LEAST_FILLED = 0.7  # of the tiles' area
_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5)  # and infinity; these round less than 0, ±1, ±2 do


def _powers(count: int) -> Tensor:
    """`[6, count]`: a polynomial's values at the points, from its `count` coefficients."""
    points = torch.tensor(_POINTS, dtype=torch.float64)
    return torch.cat([points[:, None] ** torch.arange(count), torch.eye(count)[-1:]])


def _in_two_dimensions(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous())


class Winograd(nn.Module):
    """Leaves gradients, and shapes that tile badly, to the convolution that it wraps."""

    def __init__(self, direct: nn.Conv2d) -> None:
        super().__init__()
        self.direct = direct
        weights = direct.weight.detach().permute(2, 3, 1, 0).reshape(9, -1).double()
        self.weights = torch.empty(36, direct.in_channels, direct.out_channels)
        for target, row in zip(self.weights, _in_two_dimensions(_powers(3)), strict=True):
            target.copy_((row @ weights).view_as(target))
        self.spread = _in_two_dimensions(_powers(6).inverse().T).float()
        self.gather = _in_two_dimensions(_powers(4).T).float()

    def forward(self, x: Tensor) -> Tensor:
        count, _, height, width = x.shape
        rows, columns = -(-height // 4), -(-width // 4)
        tiles = rows * columns
        wasteful = height * width < _LEAST_FILLED * 16 * tiles or count * tiles < _FEWEST_TILES
        if x.requires_grad or wasteful:
            return self.direct.forward(x)
        padding = (0, 0, 1, 4 * columns + 1 - width, 1, 4 * rows + 1 - height)
        result = x.new_empty(count, rows, 4, columns, 4, self.direct.out_channels)
        step = max(1, _TILES_AT_ONCE // tiles)
        for part, target in zip(x.split(step), result.split(step), strict=True):
            padded = nn.functional.pad(part.permute(0, 2, 3, 1), padding)
            cut = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3).reshape(36, -1)
            products = (self.spread @ cut).view(36, -1, x.shape[1]).bmm(self.weights)
            blocks = (self.gather @ products.view(36, -1)).view(4, 4, len(part), rows, columns, -1)
            bias = 0.0 if self.direct.bias is None else self.direct.bias
            torch.add(blocks.permute(2, 3, 0, 4, 1, 5), bias, out=target)
        whole = result.view(count, 4 * rows, 4 * columns, -1).permute(0, 3, 1, 2)
        return whole[..., :height, :width].contiguous(memory_format=torch.channels_last)


def suits_winograd(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or not torch.backends.mkl.is_available():
        return False
    shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
    return (
        shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        and layer.padding_mode == "zeros"
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        and all(_FEWEST_CHANNELS <= n <= _MOST_CHANNELS for n in layer.weight.shape[:2])
    )


def use_winograd(module: nn.Module) -> nn.Module:
    """Wrap, in place, every layer that gains from it."""
    for parent in list(module.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Conv2d) and suits_winograd(layer):
                setattr(parent, name, Winograd(layer))
    return module
