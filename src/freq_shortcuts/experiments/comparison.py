"""The finished cells of a grid, and the measurements that the paper's claims are about."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.experiments.grid import KEYS, Cell
from freq_shortcuts.images.synthetic import DATASETS
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.masks import band_numbers, ring_means
from freq_shortcuts.training.dynamics import learning_order

NEAR_ZERO = 10  # points of Δ


@dataclass(frozen=True, eq=False)
class CellResult:
    """`samples` and `ood_samples` hold pixels in [0, 1]: by class, and by class and rendition."""

    cell: Cell
    findings: Outcome
    dynamics: pd.DataFrame
    deltas: pd.DataFrame
    samples: dict[str, Tensor]
    ood_samples: dict[str, dict[str, Tensor]]

    @property
    def adcs(self) -> Tensor:
        assert self.findings.adcs is not None  # a grid always has the paper's measures
        return self.findings.adcs

    @property
    def synthetic(self) -> bool:
        return self.cell.dataset in DATASETS


Results = Sequence[CellResult]


def stacked(results: Results, table_of: Callable[[CellResult], pd.DataFrame]) -> pd.DataFrame:
    """Each cell's table, one below the other, with the cell's key in front."""
    table = pd.concat([table_of(r).assign(**r.cell.key) for r in results], ignore_index=True)
    return table[[*KEYS, *(column for column in table if column not in KEYS)]]


def model_names(results: Results) -> list[str]:
    """For the cells of one dataset: the architecture, and what else tells them apart."""
    varying = [k for k in KEYS[2:] if len({r.cell.key[k] for r in results}) > 1]
    return [
        r.cell.architecture
        + f" + {r.cell.augmentation}" * ("augmentation" in varying)
        + f", seed {r.cell.seed}" * ("seed" in varying)
        for r in results
    ]


def summary(results: Results) -> pd.DataFrame:
    def row(result: CellResult) -> pd.DataFrame:
        verdicts = result.findings.verdicts
        flags = {name: verdicts["verdict"] == name for name in ("shortcut", "fallback")}
        flags["paper_rule"] = verdicts["paper_rule"]
        names = {name: ", ".join(verdicts["class"][flag]) for name, flag in flags.items()}
        about = {"accuracy": result.findings.about["accuracy"]}
        return pd.DataFrame([about | names | {"scores": result.findings.scored}])

    return stacked(results, row)


def learning_orders(results: Results) -> pd.DataFrame:
    """A row for each cell and filter, with the classes from first to last."""

    def rows(result: CellResult) -> pd.DataFrame:
        order = learning_order(result.dynamics)
        when = order["learned_at"].map(lambda n: "never" if pd.isna(n) else f"{n:.0f}")
        steps = order.assign(order=order["class"] + " (" + when + ")").groupby("filter")
        return steps.agg(first=("class", "first"), order=("order", ", ".join)).reset_index()

    return stacked(results, rows)


def band_stop_summary(deltas: pd.DataFrame) -> pd.DataFrame:
    """How far each class's recall moves on the band-stop sets, which `deltas` hold by `shape`."""
    sets = [*KEYS, "shape", "test_set", "class"]
    own = deltas["delta"].where(deltas["class"] == deltas["predicted"], 0.0)
    groups = own.groupby([deltas[column] for column in sets]).sum().groupby(["shape", "class"])
    table = groups.agg(["count", "median", "min", "max"]).rename(columns={"count": "test_sets"})
    near = groups.agg(lambda delta: (delta.abs() <= NEAR_ZERO).mean())
    return table.assign(**{f"share_within_{NEAR_ZERO}": near}).reset_index()


def adcs_by_band(adcs: Tensor, class_names: Sequence[str]) -> pd.DataFrame:
    """Each class's mean ADCS in each circular band."""
    grid = grid_of(adcs)
    values, band = grid.from_map(adcs), band_numbers(grid, "circular")
    means = {f"B{b}": values[:, band == b].mean(1).tolist() for b in (1, 2, 3, 4)}
    return pd.DataFrame({"class": class_names} | means)


def share_on_axes(masks: Tensor) -> dict[str, float]:
    """Of the frequencies in `masks [K, H, W]`, those of horizontal or vertical stripes.

    Low rings lie mostly on the axes, so `expected` is for masks shuffled within their rings.
    """
    grid = grid_of(masks)
    on_axes = ((grid.u == 0) | (grid.v == 0)).double()
    weight = grid.from_map(masks).double().sum(0) / grid.from_map(masks).sum()
    return {
        "on_axes": float(weight @ on_axes),
        "expected": float(weight @ ring_means(grid, on_axes)),
    }


def mask_overlaps(masks: dict[str, Tensor]) -> pd.DataFrame:
    """For each pair of models, the share that their masks `[K, H, W]` have in common."""
    rows = []
    for (first, a), (second, b) in itertools.combinations(masks.items(), 2):
        if a.shape == b.shape:
            a, b = (grid_of(m).from_map(m).double() for m in (a, b))
            shared, own = a @ b.T / a.sum(1, keepdim=True), torch.eye(len(a), dtype=torch.bool)
            means = (shared[own].mean(), shared[~own].mean(), a.mean())
            rows.append((first, second, *map(float, means)))
    return pd.DataFrame(rows, columns=["model", "other", "same_class", "other_class", "chance"])
