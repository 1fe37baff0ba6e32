"""He et al.'s networks for CIFAR-10, with the layer names of Idelbayev's weights."""

from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.utils.errors import InputError

_INPUTS = Preprocessing(size=(32, 32), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.added = (outputs - inputs) // 2

    def forward(self, x: Tensor) -> Tensor:
        body: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        if self.added:
            x = nn.functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added, self.added))
        return (body + x).relu()


def cifar_module(depth: int) -> nn.Module:
    module = nn.Sequential()
    module.conv1, module.bn1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16)
    module.relu = nn.ReLU()
    for stage, (inputs, width) in enumerate(((16, 16), (16, 32), (32, 64)), 1):
        blocks = (_Block(width if n else inputs, width) for n in range((depth - 2) // 6))
        module.add_module(f"layer{stage}", nn.Sequential(*blocks))
    module.pool, module.flat = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    module.linear = nn.Linear(64, 10)
    return module


def cifar_resnet(path: Path) -> Classifier:
    """The depth follows from the weights in the safetensors file."""
    try:
        weights = safetensors.torch.load_file(path)
        depth = sum(name.endswith(("conv1.weight", "conv2.weight")) for name in weights) + 1
        (module := cifar_module(depth)).load_state_dict(weights)
    except (OSError, RuntimeError, safetensors.SafetensorError):
        raise InputError(
            f"{path} is missing, or isn't a CIFAR-10 ResNet's weights. Set reproduction.data to "
            "the folder that docs/experiments.md describes, or run --tags synthetic, which needs "
            "no files."
        ) from None
    return Classifier(module.eval(), _INPUTS, f"ResNet-{depth}")
