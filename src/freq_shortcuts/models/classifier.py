"""A model together with its preprocessing and its classes."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import Tensor, nn

from freq_shortcuts.images.preprocessing import Preparation, Preprocessing
from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, module_source
from freq_shortcuts.utils.storage import read_tensors, write_tensors

Model = Callable[[Tensor], Tensor]


def module_fingerprint(module: nn.Module) -> str:
    """Return a digest of the weights, the structure, and the source of layers not from torch."""
    defined_in = {type(layer).__module__ for layer in module.modules()}
    sources = [module_source(name) for name in defined_in if not name.startswith("torch.")]
    code = sorted(source for source in sources if source)
    state = module.state_dict()
    weights = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    structure = re.sub(r" at 0x\w+", "", repr(module))  # addresses change from run to run
    return fingerprint(weights, structure, code)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A network with its preprocessing and classes. Calling it maps normalised inputs to logits.

    Args:
        module: the network.
        preprocessing: how a picture becomes its input.
        name: what reports and messages call it.
        output_names: for each output, the names by which a class folder may refer to it.
        architecture: how to build the module again, if it was trained here.
        records: the tables of its training, if it was trained here.
        from_library: whether the module's code follows from its name.
        origin: a fingerprint of what else the module was loaded from.
        natural_order: whether it numbers class folders as timm's training script does.
        exclusive: whether it is known to be trained with a softmax.
        published: whether its weights are a library's, and not the user's own.
        model_labelled: whether it was trained on labels that a reference model gave.
        adapted_on: the keys of the shifted images that a mitigation has trained it on.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 8, 2))
        >>> preprocessing = fs.Preprocessing(size=8, mean=0.5, std=0.25)
        >>> classifier = fs.Classifier(module, preprocessing, "linear", (("cat",), ("dog",)))
        >>> classifier(torch.zeros(5, 3, 8, 8)).shape
        torch.Size([5, 2])
    """

    module: nn.Module
    preprocessing: Preparation
    name: str
    output_names: tuple[tuple[str, ...], ...] = ()
    architecture: Architecture | None = None
    records: dict[str, pd.DataFrame] = field(default_factory=dict)
    from_library: bool = False
    origin: str = ""
    natural_order: bool = False
    exclusive: bool = False
    published: bool = False
    model_labelled: bool = False
    adapted_on: tuple[int, ...] = ()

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
        """Return whether its code is ours or a library's.

        If not, the same `fingerprint` may go with other answers.
        """
        return self.from_library or self.architecture is not None

    @property
    def storable(self) -> bool:
        """Return whether `save` can write it."""
        return self.architecture is not None and isinstance(self.preprocessing, Preprocessing)

    @property
    def adaptation(self) -> dict[str, Any]:
        """Return what a file of its weights must tell a later audit about its training."""
        return {"model_labelled": self.model_labelled, "adapted_on": self.adapted_on}

    def with_adaptation(self, content: Mapping[str, Any]) -> Self:
        """Return a copy with any `adaptation` that a file's `content` holds."""
        return replace(
            self,
            model_labelled=content.get("model_labelled", False),
            adapted_on=tuple(content.get("adapted_on", ())),
        )

    def fingerprint(self) -> str:
        """Return a digest of the module, its preprocessing and its classes."""
        conventions = (self.preprocessing, self.output_names, self.natural_order)
        if self.code_is_known:
            return fingerprint(self.module.state_dict(), repr(self.module), *conventions)
        return fingerprint(module_fingerprint(self.module), self.origin, *conventions)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a classifier that was trained here to the safetensors file `path`."""
        if self.architecture is None or not isinstance(self.preprocessing, Preprocessing):
            raise InputError(f"{self.name} was not trained here. Refer to it by its name.")
        content = {
            "name": self.name,
            "architecture": self.architecture.model_dump(),
            "preprocessing": self.preprocessing.model_dump(),
            "output_names": self.output_names,
            "records": {name: table.to_dict("list") for name, table in self.records.items()},
            **self.adaptation,
        }
        write_tensors(Path(path), "classifier", self.module.state_dict(), content)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the classifier that `save` wrote to `path`, in evaluation mode."""
        weights, content = read_tensors(path, "classifier")
        architecture = Architecture.parse(content["architecture"])
        preprocessing = Preprocessing.parse(content["preprocessing"])
        names = tuple(tuple(aliases) for aliases in content["output_names"])
        untrained = architecture.changed({"pretrained": False})  # so that nothing is downloaded
        module = untrained.build(preprocessing.shape, len(names))
        module.load_state_dict(weights)
        records = {name: pd.DataFrame(table) for name, table in content["records"].items()}
        classifier = cls(
            module.eval(), preprocessing, content["name"], names, architecture, records
        )
        return classifier.with_adaptation(content)
