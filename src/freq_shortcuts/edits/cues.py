"""A cue of the user's own: one property of images, with a way to measure it and to take it off."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.utils.records import Record


class Cue(Record, abc.ABC):
    """One property of images that a model might rely on. Derive a frozen dataclass from it.

    Images are the model's inputs, `[N, C, H, W]`, on any device. Edits return new tensors.

    Examples:
        >>> import torch
        >>> @dataclass(frozen=True)
        ... class BrightRow(Cue):
        ...     row: int
        ...     def describe(self): return f"a bright line in row {self.row}"
        ...     def measure(self, images): return images[:, :, self.row].mean((1, 2))
        ...     def take_off(self, images): return images.index_fill(2, torch.tensor(self.row), 0)
        >>> cue = BrightRow(0)
        >>> cue.measure(cue.put_on(torch.zeros(1, 3, 8, 8), donors=torch.ones(1, 3, 8, 8)))
        tensor([1.])
    """

    @abc.abstractmethod
    def describe(self) -> str:
        """Return what follows "The images show", such as "a square in the corner"."""

    @abc.abstractmethod
    def measure(self, images: Tensor) -> Tensor:
        """Return `[N]`: how much of the cue each of the `images` holds. This gives its gap."""

    @abc.abstractmethod
    def take_off(self, images: Tensor) -> Tensor:
        """Return the `images` without the cue. This gives the fall of the class's TPR."""

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        """Return each of the `images` with the cue as the same row of `donors` has it.

        This gives the rise of the class's FPR.
        """
        return self.take_off(images) + donors - self.take_off(donors)

    def controls(self, sample: ClassSample, seed: int) -> Sequence["Control"]:
        """Return cues that do as much harm, but are arbitrary. Effects count beyond the first's.

        Args:
            sample: images of the class, `sample.own`, and of the rest, `sample.others`.
            seed: for any random choice.
        """
        return ()


@dataclass(frozen=True)
class Control:
    """An arbitrary cue that does as much harm as a real one. `Cue.controls` returns these.

    Attributes:
        name: a word for how it differs from the real cue.
        cue: the arbitrary cue.

    Examples:
        >>> import torch
        >>> @dataclass(frozen=True)
        ... class BrightRow(Cue):
        ...     row: int
        ...     def describe(self): return f"a bright line in row {self.row}"
        ...     def measure(self, images): return images[:, :, self.row].mean((1, 2))
        ...     def take_off(self, images): return images.index_fill(2, torch.tensor(self.row), 0)
        >>> Control("elsewhere", BrightRow(5))
        Control(name='elsewhere', cue=BrightRow(row=5))
    """

    name: str
    cue: Cue


@dataclass(frozen=True)
class Candidate:
    """A cue that a finder proposes for a class.

    Attributes:
        cue: the cue, which the audit then tries against its first control.

    Examples:
        >>> import torch
        >>> @dataclass(frozen=True)
        ... class BrightRow(Cue):
        ...     row: int
        ...     def describe(self): return f"a bright line in row {self.row}"
        ...     def measure(self, images): return images[:, :, self.row].mean((1, 2))
        ...     def take_off(self, images): return images.index_fill(2, torch.tensor(self.row), 0)
        >>> def find_top_row(sample, means):
        ...     return [Candidate(BrightRow(0))]
        >>> find_top_row(sample=None, means=None)
        [Candidate(cue=BrightRow(row=0))]
    """

    cue: Cue


@dataclass(frozen=True)
class Means:
    """What a finder may use. `runner.evaluator` runs the model."""

    runner: JobRunner
    seed: int


Finder = Callable[[ClassSample, Means], Sequence[Candidate]]  # it is given the search images
