"""The supplement's claims about its synthetic datasets."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from freq_shortcuts.images.synthetic import DATASETS, SIZE, special_pattern
from freq_shortcuts.paper.filtered_sets import BANDS
from freq_shortcuts.reproduction.band_stops import changes, kept
from freq_shortcuts.reproduction.estimates import Claim, Estimate
from freq_shortcuts.reproduction.synthetic import ARCHITECTURES, BASELINE, SyntheticModel
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import band_numbers, top_mask
from freq_shortcuts.training.dynamics import learning_order

# The labels of the synthetic classes.
_C0 = 0
_C1 = 1
_C2 = 2
_C3 = 3
_PATTERN_FREQUENCIES_PER_BAND = 2  # if C0's eight are divided evenly among the four bands
_DFM_TOP = 0.05  # the middle one of the paper's three sizes of DFM


def synthetic_claims(models: Sequence[SyntheticModel]) -> Iterator[Claim]:
    """Yield each claim about the synthetic datasets, with its measure if it has one.

    Only the variants that keep to the paper's set-up count, and for the images only the baseline.
    """
    as_in_the_paper = [model for model in models if model.variant in ARCHITECTURES]
    baselines = [model for model in models if model.variant == BASELINE]
    yield from _claims_about_learning(as_in_the_paper)
    yield _pattern_is_divided_evenly()
    yield from _claims_about_band_stops(as_in_the_paper)
    yield _dfm_holds_the_pattern(as_in_the_paper)
    yield from _claims_about_adcs(baselines)
    yield Claim(
        name="people",
        claim="People can tell C0 and C3 by eye, but not C1 from C2.",
        measured="no study",
    )


def _claims_about_learning(models: Sequence[SyntheticModel]) -> Iterator[Claim]:
    """Yield the claims about which classes the models learn, and in what order."""
    orders = [learning_order(model.dynamics) for model in models]
    learned_first = [order["class"][0] for order in orders]
    highest_f1 = [order.nlargest(1, "mean_f1")["class"].item() for order in orders]
    yield Claim(
        name="c3_first",
        claim="C3 is learned first.",
        measured="the share of models in which it is",
        estimate=Estimate.share(class_name == "C3" for class_name in learned_first),
        bar=0.5,
        cases="models",
    )
    yield Claim(
        name="c3_highest",
        claim="C3 has the highest F1 in the first 500 iterations.",
        measured="the share of models in which its mean F1 is the highest",
        estimate=Estimate.share(class_name == "C3" for class_name in highest_f1),
        bar=0.5,
        cases="models",
    )
    yield Claim(
        name="c1_c2",
        claim="Networks tell C1 from C2.",
        measured="the lower of their two recalls",
        estimate=Estimate.mean(min(model.recall[_C1], model.recall[_C2]) for model in models),
        bar=0.5,
        cases="models",
    )


def _pattern_is_divided_evenly() -> Claim:
    """Return the claim that each square band holds as much of C0's pattern as the others."""
    bands_of_pattern = band_numbers(frequency_grid(SIZE, SIZE), "square")[special_pattern()]
    counts = torch.bincount(bands_of_pattern)[1:]  # there is no band 0
    share = float((counts == _PATTERN_FREQUENCIES_PER_BAND).double().mean())
    return Claim(
        name="even_pattern",
        claim="The band-stop filters divide C0's pattern evenly.",
        measured="the share of square bands that hold two of its eight frequencies",
        estimate=Estimate(share, low=share, high=share, count=len(BANDS)),  # it is exact
        bar=0.75,  # which only all four bands exceed
        cases="bands",
    )


def _claims_about_band_stops(models: Sequence[SyntheticModel]) -> Iterator[Claim]:
    """Yield the claims that recall mostly stays when only two bands are kept."""
    changes_by_model = [changes(model) for model in models]
    yield Claim(
        name="two_bands",
        claim="Two of the four bands are mostly enough.",
        measured="the share of band-stop tests that move a class's recall by at most 10 points",
        estimate=Estimate.mean(kept(change) for change in changes_by_model),
        bar=0.5,
        cases="models",
    )
    yield Claim(
        name="c0_kept",
        claim="C0's recall mostly stays.",
        measured="the same share, for C0",
        estimate=Estimate.mean(kept(change["C0"]) for change in changes_by_model),
        bar=0.5,
        cases="models",
    )


def _dfm_holds_the_pattern(models: Sequence[SyntheticModel]) -> Claim:
    """Return the claim that in every architecture, C0's DFM holds most of its pattern."""
    grid = frequency_grid(SIZE, SIZE)
    pattern = special_pattern()
    shares = []
    for model in models:
        dfm = top_mask(grid.from_map(model.scores[_C0]), grid.size_of(_DFM_TOP))
        shares.append(float(dfm[pattern].double().mean()))
    return Claim(
        name="c0_pattern",
        claim="Architectures alike take a shortcut in the spectrum.",
        measured="the share of C0's pattern that its top-5% DFM holds",
        estimate=Estimate.share(shares),
        bar=0.5,
        cases="models",
    )


def _claims_about_adcs(models: Sequence[SyntheticModel]) -> Iterator[Claim]:
    """Yield the claims about where C3's and C0's ADCS is high, in each model's training images."""
    grid = frequency_grid(SIZE, SIZE)
    pattern = special_pattern()
    bands = band_numbers(grid, "circular")
    c3_in_band = []
    c0_at_pattern = []
    c3_at_pattern = []
    for model in models:
        c0_adcs = grid.from_map(model.adcs[_C0]).double()
        c3_adcs = grid.from_map(model.adcs[_C3]).double()
        in_c3_band = bands == DATASETS.index(model.dataset) + 1
        c3_in_band.append(_excess(c3_adcs, in_c3_band))
        c0_at_pattern.append(_excess(c0_adcs, pattern))
        c3_at_pattern.append(_excess(c3_adcs[~in_c3_band], pattern[~in_c3_band]))

    yield Claim(
        name="c3_adcs",
        claim="C3's ADCS is high in its band.",
        measured="its mean there, less its mean elsewhere",
        estimate=Estimate.mean(c3_in_band),
        bar=0,
        cases="sets of images",
    )
    yield Claim(
        name="c0_adcs",
        claim="C0's ADCS is high at its pattern.",
        measured="its mean there, less its mean elsewhere",
        estimate=Estimate.mean(c0_at_pattern),
        bar=0,
        cases="sets of images",
    )
    yield Claim(
        name="c3_dots",
        claim="C3's ADCS has dots at the pattern's frequencies.",
        measured="outside its band, its mean there less its mean elsewhere",
        estimate=Estimate.mean(c3_at_pattern),
        bar=0,
        cases="sets of images",
    )


def _excess(values: Tensor, inside: Tensor) -> float:
    """Return the mean of `values` where the mask `inside` is true, less their mean elsewhere."""
    return float(values[inside].mean() - values[~inside].mean())
