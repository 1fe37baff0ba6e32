"""Wide 3 x 3 convolutions with a quarter of the multiplications: Winograd's F(4 x 4, 3 x 3).

torch's CPU kernels multiply directly. From 128 channels on, that costs more than the transforms.
"""

import math

import torch
from torch import Tensor, nn

_MIN_CHANNELS = 128
_MAX_CHANNELS = 512  # the transformed weights take four times the memory
_MIN_TILES = 16  # in a batch
_TILES_AT_ONCE = 128
_MIN_FILLED_SHARE = 0.7  # of the tiles' area; the rest is padding

_KERNEL_SIDE = 3
_TILE_SIDE = 4  # of a tile of the output
_PATCH_SIDE = _TILE_SIDE + _KERNEL_SIDE - 1  # of the patch of the input that gives one tile
_PATCH_AREA = _PATCH_SIDE**2
_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5)  # and infinity; these round less than 0, ±1, ±2 do


def _vandermonde(count: int) -> Tensor:
    """Return the `[6, count]` matrix from a polynomial's coefficients to its values at the points.

    The last row is for infinity, where the value is the leading coefficient.
    """
    points = torch.tensor(_POINTS, dtype=torch.float64)
    at_points = points[:, None] ** torch.arange(count)
    at_infinity = torch.eye(count)[-1:]
    return torch.cat([at_points, at_infinity])


def _in_two_dimensions(matrix: Tensor) -> Tensor:
    """Return the matrix that applies `matrix` along both sides of a flattened square."""
    return torch.kron(matrix.contiguous(), matrix.contiguous())


class Winograd(nn.Module):
    """Computes what the convolution `direct` does, in tiles of 4 x 4 outputs.

    Gradients, and shapes that tile badly, are left to `direct`.
    """

    def __init__(self, direct: nn.Conv2d) -> None:
        super().__init__()
        self.direct = direct
        kernels = direct.weight.detach().permute(2, 3, 1, 0).reshape(_KERNEL_SIDE**2, -1).double()
        kernel_transform = _in_two_dimensions(_vandermonde(_KERNEL_SIDE))
        self.weights = torch.empty(_PATCH_AREA, direct.in_channels, direct.out_channels)
        for target, row in zip(self.weights, kernel_transform, strict=True):
            target.copy_((row @ kernels).view_as(target))
        self.input_transform = _in_two_dimensions(_vandermonde(_PATCH_SIDE).inverse().T).float()
        self.output_transform = _in_two_dimensions(_vandermonde(_TILE_SIDE).T).float()

    def forward(self, x: Tensor) -> Tensor:
        """Return the convolution of `x [N, C, H, W]`, computed for a few images at a time."""
        count, _, height, width = x.shape
        rows = math.ceil(height / _TILE_SIDE)
        columns = math.ceil(width / _TILE_SIDE)
        tiles = rows * columns
        too_much_padding = height * width < _MIN_FILLED_SHARE * _TILE_SIDE**2 * tiles
        if x.requires_grad or too_much_padding or count * tiles < _MIN_TILES:
            return self.direct.forward(x)

        result = x.new_empty(count, rows, _TILE_SIDE, columns, _TILE_SIDE, self.direct.out_channels)
        step = max(1, _TILES_AT_ONCE // tiles)
        for images, target in zip(x.split(step), result.split(step), strict=True):
            self._convolve_into(target, images)
        whole = result.view(count, _TILE_SIDE * rows, _TILE_SIDE * columns, -1).permute(0, 3, 1, 2)
        return whole[..., :height, :width].contiguous(memory_format=torch.channels_last)

    def _convolve_into(self, target: Tensor, images: Tensor) -> None:
        """Write the convolution of `images` to `target [N, rows, 4, columns, 4, channels]`."""
        count, channels, height, width = images.shape
        rows = target.shape[1]
        columns = target.shape[3]
        # One pixel all round is the convolution's own padding. The rest fills the last tiles.
        right = _TILE_SIDE * columns + 1 - width
        bottom = _TILE_SIDE * rows + 1 - height
        padded = nn.functional.pad(images.permute(0, 2, 3, 1), (0, 0, 1, right, 1, bottom))
        patches = padded.unfold(1, _PATCH_SIDE, _TILE_SIDE).unfold(2, _PATCH_SIDE, _TILE_SIDE)
        patches = patches.permute(4, 5, 0, 1, 2, 3).reshape(_PATCH_AREA, -1)

        transformed = (self.input_transform @ patches).view(_PATCH_AREA, -1, channels)
        products = transformed.bmm(self.weights)
        tiles = self.output_transform @ products.view(_PATCH_AREA, -1)
        tiles = tiles.view(_TILE_SIDE, _TILE_SIDE, count, rows, columns, -1)
        bias = 0.0 if self.direct.bias is None else self.direct.bias
        torch.add(tiles.permute(2, 3, 0, 4, 1, 5), bias, out=target)


def suits_winograd(layer: nn.Module) -> bool:
    """Return whether it is a plain, wide 3 x 3 convolution, in float32 on a CPU with MKL."""
    if type(layer) is not nn.Conv2d or not torch.backends.mkl.is_available():
        return False
    return (
        layer.kernel_size == (3, 3)
        and layer.stride == (1, 1)
        and layer.padding == (1, 1)
        and layer.dilation == (1, 1)
        and layer.groups == 1
        and layer.padding_mode == "zeros"
        and layer.weight.device.type == "cpu"
        and layer.weight.dtype == torch.float32
        and all(_MIN_CHANNELS <= channels <= _MAX_CHANNELS for channels in layer.weight.shape[:2])
    )


def use_winograd(module: nn.Module) -> nn.Module:
    """Wrap, in place, every layer that gains from it, and return the module."""
    for parent in list(module.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Conv2d) and suits_winograd(layer):
                setattr(parent, name, Winograd(layer))
    return module
