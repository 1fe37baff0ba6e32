"""A grid of experiments: datasets × architectures × augmentations × seeds."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from freq_shortcuts.base.config import Settings, merged, one_or_many
from freq_shortcuts.base.errors import listing
from freq_shortcuts.images.synthetic import DATASETS
from freq_shortcuts.training.settings import Augmentation

KEYS = ("dataset", "architecture", "augmentation", "seed")


class ImageFolders(Settings):
    """The keys are those of a single study."""

    train_images: str
    images: str
    stylised_images: str | None = None
    ood_images: str | None = None
    ood_class_map: str | dict[str, str] | None = None
    classes: str | tuple[str, ...] | None = None


def set_by_the_grid(values: Mapping[str, Any]) -> list[str]:
    """Those of the nested `values` that a cell would overwrite."""

    def holds(key: str) -> bool:
        level: Any = values
        for part in key.split("."):
            level = level.get(part) if isinstance(level, Mapping) else None
        return level is not None

    axes = ("dataset", "training.architecture.name", "training.augmentation", "seed", "model")
    return list(filter(holds, (*axes, *ImageFolders.model_fields)))


class Block(Settings):
    """Every combination of the four lists, with `settings` laid over the study's parameters."""

    datasets: tuple[str, ...] = Field(min_length=1)
    architectures: tuple[str | dict[str, Any], ...] = Field(min_length=1)
    augmentations: tuple[Augmentation, ...] = Field(default=("none",), min_length=1)
    seeds: tuple[int, ...] = Field(default=(0,), min_length=1)
    settings: dict[str, Any] = {}

    _one_or_many = field_validator(*(f"{key}s" for key in KEYS), mode="before")(one_or_many)

    @field_validator("settings")
    @classmethod
    def _leaves_the_axes_alone(cls, settings: dict[str, Any]) -> dict[str, Any]:
        nested = merged({}, settings)
        if taken := set_by_the_grid(nested) + [key for key in ("study", "grid") if key in nested]:
            raise ValueError(f"the grid itself sets {listing(taken)}. Remove that from settings")
        return nested


@dataclass(frozen=True)
class Cell:
    """One model to train and examine, with its block's `settings` and its own `choices`."""

    dataset: str
    architecture: str
    augmentation: str
    seed: int
    settings: dict[str, Any]
    choices: dict[str, Any]

    def changes(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """To the study's parameters. Those `typed` after --params win over the block's."""
        carry_on = {"audit": {"stop_near_chance": False}}  # one poor model mustn't end the grid
        return merged(merged(merged(carry_on, self.settings), typed), self.choices)

    @property
    def key(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in KEYS}

    @property
    def name(self) -> str:
        return ".".join(re.sub(r"[^\w-]+", "_", str(part)) for part in self.key.values())


class GridSettings(Settings):
    """See docs/experiments.md."""

    blocks: dict[str, Block] = Field(min_length=1)
    image_sets: dict[str, ImageFolders] = {}
    only: tuple[str, ...] = ()  # names of blocks or of datasets
    estimate_only: bool = False
    pipelines: tuple[str, ...] = ("__default__",)  # that each cell runs

    @field_validator("only", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value or ()

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if taken := [name for name in self.image_sets if name in DATASETS]:
            raise ValueError(f"{listing(taken)} is a synthetic dataset. Rename your image set")
        used = {name: None for block in self.blocks.values() for name in block.datasets}
        if unknown := [name for name in used if name not in (*DATASETS, *self.image_sets)]:
            raise ValueError(
                f"the dataset {listing(unknown)} is unknown. Use {listing(DATASETS)}, or "
                "declare it in grid.image_sets"
            )
        if unknown := [name for name in self.only if name not in (*self.blocks, *used)]:
            raise ValueError(
                f"only names {listing(unknown)}. Choose among {listing([*self.blocks, *used], 30)}"
            )
        self.cells()
        return self

    def cells(self) -> list[Cell]:
        """A cell that several blocks share is run once."""
        found: dict[str, Cell] = {}
        for name, block in self.blocks.items():
            for cell in self._cells_of(block):
                wanted = not self.only or name in self.only or cell.dataset in self.only
                if wanted and found.setdefault(cell.name.casefold(), cell) != cell:
                    raise ValueError(
                        f"the cell {cell.name} is declared twice, with different settings. Give "
                        "one of them another seed, or its image set another name"
                    )
        return list(found.values())

    def _cells_of(self, block: Block) -> Iterator[Cell]:
        axes = (block.datasets, block.architectures, block.augmentations, block.seeds)
        for dataset, architecture, augmentation, seed in itertools.product(*axes):
            options = {"name": architecture} if isinstance(architecture, str) else architecture
            training = {"architecture": options, "augmentation": augmentation}
            choices = {"seed": seed, "training": training}
            if dataset in self.image_sets:
                choices |= self.image_sets[dataset].model_dump()
            else:
                choices["dataset"] = dataset
            label = str(options.get("name")).removeprefix("timm:")
            label += f"-w{options['width']}" if "width" in options else ""
            label += "-pretrained" if options.get("pretrained") else ""
            yield Cell(dataset, label, augmentation, seed, block.settings, choices)
