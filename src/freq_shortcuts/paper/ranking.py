"""Frequencies in order of their scores, and how much of that order is chance."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.spectrum.masks import ranking, top_mask
from freq_shortcuts.utils.fingerprints import generator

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
