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
_LEARNED_SHARE = 0.9  # of the best F1 of any class, at which a class counts as learned


class Probe:
    """Rates a copy of the model on a fixed sample, so that watching doesn't change the training."""

    def __init__(self, images: ImageSet, settings: DynamicsSettings, seed: int) -> None:
        self.settings = settings
        self.images = images.subset(
            sample_each_class(images.labels, settings.per_class, "probe", seed)
        )
        low = low_pass(frequency_grid(*images.shape[1:]), settings.cutoff)
        self.masks = {"original": torch.ones_like(low), "low_pass": low, "high_pass": ~low}

    def due(self, iteration: int) -> bool:
        """Return whether the model is to be measured after this `iteration`, counted from 1."""
        if iteration > self.settings.iterations:
            return False
        is_early = iteration < self.settings.every  # the first steps decide the order of learning
        return is_early or iteration % self.settings.every == 0

    @torch.no_grad()
    def measure(self, module: nn.Module, batch: Tensor, iteration: int) -> list[dict[str, Any]]:
        """Return a row of `COLUMNS` for each filter and class, with the rates of `module` now.

        Batch norm's running statistics lag some 30 iterations behind the weights, and early rates
        would show only that lag. The copy takes its statistics from the training `batch` instead.
        """
        watched = copy.deepcopy(module)
        with torch.random.fork_rng([batch.device] if batch.is_cuda else []):
            update_bn([batch], watched)
        watched.eval()
        class_names = self.images.class_names
        rows = []
        for filter_name in self.settings.filters:
            predicted = self._predict(watched, self.masks[filter_name], batch.device)
            precision, recall, f1, _ = precision_recall_fscore_support(
                self.images.labels, predicted, labels=range(len(class_names)), zero_division=0
            )
            for label, class_name in enumerate(class_names):
                rows.append(
                    {
                        "iteration": iteration,
                        "filter": filter_name,
                        "class": class_name,
                        "precision": float(precision[label]),
                        "recall": float(recall[label]),
                        "f1": float(f1[label]),
                    }
                )
        return rows

    def _predict(self, module: nn.Module, mask: Tensor, device: torch.device) -> Tensor:
        """Return the class predicted for each probe image, with only the frequencies `mask`."""
        predictions = []
        for batch in self.images.batches():
            logits = module(filtered(batch.float().to(device), mask))
            predictions.append(logits.argmax(1).cpu())
        return torch.cat(predictions)


def learning_order(dynamics: pd.DataFrame) -> pd.DataFrame:
    """Return, for each filter, the classes in the order in which they were learned.

    A class is learned at the first probe where its F1 reaches 0.9 of the best F1 that any class
    reaches. Ties, and classes that never get there, are ordered by their mean F1.
    """
    rows = []
    for filter_name, table in dynamics.groupby("filter", sort=False):
        threshold = _LEARNED_SHARE * table["f1"].max()
        for class_name, curve in table.groupby("class", sort=False):
            is_learned = (curve["f1"] >= threshold) & (curve["f1"] > 0)
            learned_at = curve.loc[is_learned, "iteration"].min()
            rows.append((filter_name, class_name, learned_at, curve["f1"].mean()))
    order = pd.DataFrame(rows, columns=["filter", "class", "learned_at", "mean_f1"])
    order = order.sort_values(["filter", "learned_at", "mean_f1"], ascending=[True, True, False])
    return order.assign(rank=order.groupby("filter").cumcount() + 1).reset_index(drop=True)
