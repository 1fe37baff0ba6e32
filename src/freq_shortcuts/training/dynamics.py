"""Learning dynamics: per-class rates on a probe set while the model trains."""

import copy
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import precision_recall_fscore_support
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import low_pass
from freq_shortcuts.training.settings import DynamicsSettings

COLUMNS = ["iteration", "filter", "class", "precision", "recall", "f1"]
_LEARNED_SHARE = 0.9


class Probe:
    """Rates a copy of the model, so that watching doesn't change the training."""

    def __init__(self, images: ImageSet, settings: DynamicsSettings, seed: int) -> None:
        self.settings = settings
        self.images = images.subset(
            sample_each_class(images.labels, settings.per_class, "probe", seed)
        )
        low = low_pass(frequency_grid(*images.shape[1:]), settings.cutoff)
        self.masks = {"original": torch.ones_like(low), "low_pass": low, "high_pass": ~low}

    def due(self, iteration: int) -> bool:
        early = iteration < self.settings.every  # the first steps decide the order of learning
        return iteration <= self.settings.iterations and (
            early or iteration % self.settings.every == 0
        )

    @torch.no_grad()
    def measure(self, module: nn.Module, batch: Tensor, iteration: int) -> list[dict[str, Any]]:
        """Rows of `COLUMNS`.

        Batch norm's running statistics lag some 30 iterations behind the weights, and early rates
        would show only that lag. The copy takes its statistics from the training `batch` instead.
        """
        watched = copy.deepcopy(module)
        with torch.random.fork_rng([batch.device] if batch.is_cuda else []):
            update_bn([batch], watched)
        watched.eval()
        names, rows = self.images.class_names, []
        for name in self.settings.filters:
            batches = (
                filtered(b.float().to(batch.device), self.masks[name])
                for b in self.images.batches()
            )
            predicted = torch.cat([watched(inputs).argmax(1).cpu() for inputs in batches])
            rates = precision_recall_fscore_support(
                self.images.labels, predicted, labels=range(len(names)), zero_division=0
            )
            for class_name, *values in zip(names, *rates[:3], strict=True):
                row = (iteration, name, class_name, *map(float, values))
                rows.append(dict(zip(COLUMNS, row, strict=True)))
        return rows


def learning_order(dynamics: pd.DataFrame) -> pd.DataFrame:
    """For each filter, the classes in the order in which they were learned.

    A class is learned at the first probe where its F1 reaches 0.9 of the best F1 that any class
    reaches. Ties, and classes that never get there, are ordered by their mean F1.
    """
    rows = []
    for name, table in dynamics.groupby("filter", sort=False):
        bar = _LEARNED_SHARE * table["f1"].max()
        for class_name, curve in table.groupby("class", sort=False):
            reached = curve.loc[(curve["f1"] >= bar) & (curve["f1"] > 0), "iteration"]
            rows.append((name, class_name, reached.min(), curve["f1"].mean()))
    order = pd.DataFrame(rows, columns=["filter", "class", "learned_at", "mean_f1"])
    order = order.sort_values(["filter", "learned_at", "mean_f1"], ascending=[True, True, False])
    return order.assign(rank=order.groupby("filter").cumcount() + 1).reset_index(drop=True)
