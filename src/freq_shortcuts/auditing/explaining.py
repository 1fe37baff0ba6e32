"""What was found, to look at: images with and without it, its spectrum, and its pattern."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.proposals import Choice, Proposals
from freq_shortcuts.auditing.result import by_urgency
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.trials import trials_of
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.edits.edit import ROUNDING
from freq_shortcuts.edits.filters import spectrum
from freq_shortcuts.edits.patterns import find_pattern
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet, eight_bits
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid
from freq_shortcuts.spectrum.masks import ranking
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.schemas import FREQUENCIES

_EXAMPLES = 3  # images of a class, which fit beside its figure
_MOST_LISTED = 12  # frequencies of a pattern


@dataclass(frozen=True, eq=False)
class Explanation:
    """The fields of the same names in `AuditResult`."""

    marks: Tensor
    frequencies: pd.DataFrame
    patterns: dict[int, Pattern]
    examples: dict[int, Tensor]
    spectra: dict[int, Tensor]
    samples: dict[int, Tensor]


def explain(
    verdicts: pd.DataFrame, proposals: Proposals, sample: AuditSample, illustrated: int
) -> Explanation:
    """Return the pictures of the first `illustrated` classes that aren't cleared, and each pattern.

    They come from all the audited images, which show more than one half does.
    """
    images = sample.images
    gaps = proposals.gaps
    grid = frequency_grid(*images.shape[1:])
    marks = _marks(proposals.appearance.differences, len(verdicts), grid)
    urgent = by_urgency(verdicts[verdicts["verdict"] != "none"])
    shown = urgent["label"][:illustrated].tolist()
    flagged = urgent["label"][urgent["verdict"] == "shortcut"]
    with_a_pattern = [label for label in flagged if marks[label].any()]
    patterns = {}
    examples = {}
    spectra = {}
    frequencies = []
    with tracked("Preparing the examples", sorted({*shown, *with_a_pattern})) as labels:
        for label in labels:
            sides = ClassSample.draw(images, label, sample.seed, gaps.apart(label))
            own, others = sides.tensors()
            excess = decibels(gaps.levels.pixels(own)) - decibels(gaps.levels.pixels(others))
            if label in with_a_pattern:
                mask = grid.from_map(marks[label])
                pattern = find_pattern(mask, own, others)
                if pattern.mask.any():
                    patterns[label] = pattern
                of_the_class = {"class": images.class_names[label], "label": label}
                frequencies += [of_the_class | row for row in _strongest(mask, excess, grid)]
            edit = proposals.edit(label, verdicts["edit"][label])
            if label in shown and edit:
                examples[label] = _examples(sides, gaps.levels, edit, sample.seed)
                spectra[label] = excess
    samples = {n: _first_image(images, n) for n in range(min(len(verdicts), illustrated))}
    return Explanation(marks, FREQUENCIES.of(frequencies), patterns, examples, spectra, samples)


def _marks(differences: dict[int, Difference], classes: int, grid: FrequencyGrid) -> Tensor:
    """Return bool `[K, H, W]`: the frequencies of each difference that is a pattern or a band."""
    marks = torch.zeros(classes, grid.height, grid.width, dtype=torch.bool)
    for label, difference in differences.items():
        if difference.frequencies is not None:
            marks[label] = difference.frequencies
    return marks


def decibels(pixels: Tensor) -> Tensor:
    """Return `[H, W]`, centred: the images' mean level of energy at each frequency."""
    energy = spectrum(pixels).abs().square().mean(1) + ROUNDING
    return torch.fft.fftshift(10 * energy.log10().mean(0))


def _strongest(mask: Tensor, excess: Tensor, grid: FrequencyGrid) -> list[dict[str, Any]]:
    """Return the stripes of the `mask`'s frequencies at which the class has the most `excess`."""
    ranked = ranking(grid.from_map(excess).masked_fill(~mask, -math.inf))
    count = min(int(mask.sum()), _MOST_LISTED)
    return [_stripes(grid, number) for number in ranked[:count].tolist()]


def _stripes(grid: FrequencyGrid, number: int) -> dict[str, Any]:
    """Return one frequency's stripes. The orientation runs anticlockwise from 0, horizontal."""
    if number == 0:  # the mean colour
        return {"u": 0, "v": 0, "period_px": math.inf, "orientation_deg": math.nan}
    u = int(grid.u[number])
    v = int(grid.v[number])
    down = u / grid.height
    across = v / grid.width
    angle = (math.degrees(math.atan2(-down, across)) + 90) % 180
    return {"u": u, "v": v, "period_px": 1 / math.hypot(down, across), "orientation_deg": angle}


def _examples(sides: ClassSample, levels: Levels, edit: Choice, seed: int) -> Tensor:
    """Return uint8 `[3, image, C, H, W]`: as they are, edited, and the difference at full contrast.

    They are the class's first images, and not its most telling ones.
    """
    original = sides.own.inputs(slice(_EXAMPLES)).float()
    edited = next(trials_of(sides, True, levels, [edit], seed)).edit(original)
    change = original - edited
    largest_change = change.abs().amax((1, 2, 3), keepdim=True)
    change = eight_bits(0.5 + change / (2 * largest_change + 1e-12))
    views = sides.own.shown(torch.stack([original, edited]), original)
    shown_channels = views.shape[2]
    return torch.cat([views, change[None, :, :shown_channels]])


def _first_image(images: ImageSet, label: int) -> Tensor:
    return images.shown(images.of_class(label).inputs(slice(1)).float())[0]
