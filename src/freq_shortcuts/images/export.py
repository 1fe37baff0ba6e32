"""Writing an image set as class folders of PNG files."""

import re
from pathlib import Path

import torch
from PIL import Image

from freq_shortcuts.base.folders import result_folder
from freq_shortcuts.images.image_set import ImageSet

_UNFIT = re.compile(
    r'[\x00-\x1f/\\:*?"<>|]|^\.'
)  # in a folder's name; a list's labels may hold them


def write_class_folders(images: ImageSet | None, folder: Path) -> None:
    """Replace the images that an earlier call wrote in `folder`."""
    with result_folder(folder) as scratch:
        for number in range(len(images) if images else 0):
            assert images
            pixels = (images.pixels(slice(number, number + 1))[0] * 255).round().to(torch.uint8)
            name = _UNFIT.sub(
                lambda m: f"%{ord(m[0]):02X}", images.class_names[images.labels[number]]
            )
            path = scratch / name / f"{number:06d}.png"
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(path)
