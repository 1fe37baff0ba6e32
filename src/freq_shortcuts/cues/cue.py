"""The type of everything that an audit looks for, and of what proposes it."""

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from torch import Tensor

from freq_shortcuts.base.records import Record
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.verdicts.observations import EDITS, SEARCHED


class Cue(Record, abc.ABC):
    """One property of images. A kind of cue is a frozen dataclass that derives from this one.

    Images are the model's inputs, `[N, C, H, W]`, on any device. Edits return new tensors.
    """

    marked: ClassVar[bool] = False  # whether its finder shows that the class's images stand out
    replaced: ClassVar[bool] = False  # whether it is removed by putting on that of a donor

    @property
    def kind(self) -> str:
        """Its row in the findings. The cues that compete for a class share one."""
        return SEARCHED

    @property
    def cause(self) -> str:
        return "other"

    @property
    def explains(self) -> float:
        """For a named edit, the share of the squared gap between the sides that it closes."""
        return math.nan

    @property
    def lacking(self) -> bool:
        """Whether it is something that the other classes have, and this one doesn't."""
        return False

    @property
    def trials(self) -> tuple[tuple[str, bool], ...]:
        """The edits that show its use, each on the class's own images or on the others."""
        return ("removed", True), ("pasted", False)

    @abc.abstractmethod
    def describe(self) -> str:
        """What follows "The class depends on", such as "a mask of 8 frequencies"."""

    @abc.abstractmethod
    def measure(self, images: Tensor) -> Tensor:
        """`[N]`: how much of it each image holds."""

    @abc.abstractmethod
    def take_off(self, images: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def controls(self, sample: ClassSample, seed: int) -> Sequence["Control"]:
        """Cues that do as much general harm, but are otherwise arbitrary. The closest is first."""

    def alone(self, images: Tensor) -> Tensor:
        """The images with nothing but the cue left."""
        return images - self.take_off(images)

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        """Each image with the cue as its donor has it."""
        return self.take_off(images) + self.alone(donors)

    def without(self, images: Tensor, donors: Tensor) -> Tensor:
        """Each image without the cue. Its donor lacks it, for a cue that has to be `replaced`."""
        return self.put_on(images, donors) if self.replaced else self.take_off(images)

    def draw(self, images: Tensor) -> Tensor:
        """Pixels in [0, 1] that show the cue in each image, at full contrast."""
        part = self.alone(images)
        reach = 2 * part.abs().amax((1, 2, 3), keepdim=True) + 1e-4 * images.abs().max() + 1e-30
        return 0.5 + part / reach

    def for_rows(self, rows: Tensor) -> Self:
        """A control that is drawn anew for each image gives the draws for these ones."""
        return self

    def impostors(self, sample: ClassSample, count: int, seed: int) -> Sequence["Cue"]:
        """Arbitrary cues like it. The thresholds are raised until few of them would pass."""
        return ()

    def bulk(self, sample: ClassSample) -> float:
        """The share of an ordinary picture that goes with it, which counts against choosing it."""
        return 0.0

    @property
    def frequencies(self) -> Tensor | None:
        """Bool `[F]`, if it is a set of frequencies."""
        return None

    @property
    def size(self) -> int:
        """The number of its `frequencies`."""
        mask = self.frequencies
        return 0 if mask is None else round(float(mask.sum(-1).float().mean()))

    def components(self, sample: ClassSample) -> list[dict[str, Any]]:
        """Its rows of the table `frequencies`."""
        return []


@dataclass(frozen=True)
class Control:
    """The tested cue must do more than `cue` under the edits that it is a `baseline_for`."""

    name: str
    cue: Cue
    baseline_for: tuple[str, ...] = EDITS
    edits: tuple[str, ...] = EDITS  # that are observed
    own_side: bool = False  # whether donors come from an image's own side: the class, or the rest


@dataclass(frozen=True, eq=False)
class Candidate(Record):
    """A cue that a finder proposes.

    Attributes:
        stability: the share of it that recurs when the images are resampled.
        painted: what the same finder makes of other classes' images, as a further control.
        reported: if set, it doesn't compete, but is rated and shown under this `top`.
        search: the finder's name, which the audit fills in.
    """

    cue: Cue
    stability: float = math.nan
    painted: Cue | None = None
    reported: float | None = None
    search: str = ""


@dataclass(frozen=True)
class Means:
    """What a finder may use. `settings` has those of each search, under its name."""

    runner: JobRunner
    seed: int
    budget: int
    settings: Mapping[str, Any]


Finder = Callable[[ClassSample, Means], Sequence[Candidate]]  # it is given the search images
