"""Weights under names that their library changes when it loads them."""

import copy
import re
import sys
from typing import Any

from torch import Tensor, nn

from freq_shortcuts.models.loading.libraries import quiet_transformers

# The keys under which a checkpoint nests the weights, as prefixes of their names.
_NESTING = re.compile(r"^((state_dict|model_state_dict|model_state|model|module)\.)+")
# torchvision's DenseNet calls `norm1` what its older files call `norm.1`.
_DENSE_LAYER = re.compile(r"(denselayer\d+\.(?:norm|relu|conv))\.([12]\.)")
_HEAD_BIAS = re.compile(r"classifier(\.\d)?\.bias$")  # in a classifier of transformers


def renamed(module: nn.Module, saved: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the `saved` weights under the names that the library of `module` would give them.

    It may fail in any way, if they don't fit.
    """
    defined_in = type(module).__module__
    weights = {_NESTING.sub("", name): tensor for name, tensor in saved.items()}
    if defined_in.startswith("transformers."):
        return _renamed_by_transformers(module, weights)
    if defined_in.startswith("timm."):
        return dict(sys.modules[defined_in].checkpoint_filter_fn(weights, module))
    return {_DENSE_LAYER.sub(r"\1\2", name): tensor for name, tensor in weights.items()}


@quiet_transformers()
def _renamed_by_transformers(module: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights as transformers names them, by loading them into a model like `module`.

    Those that it has no place for keep their names.
    """
    config = copy.deepcopy(module.config)
    head_biases = [tensor for name, tensor in weights.items() if _HEAD_BIAS.search(name)]
    config.num_labels = len(head_biases[-1]) if head_biases else config.num_labels
    model, loading_info = type(module).from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    missing = loading_info["missing_keys"]
    loaded = {name: tensor for name, tensor in model.state_dict().items() if name not in missing}
    unused = {name: weights[name] for name in loading_info["unexpected_keys"] if name in weights}
    return loaded | unused
