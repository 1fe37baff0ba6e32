"""The frequencies of an image size, and the two ways to lay them out.

A *frequency* is a conjugate pair. Users see centred maps `[..., H, W]`. Inside, a mask or a score
is a vector `[..., F]` with one entry a frequency, which can't be asymmetric.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class FrequencyGrid:
    """Frequencies are numbered by rising radius, so DC is number 0."""

    height: int
    width: int
    index: Tensor  # [H, W]: the frequency at each point of the centred spectrum
    half_index: Tensor  # [H, W // 2 + 1]: the same for the layout of `torch.fft.rfft2`
    point: Tensor  # [F]: flat position, in the centred spectrum, of one member of each pair
    half_point: Tensor  # [F]: the same in the layout of `rfft2`
    u: Tensor  # [F]: cycles down the image
    v: Tensor  # [F]: cycles across the image
    radius: Tensor  # [F]: cycles per length of the shorter side
    members: Tensor  # [F]: 2 for a true pair, 1 for DC and the Nyquist points

    @property
    def count(self) -> int:
        return len(self.point)

    @property
    def nyquist(self) -> float:
        """The radius of a period of two pixels."""
        return min(self.height, self.width) / 2

    def to_map(self, values: Tensor) -> Tensor:
        """`[..., F]` to centred `[..., H, W]`."""
        return values[..., self.index.to(values.device)]

    def from_map(self, values: Tensor) -> Tensor:
        """A conjugate-symmetric, centred `[..., H, W]` to `[..., F]`."""
        return values.flatten(-2)[..., self.point.to(values.device)]

    def from_half(self, values: Tensor) -> Tensor:
        """Real values in the layout of `rfft2` to `[..., F]`."""
        return values.flatten(-2)[..., self.half_point.to(values.device)]

    def number(self, u: int, v: int) -> int:
        """The number of the frequency with `u` cycles down and `v` across."""
        row, column = (u + self.height // 2) % self.height, (v + self.width // 2) % self.width
        return int(self.index[row, column])

    def neighbours(self, values: Tensor) -> Tensor:
        """`[F]` to `[8, F]`: the values around each frequency."""
        steps = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
        return self.from_map(torch.stack([self.to_map(values).roll(s, (0, 1)) for s in steps]))

    def size_of(self, share: float) -> int:
        """How many frequencies make up `share` of them all: at least one."""
        return max(1, round(share * self.count))

    def patches(self, size: int, shift: int = 0) -> Tensor:
        """`[F]`: the patch, numbered from 0, of each frequency.

        Patches of `size` by `size` tile the half-plane `v >= 0`, and the other half mirrors them.
        """
        row = (self.u + self.height // 2 + shift) // size
        column = (self.v + shift) // size
        return torch.unique(row * (self.width + 1) + column, return_inverse=True)[1]


@lru_cache(maxsize=16)
def frequency_grid(height: int, width: int) -> FrequencyGrid:
    row, column = torch.meshgrid(torch.arange(height), torch.arange(width // 2 + 1), indexing="ij")
    # In the first and the Nyquist column, both members of a pair lie in the half-spectrum.
    twin = ((2 * column) % width == 0) & (row > height // 2)
    row, v = row[~twin], column[~twin]
    u = (row + height // 2) % height - height // 2
    side = min(height, width)
    radius = torch.sqrt((u.double() * side / height) ** 2 + (v.double() * side / width) ** 2)
    order = torch.argsort(radius, stable=True)
    row, u, v, radius = row[order], u[order], v[order], radius[order]

    def centred(down: Tensor, across: Tensor) -> Tensor:
        return (down + height // 2) % height * width + (across + width // 2) % width

    point, mirror = centred(u, v), centred(-u, -v)
    index = torch.empty(height * width, dtype=torch.long)
    index[point] = index[mirror] = torch.arange(len(point))
    index = index.view(height, width)
    return FrequencyGrid(
        height=height,
        width=width,
        index=index,
        half_index=torch.fft.ifftshift(index)[:, : width // 2 + 1].contiguous(),
        point=point,
        half_point=row * (width // 2 + 1) + v,
        u=u,
        v=v,
        radius=radius,
        members=1 + (point != mirror).long(),
    )


def grid_of(array: Tensor) -> FrequencyGrid:
    """The grid of the last two dimensions."""
    return frequency_grid(array.shape[-2], array.shape[-1])
