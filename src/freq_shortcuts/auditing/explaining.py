"""What was found, to look at: images with a look and without it, its spectrum, and its pattern."""

import math
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.observing import Choice, trials_of
from freq_shortcuts.auditing.outcome import by_urgency
from freq_shortcuts.edits.edit import ROUNDING
from freq_shortcuts.edits.filters import spectrum
from freq_shortcuts.edits.patterns import find_pattern
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet, eight_bits
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid
from freq_shortcuts.spectrum.masks import ranking
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.schemas import FREQUENCIES

_EXAMPLES, _MOST_LISTED = 3, 12


def explain(
    verdicts: pd.DataFrame, evidence: Evidence, images: ImageSet, illustrated: int, seed: int
) -> dict[str, Any]:
    """These fields of the result come from all the audited images, which show more than half."""
    grid, gaps = frequency_grid(*images.shape[1:]), evidence.gaps
    marks = torch.zeros(len(verdicts), grid.height, grid.width, dtype=torch.bool)
    for label, found in evidence.differences.items():
        marks[label] = False if found.frequencies is None else found.frequencies
    urgent = by_urgency(verdicts[verdicts["verdict"] != "none"])
    shown = urgent["label"][:illustrated].tolist()
    marked = [n for n in urgent["label"][urgent["verdict"] == "shortcut"] if marks[n].any()]
    patterns, examples, spectra, rows = {}, {}, {}, []
    with tracked("Preparing the examples", sorted({*shown, *marked})) as labels:
        for label in labels:
            sample = ClassSample.draw(images, label, seed, gaps.apart(label))
            own, others = sample.tensors()
            excess = _energy(gaps.levels.pixels(own)) - _energy(gaps.levels.pixels(others))
            if label in marked:
                mask, about = grid.from_map(marks[label]), {"class": images.class_names[label]}
                if (pattern := find_pattern(mask, own, others)).mask.any():
                    patterns[label] = pattern
                strongest = ranking(grid.from_map(excess).masked_fill(~mask, -math.inf))
                numbers = strongest[: min(int(mask.sum()), _MOST_LISTED)].tolist()
                rows += [about | {"label": label} | _stripes(grid, n) for n in numbers]
            if label in shown and (edit := evidence.edit(label, verdicts["edit"][label])):
                examples[label], spectra[label] = _examples(sample, gaps.levels, edit, seed), excess
    firsts = {
        n: images.of_class(n).inputs(slice(1)) for n in range(min(len(verdicts), illustrated))
    }
    samples = {label: images.shown(first.float())[0] for label, first in firsts.items()}
    found_by_label = {
        "samples": samples,
        "patterns": patterns,
        "examples": examples,
        "spectra": spectra,
    }
    return found_by_label | {"marks": marks, "frequencies": FREQUENCIES.of(rows)}


def _energy(pixels: Tensor) -> Tensor:
    """`[H, W]`, centred: the mean level of the energy at each frequency, in decibels."""
    energy = spectrum(pixels).abs().square().mean(1) + ROUNDING
    return torch.fft.fftshift(10 * energy.log10().mean(0))


def _examples(sample: ClassSample, levels: Levels, edit: Choice, seed: int) -> Tensor:
    """The class's first images, and not its most telling ones."""
    own = sample.own.inputs(slice(_EXAMPLES)).float()
    views = torch.stack([own, next(trials_of(sample, True, levels, [edit], seed)).edit(own)])
    change = views[0] - views[1]
    change = eight_bits(0.5 + change / (2 * change.abs().amax((1, 2, 3), True) + 1e-12))
    views = sample.own.shown(views, views[0])
    return torch.cat([views, change[None, :, : views.shape[2]]])


def _stripes(grid: FrequencyGrid, number: int) -> dict[str, Any]:
    """The orientation runs anticlockwise: 0 is horizontal, 90 vertical."""
    if not number:
        return {"u": 0, "v": 0, "period_px": math.inf, "orientation_deg": math.nan}
    u, v = int(grid.u[number]), int(grid.v[number])
    down, across = u / grid.height, v / grid.width
    angle = (math.degrees(math.atan2(-down, across)) + 90) % 180
    return {"u": u, "v": v, "period_px": 1 / math.hypot(down, across), "orientation_deg": angle}
