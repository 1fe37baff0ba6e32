"""What a search finds for one class."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.spectrum.masks import ranking, top_mask

RESAMPLES = 8


def resampling_weights(count: int, *seed: object) -> Tensor:
    """`[1 + RESAMPLES, count]`: weights of the plain mean, then of bootstrap means."""
    draws = torch.randint(count, (RESAMPLES, count), generator=generator("bootstrap", *seed))
    weights = torch.zeros(RESAMPLES, count).scatter_add(1, draws, torch.ones(RESAMPLES, count))
    return torch.cat([torch.ones(1, count), weights]).double() / count


@dataclass(frozen=True, eq=False)
class Ranking:
    """`stability[k - 1]` is the share of the top k that resampling the images leaves there."""

    scores: Tensor
    stability: Tensor

    @classmethod
    def of(cls, scores: Tensor) -> Self:
        """From `[1 + resamples, F]`: the scores, then those of each resample."""
        count = scores.shape[1]
        places = ranking(scores).argsort(dim=1)
        in_both_from = torch.maximum(places[:1], places[1:]).flatten()
        shared = torch.bincount(in_both_from, minlength=count).cumsum(0) / (len(scores) - 1)
        return cls(scores[0].clone(), shared / torch.arange(1, count + 1))

    def top(self, size: int) -> Tensor:
        return top_mask(self.scores, size)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A mask that may become a class's evidence. `scores [F]` order its frequencies."""

    search: str
    mask: Tensor
    scores: Tensor
    stability: float
    band: str = ""  # in words, if the mask is a band or a ring
    painted: Tensor | None = None  # see `Search`
    marked: bool = False  # whether the class's images stand out at just these frequencies


@dataclass(frozen=True, eq=False)
class Search:
    """One search's outcome for one class.

    `masks` are reported, by their share of the frequencies. `painted` holds, under the same keys,
    what the search finds for this class on the images of other classes.
    """

    masks: dict[float, Tensor]
    candidates: list[Candidate]
    painted: dict[float, Tensor]


def candidates_from(search: str, ranked: Ranking, sizes: list[int]) -> list[Candidate]:
    return [
        Candidate(search, ranked.top(size), ranked.scores, float(ranked.stability[size - 1]))
        for size in sizes
    ]


def candidate_sizes(count: int, steps: int) -> list[int]:
    """From 3 frequencies to a tenth of all `count`, evenly on a log scale."""
    largest = max(3, round(count / 10))
    sizes = torch.logspace(0, 1, steps, base=largest / 3, dtype=torch.float64) * 3
    return sorted({min(round(size), count) for size in sizes.tolist()})
