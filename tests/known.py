"""Models and images whose right answers are known."""

import numpy as np
import torch
from PIL import Image
from torch import nn

CUES = ((3, 5), (-6, 2))


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def small_net(channels=3, classes=3, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(channels, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.Tanh(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(16, classes),
    ).eval()


def wave(u, v, size, phase):
    down, across = torch.meshgrid(*[torch.arange(size) / size] * 2, indexing="ij")
    return torch.cos(2 * torch.pi * (u * down + v * across) + phase.view(-1, 1, 1, 1))


class Detector(nn.Module):
    """Class 0 is amplitude at the `CUES`. Classes 1 and 2 are a bright left or right half."""

    def forward(self, images):
        spectrum = torch.fft.fft2(images.mean(1), norm="forward")
        cue = sum((spectrum[:, u, v].abs().square() + 1e-12).sqrt() for u, v in CUES)
        left, right = (half.mean((1, 2, 3)) for half in images.chunk(2, 3))
        return torch.stack([80 * cue - 5, 3 * (left - right), 3 * (right - left)], 1)


def detector_task(per_class=50, size=16, seed=0):
    rng = seeded(seed)
    labels = torch.arange(3).repeat_interleave(per_class)
    images = 0.2 * torch.randn(len(labels), 1, size, size, generator=rng)
    bright_left = (labels == 1) | ((labels == 0) & (torch.arange(len(labels)) % 2 == 0))
    images[bright_left, ..., : size // 2] += 1
    images[~bright_left, ..., size // 2 :] += 1
    for u, v in CUES:
        images[:per_class] += 0.2 * wave(u, v, size, 7 * torch.rand(per_class, generator=rng))
    return Detector(), images - 0.5, labels


def write_detector_folders(root, seed=0):
    """The `Detector`'s images as files, for a mean of 0.5 and a std of 0.25."""
    _, images, labels = detector_task(per_class=30, seed=seed)
    for number, (image, label) in enumerate(zip(images, labels.tolist(), strict=True)):
        (folder := root / ("cue", "left", "right")[label]).mkdir(parents=True, exist_ok=True)
        pixels = ((0.25 * image[0] + 0.5) * 255).round().clamp(0, 255).to(torch.uint8)
        Image.fromarray(pixels.numpy()).save(folder / f"{number}.png")
    return root


def write_folders(root, classes, count, size=16, seed=0, prefix=""):
    """Class folders of noisy pictures, each class in a colour of its own."""
    rng = np.random.default_rng(seed)
    for number, name in enumerate(classes):
        (root / name).mkdir(parents=True, exist_ok=True)
        colour = np.array([60 + 130 * (number >> bit & 1) for bit in range(3)]) + 5 * number
        for image in range(count):
            pixels = (colour + rng.normal(0, 20, (size, size, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(root / name / f"{prefix}{image}.png")
    return root


def scenes(classes, per_class, size=32, seed=0):
    """RGB in [0, 1], with a photo's spectrum. Class 1 is bright on the left, and 2 on the right."""
    rng, labels = seeded(seed), torch.arange(classes).repeat_interleave(per_class)
    radius = torch.hypot(torch.fft.fftfreq(size)[:, None], torch.fft.rfftfreq(size)) + 0.03
    noise = torch.randn(len(labels), 4, size, size, generator=rng)
    slopes = 1.2 + 0.25 * torch.rand(len(labels), 1, 1, 1, generator=rng)
    fields = torch.fft.irfft2(torch.fft.rfft2(noise) / radius**slopes, s=(size, size))
    fields = fields - fields.mean((2, 3), keepdim=True)
    fields = fields / fields.std((2, 3), keepdim=True)
    left = torch.where(labels == 0, torch.arange(len(labels)) % 2 == 0, labels == 1)
    slope = torch.linspace(0.17, -0.17, size) * (2 * left.view(-1, 1, 1, 1) - 1)
    return (0.5 + 0.08 * fields[:, :1] + 0.03 * fields[:, 1:] + slope).clamp(0, 1), labels
