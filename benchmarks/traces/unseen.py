"""Kinds of trace that were made up after the method was fixed, for the held-out part alone."""

import numpy as np
from scipy import ndimage

from benchmarks.traces.unnamed import on_values


def _posterisation(values, levels, _):
    """A few levels for each colour, with no dithering."""
    step = 255 / (levels - 1)
    return (values / step).round() * step


def _ringing(values, kept, _):
    """A scanner that samples the spectrum stops short, and edges echo."""
    down, across = (np.abs(np.fft.fftfreq(side)) <= kept / 2 for side in values.shape[:2])
    spectrum = np.fft.fft2(values, axes=(0, 1)) * np.outer(down, across)[..., None]
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


def _local_contrast(values, share, _):
    """Each neighbourhood is brought to the same contrast, as viewers of scans do."""
    reach = (len(values) / 12, len(values) / 12, 0)
    relief = values - ndimage.gaussian_filter(values, reach)
    spread = np.sqrt(ndimage.gaussian_filter((relief**2).mean(2, keepdims=True), reach))
    return values + share * relief * (50 / (spread + 5) - 1)


def _opening(values, share, _):
    """A despeckling filter removes what is small and bright."""
    side = 3 if len(values) < 64 else 7
    return values + share * (ndimage.grey_opening(values, (side, side, 1)) - values)


def _jitter(values, pixels, rng):
    """Each row starts a little early or late, as on video tape."""
    moves = rng.normal(0, pixels, len(values))
    rows = zip(values, moves, strict=True)
    return np.stack([ndimage.shift(row, (move, 0), order=1, mode="nearest") for row, move in rows])


UNSEEN = {
    "posterisation": (on_values(_posterisation), (6, 4, 3)),
    "ringing": (on_values(_ringing), (0.7, 0.55, 0.4)),
    "local_contrast": (on_values(_local_contrast), (0.5, 0.75, 1)),
    "opening": (on_values(_opening), (0.7, 0.85, 1)),
    "jitter": (on_values(_jitter), (0.5, 0.8, 1.2)),
}
