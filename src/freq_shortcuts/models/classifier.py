"""A model together with its preprocessing and its classes."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd
from torch import Tensor, nn

from freq_shortcuts.images.preprocessing import Preparation, Preprocessing
from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, module_source
from freq_shortcuts.utils.storage import read_tensors, write_tensors

Model = Callable[[Tensor], Tensor]


def module_fingerprint(module: nn.Module) -> str:
    """Of the weights, the structure, and the source files of layers that aren't torch's own."""
    homes = {type(layer).__module__ for layer in module.modules()}
    code = sorted(filter(None, (module_source(name) for name in homes if name[:6] != "torch.")))
    weights = {name: v for name, v in module.state_dict().items() if isinstance(v, Tensor)}
    return fingerprint(weights, re.sub(r" at 0x\w+", "", repr(module)), code)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Calling it maps normalised inputs to logits.

    `output_names` holds, for each output, the names by which a class folder may refer to it.
    A model trained here also has its `architecture`, and the `records` of its training.
    `from_library` marks a module whose code follows from its name, and `origin` is a fingerprint of
    what else a module was loaded from.
    """

    module: nn.Module
    preprocessing: Preparation
    name: str
    output_names: tuple[tuple[str, ...], ...] = ()
    architecture: Architecture | None = None
    records: dict[str, pd.DataFrame] = field(default_factory=dict)
    from_library: bool = False
    origin: str = ""
    natural_order: bool = False  # whether it numbers class folders as timm's training script does
    exclusive: bool = False  # whether it is known to be trained with a softmax
    published: bool = False  # whether its weights are a library's, and not the user's own

    def __post_init__(self) -> None:
        if not isinstance(self.module, nn.Module):
            raise InputError(
                f"A Classifier wraps a torch.nn.Module, not a {type(self.module).__name__}. Put "
                "the call in a module's forward method."
            )

    def __call__(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.module(inputs)
        return logits

    @property
    def code_is_known(self) -> bool:
        """If not, the same `fingerprint` may go with other answers."""
        return self.from_library or self.architecture is not None

    @property
    def storable(self) -> bool:
        return self.architecture is not None and isinstance(self.preprocessing, Preprocessing)

    def fingerprint(self) -> str:
        known = (self.preprocessing, self.output_names, self.natural_order)
        if self.code_is_known:
            weights = self.module.state_dict()
            return fingerprint(weights, repr(self.module), *known)
        module = module_fingerprint(self.module)
        return fingerprint(module, self.origin, *known)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.architecture is None or not isinstance(self.preprocessing, Preprocessing):
            raise InputError(f"{self.name} was not trained here. Refer to it by its name.")
        content = {
            "name": self.name,
            "architecture": self.architecture.model_dump(),
            "preprocessing": self.preprocessing.model_dump(),
            "output_names": self.output_names,
            "records": {name: table.to_dict("list") for name, table in self.records.items()},
        }
        write_tensors(Path(path), "classifier", self.module.state_dict(), content)

    @classmethod
    def load(cls, path: Path) -> Self:
        weights, content = read_tensors(path, "classifier")
        architecture = Architecture.parse(content["architecture"])
        preprocessing = Preprocessing.parse(content["preprocessing"])
        names = tuple(tuple(aliases) for aliases in content["output_names"])
        module = architecture.changed({"pretrained": False}).build(preprocessing.shape, len(names))
        module.load_state_dict(weights)
        records = {name: pd.DataFrame(table) for name, table in content["records"].items()}
        return cls(module.eval(), preprocessing, content["name"], names, architecture, records)
