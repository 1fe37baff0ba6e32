"""A cue of the user's own: one property of images, with a way to measure it and to take it off."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.utils.records import Record


class Cue(Record, abc.ABC):
    """A kind of cue is a frozen dataclass that derives from this one.

    Images are the model's inputs, `[N, C, H, W]`, on any device. Edits return new tensors.
    """

    @abc.abstractmethod
    def describe(self) -> str:
        """What follows "The images show", such as "a square in the corner"."""

    @abc.abstractmethod
    def measure(self, images: Tensor) -> Tensor:
        """`[N]`: how much of it each image holds. This gives its gap."""

    @abc.abstractmethod
    def take_off(self, images: Tensor) -> Tensor:
        """The images without it. This gives the fall of the class's TPR."""

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        """Each image with the cue as its donor has it. This gives the rise of the class's FPR."""
        return self.take_off(images) + donors - self.take_off(donors)

    def controls(self, sample: ClassSample, seed: int) -> Sequence["Control"]:
        """Cues that do as much harm, but are arbitrary. The effects count beyond the first's."""
        return ()


@dataclass(frozen=True)
class Control:
    name: str
    cue: Cue


@dataclass(frozen=True)
class Candidate:
    """A cue that a finder proposes for a class."""

    cue: Cue


@dataclass(frozen=True)
class Means:
    """What a finder may use. `runner.evaluator` runs the model."""

    runner: JobRunner
    seed: int


Finder = Callable[[ClassSample, Means], Sequence[Candidate]]  # it is given the search images
