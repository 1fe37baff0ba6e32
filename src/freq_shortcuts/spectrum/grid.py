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
    """The frequencies of one image size. They are numbered by rising radius, so DC is number 0."""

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
        """Return F, the number of frequencies."""
        return len(self.point)

    @property
    def nyquist(self) -> float:
        """Return the radius of a period of two pixels."""
        return min(self.height, self.width) / 2

    def to_map(self, values: Tensor) -> Tensor:
        """Return values `[..., F]` as a centred map `[..., H, W]`."""
        return values[..., self.index.to(values.device)]

    def from_map(self, values: Tensor) -> Tensor:
        """Return a conjugate-symmetric, centred map `[..., H, W]` as `[..., F]`."""
        return values.flatten(-2)[..., self.point.to(values.device)]

    def from_half(self, values: Tensor) -> Tensor:
        """Return values in the layout of `rfft2` as `[..., F]`.

        Of a pair whose members both lie in that layout, the one at `half_point` is taken.
        """
        return values.flatten(-2)[..., self.half_point.to(values.device)]

    def number(self, u: int, v: int) -> int:
        """Return the number of the frequency with `u` cycles down and `v` across."""
        row = (u + self.height // 2) % self.height
        column = (v + self.width // 2) % self.width
        return int(self.index[row, column])

    def neighbours(self, values: Tensor) -> Tensor:
        """Return `[8, F]`: of `values [F]`, those at the eight points around each frequency."""
        steps = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
        centred = self.to_map(values)
        shifted = torch.stack([centred.roll(step, dims=(0, 1)) for step in steps])
        return self.from_map(shifted)

    def size_of(self, share: float) -> int:
        """Return how many frequencies make up `share` of them all: at least one."""
        return max(1, round(share * self.count))

    def patches(self, size: int, shift: int = 0) -> Tensor:
        """Return `[F]`: the patch, numbered from 0, of each frequency.

        Patches of `size` by `size` tile the half-plane `v >= 0`, and the other half mirrors them.
        `shift` moves their borders by that many frequencies along both axes.
        """
        row = (self.u + self.height // 2 + shift) // size
        column = (self.v + shift) // size
        _, numbers = torch.unique(row * (self.width + 1) + column, return_inverse=True)
        return numbers


@lru_cache(maxsize=16)
def frequency_grid(height: int, width: int) -> FrequencyGrid:
    """Return the grid for images of that size."""
    half_width = width // 2 + 1
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(half_width), indexing="ij")
    # In the first and the Nyquist column, both members of a pair lie in the half-spectrum.
    is_second_member = ((2 * columns) % width == 0) & (rows > height // 2)
    row = rows[~is_second_member]
    v = columns[~is_second_member]
    u = (row + height // 2) % height - height // 2  # the later rows are the negative frequencies
    side = min(height, width)
    radius = torch.sqrt((u.double() * side / height) ** 2 + (v.double() * side / width) ** 2)

    by_radius = torch.argsort(radius, stable=True)
    row = row[by_radius]
    u = u[by_radius]
    v = v[by_radius]
    radius = radius[by_radius]

    def flat_position(down: Tensor, across: Tensor) -> Tensor:
        """Return where those cycles lie in the flattened, centred spectrum."""
        return (down + height // 2) % height * width + (across + width // 2) % width

    point = flat_position(u, v)
    mirror = flat_position(-u, -v)
    numbers = torch.arange(len(point))
    index = torch.empty(height * width, dtype=torch.long)
    index[point] = numbers
    index[mirror] = numbers
    index = index.view(height, width)
    return FrequencyGrid(
        height=height,
        width=width,
        index=index,
        half_index=torch.fft.ifftshift(index)[:, :half_width].contiguous(),
        point=point,
        half_point=row * half_width + v,
        u=u,
        v=v,
        radius=radius,
        members=torch.where(point == mirror, 1, 2),
    )


def grid_of(array: Tensor) -> FrequencyGrid:
    """Return the grid of the last two dimensions."""
    return frequency_grid(array.shape[-2], array.shape[-1])
