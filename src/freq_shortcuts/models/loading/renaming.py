"""Weights under names that their library changes when it loads them."""

import copy
import re
import sys
from typing import Any

from torch import Tensor, nn

from freq_shortcuts.models.loading.libraries import quiet_transformers

_NESTING = re.compile(r"^((state_dict|model_state_dict|model_state|model|module)\.)+")
_DENSE_LAYER = re.compile(r"(denselayer\d+\.(?:norm|relu|conv))\.([12]\.)")


def renamed(module: nn.Module, saved: dict[str, Tensor]) -> dict[str, Tensor]:
    """As the library of `module` would name them. It may fail in any way, if they don't fit."""
    home, weights = type(module).__module__, {_NESTING.sub("", k): v for k, v in saved.items()}
    if home.startswith("transformers."):
        return _by_transformers(module, weights)
    if home.startswith("timm."):
        return dict(sys.modules[home].checkpoint_filter_fn(weights, module))
    return {_DENSE_LAYER.sub(r"\1\2", name): tensor for name, tensor in weights.items()}


@quiet_transformers()
def _by_transformers(module: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    config = copy.deepcopy(module.config)
    heads = [t for name, t in weights.items() if re.search(r"classifier(\.\d)?\.bias$", name)]
    config.num_labels = len(heads[-1]) if heads else config.num_labels
    built, notes = type(module).from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    found = {name: t for name, t in built.state_dict().items() if name not in notes["missing_keys"]}
    return found | {name: weights[name] for name in notes["unexpected_keys"] if name in weights}
