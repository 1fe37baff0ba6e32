"""He et al.'s networks for CIFAR-10, with the layer names of Idelbayev's weights."""

from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.utils.errors import InputError

# The weights expect ImageNet's mean and standard deviation.
_INPUTS = Preprocessing(size=(32, 32), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


class _Block(nn.Module):
    """A basic block. One that doubles the channels also halves each side.

    Its skip connection has no weights: it subsamples, and pads the channels with zeros.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride=stride, padding=1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.channel_padding = (outputs - inputs) // 2  # at each end

    def forward(self, x: Tensor) -> Tensor:
        body: Tensor = self.bn1(self.conv1(x)).relu()
        body = self.bn2(self.conv2(body))
        if self.channel_padding:
            padding = (0, 0, 0, 0, self.channel_padding, self.channel_padding)
            x = nn.functional.pad(x[:, :, ::2, ::2], padding)
        return (body + x).relu()


def cifar_module(depth: int) -> nn.Module:
    """Return an untrained network of `depth` layers with weights, such as 20 or 56."""
    # Beside the first and the last layer, there are three stages of blocks of two layers.
    blocks_per_stage = (depth - 2) // 6
    module = nn.Sequential()
    module.conv1 = nn.Conv2d(3, 16, 3, padding=1, bias=False)
    module.bn1 = nn.BatchNorm2d(16)
    module.relu = nn.ReLU()
    inputs = 16
    for stage, outputs in enumerate((16, 32, 64), start=1):
        blocks = nn.Sequential()
        for _ in range(blocks_per_stage):
            blocks.append(_Block(inputs, outputs))
            inputs = outputs
        module.add_module(f"layer{stage}", blocks)
    module.pool = nn.AdaptiveAvgPool2d(1)
    module.flat = nn.Flatten()
    module.linear = nn.Linear(64, 10)
    return module


def cifar_resnet(path: Path) -> Classifier:
    """Return the classifier in a safetensors file. Its depth follows from the weights."""
    try:
        weights = safetensors.torch.load_file(path)
        convolutions = [name for name in weights if name.endswith(("conv1.weight", "conv2.weight"))]
        depth = len(convolutions) + 1  # with the linear layer
        module = cifar_module(depth)
        module.load_state_dict(weights)
    except (OSError, RuntimeError, safetensors.SafetensorError):
        raise InputError(
            f"{path} is missing, or isn't a CIFAR-10 ResNet's weights. Set reproduction.data to "
            "the folder that docs/experiments.md describes, or run --tags synthetic, which needs "
            "no files."
        ) from None
    return Classifier(module.eval(), _INPUTS, f"ResNet-{depth}")
