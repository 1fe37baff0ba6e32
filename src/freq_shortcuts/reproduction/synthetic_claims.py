"""The supplement's claims about its synthetic datasets."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from freq_shortcuts.images.synthetic import DATASETS, SIZE, special_pattern
from freq_shortcuts.reproduction.band_stops import changes, kept
from freq_shortcuts.reproduction.estimates import Claim, Estimate
from freq_shortcuts.reproduction.synthetic import ARCHITECTURES, BASELINE, SyntheticModel
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import band_numbers, top_mask
from freq_shortcuts.training.dynamics import learning_order


def synthetic_claims(every: Sequence[SyntheticModel]) -> Iterator[Claim]:
    models = [model for model in every if model.variant in ARCHITECTURES]
    orders = [learning_order(model.dynamics) for model in models]
    grid, pattern = frequency_grid(SIZE, SIZE), special_pattern()
    yield Claim(
        "c3_first",
        "C3 is learned first.",
        "the share of models in which it is",
        Estimate.share(order["class"][0] == "C3" for order in orders),
        0.5,
        "models",
    )
    yield Claim(
        "c3_highest",
        "C3 has the highest F1 in the first 500 iterations.",
        "the share of models in which its mean F1 is the highest",
        Estimate.share(o.nlargest(1, "mean_f1")["class"].item() == "C3" for o in orders),
        0.5,
        "models",
    )
    yield Claim(
        "c1_c2",
        "Networks tell C1 from C2.",
        "the lower of their two recalls",
        Estimate.mean(min(model.recall[1:3]) for model in models),
        0.5,
        "models",
    )
    even = float((torch.bincount(band_numbers(grid, "square")[pattern])[1:] == 2).double().mean())
    yield Claim(
        "even_pattern",
        "The band-stop filters divide C0's pattern evenly.",
        "the share of square bands that hold two of its eight frequencies",
        Estimate(even, even, even, 4),
        0.75,
        "bands",
    )
    yield Claim(
        "two_bands",
        "Two of the four bands are mostly enough.",
        "the share of band-stop tests that move a class's recall by at most 10 points",
        Estimate.mean(kept(changes(model)) for model in models),
        0.5,
        "models",
    )
    yield Claim(
        "c0_kept",
        "C0's recall mostly stays.",
        "the same share, for C0",
        Estimate.mean(kept(changes(model)["C0"]) for model in models),
        0.5,
        "models",
    )
    masks = (top_mask(grid.from_map(m.scores[0]), grid.size_of(0.05)) for m in models)
    yield Claim(
        "c0_pattern",
        "Architectures alike take a shortcut in the spectrum.",
        "the share of C0's pattern that its top-5% DFM holds",
        Estimate.share(float(mask[pattern].double().mean()) for mask in masks),
        0.5,
        "models",
    )
    yield from _about_the_images([model for model in every if model.variant == BASELINE])
    yield Claim("people", "People can tell C0 and C3 by eye, but not C1 from C2.", "no study")


def _about_the_images(models: Sequence[SyntheticModel]) -> Iterator[Claim]:
    grid, pattern = frequency_grid(SIZE, SIZE), special_pattern()
    band = band_numbers(grid, "circular")

    everywhere, own_bands = band >= 0, [band == DATASETS.index(m.dataset) + 1 for m in models]

    def excess(model: SyntheticModel, label: int, inside: Tensor, among: Tensor) -> float:
        adcs = grid.from_map(model.adcs[label]).double()
        return float(adcs[among & inside].mean() - adcs[among & ~inside].mean())

    yield Claim(
        "c3_adcs",
        "C3's ADCS is high in its band.",
        "its mean there, less its mean elsewhere",
        Estimate.mean(
            excess(m, 3, own, everywhere) for m, own in zip(models, own_bands, strict=True)
        ),
        0,
        "sets of images",
    )
    yield Claim(
        "c0_adcs",
        "C0's ADCS is high at its pattern.",
        "its mean there, less its mean elsewhere",
        Estimate.mean(excess(model, 0, pattern, everywhere) for model in models),
        0,
        "sets of images",
    )
    yield Claim(
        "c3_dots",
        "C3's ADCS has dots at the pattern's frequencies.",
        "outside its band, its mean there less its mean elsewhere",
        Estimate.mean(
            excess(m, 3, pattern, ~own) for m, own in zip(models, own_bands, strict=True)
        ),
        0,
        "sets of images",
    )
