"""Named edits: a trace and its dose, which make one side's images like the other's."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.base.fingerprints import derived_seed
from freq_shortcuts.cues.cue import Control, Cue
from freq_shortcuts.cues.gauges import Gauge
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.spectrum.cosines import resized

_BLURS = ("a blur of about σ {:g} px", (0.4, 0.5, 0.6, 0.8, 1.0, 1.4, 2.0, 3.0))
_NOISES = ("noise of about {:g} grey levels", (2, 3, 4.5, 6, 8, 12, 16, 24, 34, 48))
_CASTS = (-30, -20, -14, -10, -7, 7, 10, 14, 20, 30)
_SCALES = (
    0.9,
    0.85,
    0.8,
    0.75,
    0.7,
    0.65,
    0.55,
    0.5,
    0.6,
    0.47,
    0.44,
    0.4,
    0.35,
    0.3,
    0.25,
    0.2,
    0.15,
)
# For each trace, its words and the doses that are tried.
NAMED: dict[str, tuple[str, tuple[float, ...]]] = {
    "jpeg": ("JPEG compression at about quality {:g}", (90, 80, 70, 60, 50, 40, 30, 20, 14, 9, 5)),
    "blur": _BLURS,
    "box_blur": _BLURS,
    "sharpening": ("sharpening by an amount of about {:g}", (0.5, 0.75, 1, 1.5, 2, 3, 4.5, 6, 9)),
    "noise": _NOISES,
    "grain": _NOISES,
    "resampling": ("resampling from about {:.0%} of the size (bilinear)", _SCALES),
    "cubic_resampling": ("resampling from about {:.0%} of the size (bicubic)", _SCALES),
    "pixelation": ("resampling from about {:.0%} of the size (nearest)", _SCALES),
    "gamma": ("a gamma of about {:g}", (0.4, 0.55, 0.7, 1.4, 1.8, 2.5)),
    "contrast": ("a contrast of about {:.0%}", (0.3, 0.45, 0.6, 0.75, 1.4, 2)),
    "saturation": ("a colour saturation of about {:.0%}", (0, 0.1, 0.25, 0.5, 2)),
    "cast": ("a cast of about {:+g} grey levels from green to magenta", _CASTS),
    "warmth": ("a cast of about {:+g} grey levels from blue to orange", _CASTS),
}


@dataclass(frozen=True, eq=False)
class Edit(Cue):
    """The class `has` the `trace`, or else lacks it. Either way, it can only be put on images.

    Attributes:
        scale: the size of the files over that of the model's input. The edit is made at the
            files' size, as it was before the model's resize.
        explained: the share of the squared gap between the sides that it closes.
    """

    gauge: Gauge
    trace: str
    dose: float
    has: bool
    scale: float = 1.0
    explained: float = 0.0

    @property
    def kind(self) -> str:
        return f"{self.gauge.signature}_edit"

    @property
    def explains(self) -> float:
        return self.explained

    @property
    def cause(self) -> str:
        return TRACES[self.trace].cause

    @property
    def lacking(self) -> bool:
        return not self.has

    @property
    def trials(self) -> tuple[tuple[str, bool], ...]:
        return (("pasted", False),) if self.has else (("removed", True),)

    def describe(self) -> str:
        return NAMED[self.trace][0].format(self.dose)

    def measure(self, images: Tensor) -> Tensor:
        return self.gauge(images)

    def applied(self, images: Tensor) -> Tensor:
        """Only the change is resized back, so that resizing does the pictures no harm."""
        pixels, trace = self.gauge.levels.pixels(images), TRACES[self.trace]
        size, own = (
            [max(8, round(self.scale * side)) for side in images.shape[2:]],
            images.shape[2:],
        )
        files = eight_bits(resized(pixels, size))
        change = traced(files, trace, self.dose, derived_seed(files[0, :, :4, :4])).float() - files
        # A filter acts on what the model's resize has left. Noise has yet to pass through that.
        if trace.cause == "noise":
            change = interpolate(change, own, mode="bilinear", antialias=True)
        return self.gauge.levels.inputs(pixels + resized(change, own) / 255).to(images)

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        return self.applied(images)

    def take_off(self, images: Tensor) -> Tensor:
        """It can't be undone, but it tells nothing once every image has it."""
        return self.applied(images)

    def controls(self, sample: ClassSample, seed: int) -> list[Control]:
        return []
