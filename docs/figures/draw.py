"""Draw those figures of the docs that come from no report. Run it in the project's root."""

from pathlib import Path

import pandas as pd
import torch
from matplotlib.figure import Figure

from freq_shortcuts.images import traces
from freq_shortcuts.images.synthetic import CLASS_NAMES, synthetic_images
from freq_shortcuts.images.two_cameras import CLASSES, DEPLOYMENT, example_images
from freq_shortcuts.paper.filtered_sets import BANDS, band_stop_masks
from freq_shortcuts.report import drawing
from freq_shortcuts.report.experiment_exhibits import samples_exhibit
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.spectrum.grid import grid_of

FOLDER = Path(__file__).parent
_TRACES = {"jpeg": 20, "blur": 0.8, "sharpening": 2, "noise": 12, "pixelation": 0.5}
_DECIBELS = 15  # at either end of the colour scale
_OUTCOME_COLOURS = {"unsettled": "#999999", "holds": "#0072b2", "fails": "#d55e00"}


def _grid_of_images(rows: dict[str, list[torch.Tensor]], columns: list[str]) -> Figure:
    figure = samples_exhibit("", "", "", rows, columns).figure
    assert figure is not None
    return figure


def cameras() -> Figure:
    """Return some of the tutorial's images."""
    rows = {}
    for part in ("train", DEPLOYMENT):
        pixels, names = example_images(part)
        rows[part] = [
            image / 255
            for name in CLASSES
            for image in pixels[torch.tensor([each == name for each in names])][:3]
        ]
    return _grid_of_images(rows, [name for name in CLASSES for _ in range(3)])


def synthetic_samples() -> Figure:
    """Return an image of each class of each synthetic dataset, as in the paper's Fig. 1."""
    rows = {f"Syn_B{band}": list(synthetic_images(band, 1).inputs()) for band in BANDS}
    return _grid_of_images(rows, list(CLASS_NAMES))


def _sharp_images() -> torch.Tensor:
    pixels, names = example_images("train")
    return pixels[torch.tensor([name == "square" for name in names])]


def _decibels(pixels: torch.Tensor) -> torch.Tensor:
    power = torch.fft.fftshift(torch.fft.fft2(pixels.float()), dim=(-2, -1)).abs().square()
    return 10 * power.mean((0, 1)).log10()


def trace_spectra() -> Figure:
    """Return an image with each of several traces, above what the trace does to the spectrum."""
    pixels = _sharp_images()
    figure, axes = drawing.panels(2, len(_TRACES), width=1.4, height=1.3)
    for (above, below), (name, strength) in zip(axes.T, _TRACES.items(), strict=True):
        edited = traces.traced(pixels, traces.TRACES[name], strength, 0)
        drawing.picture(above, edited[0])
        above.set_title(name)
        change = _decibels(edited) - _decibels(pixels)
        image = drawing.spectrum(below, change, cmap="RdBu_r", vmin=-_DECIBELS, vmax=_DECIBELS)
    figure.colorbar(image, ax=axes[1], label="change of power (dB)")
    return figure


def band_stops() -> Figure:
    """Return each band-stop filter's mask, above an image that it has filtered."""
    image = _sharp_images()[0].float()
    mean = image.mean((1, 2), keepdim=True)
    grid = grid_of(image)
    masks = band_stop_masks(grid, "square")
    figure, axes = drawing.panels(2, len(masks), width=1.2, height=1.15)
    for (above, below), (name, kept) in zip(axes.T, masks.items(), strict=True):
        mask = grid.to_map(kept)
        drawing.mask_map(above, mask)
        above.set_title(name)
        drawing.picture(below, (apply_mask(image - mean, mask) + mean).clamp(0, 255).byte())
    return figure


def estimates() -> Figure:
    """Return the benchmark's estimates of the accuracy on deployment images, against the truth."""
    table = pd.read_csv("benchmarks/results/deployment.csv")
    unlabelled, labelled = (rows for _, rows in table.groupby("labels"))
    figure, axes = drawing.panels(1, 3, width=2.6, height=2.6, sharey=True)
    test_panel, *our_panels = axes[0]
    test_panel.plot(unlabelled["accuracy"], unlabelled["test_accuracy"], ".", ms=3, color="black")
    test_panel.set(title="the test accuracy", ylabel="estimate")
    cases = {"ours, with no labels": unlabelled, "ours, with 20 labels": labelled}
    for panel, (title, rows) in zip(our_panels, cases.items(), strict=True):
        for outcome, colour in _OUTCOME_COLOURS.items():
            chosen = rows[rows["outcome"] == outcome]
            panel.plot(
                *chosen[["accuracy", "estimate"]].T.values, ".", ms=3, c=colour, label=outcome
            )
        panel.set_title(title)
    for panel in axes[0]:
        panel.axline((0, 0), slope=1, color="black", linewidth=0.6)
        panel.set(xlabel="true accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
    our_panels[-1].legend(markerscale=3, loc="upper left")
    return figure


FIGURES = {
    "cameras": cameras,
    "paper_fig1": synthetic_samples,
    "traces": trace_spectra,
    "band_stops": band_stops,
    "estimates": estimates,
}

if __name__ == "__main__":
    with drawing.styled():
        for stem, draw in FIGURES.items():
            draw().savefig(FOLDER / f"{stem}.png", dpi=130)
