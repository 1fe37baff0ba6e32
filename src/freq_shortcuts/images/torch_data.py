"""Images from a torch `Dataset` or `DataLoader`, and torchvision's datasets by name."""

import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from freq_shortcuts.base.errors import AuditWarning, InputError, listing, suggestion
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.decoding import as_shown
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import Labelling, label_images
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.one_hot import flagged_classes, is_flags
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.stores import stored

_KEYS = (("image", "img", "pixel_values", "x"), ("label", "labels", "target", "y"))
_PROBED, _REREADS = 100, 12


def dataset_images(
    data: Any, options: ImageOptions, class_names: Sequence[str] | None = None, origin: str = ""
) -> ImageSource:
    """Pictures are left for a model to preprocess. Tensors are taken to be its inputs."""
    name, names, groups = type(data).__name__, [], []
    options.refuse(name, "split", "path_column", "image_root", "skip_unreadable")
    with suppress(TypeError):  # a stream has no length
        check_count(len(getattr(data, "sampler", data)), name)
    known = _classes_of(data) if class_names is None else list(map(composed, class_names))

    def note(label: Any, group: Any) -> None:
        if not isinstance(label, str) and is_flags([np.asarray(label)]):
            label = flagged_classes([np.asarray(label)], f"the {name}")[0]
        label = (
            label.item()
            if hasattr(label, "item") and not label.shape[1:] and np.size(np.asarray(label)) == 1
            else label
        )
        if not isinstance(label, int | float | str):
            raise InputError(f"The {name} gives a label {label!r}. Give one integer an image.")
        if known and not isinstance(label, str) and not 0 <= label < len(known):
            raise InputError(f"The {name} has {len(known)} class names, and a label {label}.")
        number = label if isinstance(label, str) else int(label)
        names.append(known[number] if known and isinstance(number, int) else composed(number))
        groups.append(group)
        check_count(len(names), name)

    def labelling() -> Labelling:
        members = groups if options.group_column else None
        return label_images(name, names, options.class_names(), members, known)

    items = _items(data, options)
    if (first := next(items, None)) is None:
        raise InputError(f"The {name} is empty. Check it.")
    items = itertools.chain([first], items)
    if _is_random(data.dataset if isinstance(data, DataLoader) else data, options):
        message = (
            f"The {name} gives other pixels each time that an image is read. Random crops and "
            "flips blur a shortcut, so give it the transform for testing."
        )
        warnings.warn(message, AuditWarning, stacklevel=2)
    if isinstance(first[0], Image.Image):
        if isinstance(data, IterableDataset | DataLoader):
            raise InputError(f"The {name} gives pictures. Give it the model's transform.")
        listed = getattr(data, "targets", None)
        if listed is not None and not (options.group_column or data.target_transform):
            items = ((None, label, None) for label in listed)  # with no picture decoded
        for _, label, group in items:
            note(label, group)
        return IndexedImages.of(
            lambda row: as_shown(_parts(data[row], options)[0]), origin, labelling()
        )

    def inputs() -> Iterator[Tensor]:
        for image, label, group in items:
            note(label, group)
            yield _model_input(image, name)

    store, chosen = stored(inputs()), labelling()
    images = ImageSet(store, torch.tensor(chosen.rows), chosen.labels, chosen.class_names)
    return replace(images, groups=chosen.groups, order=chosen.order, normalised=True)


def _is_random(dataset: Any, options: ImageOptions) -> bool:
    if isinstance(dataset, IterableDataset):
        return False
    try:
        first, *again = (np.asarray(_parts(dataset[0], options)[0]) for _ in range(_REREADS))
    except Exception:  # only its loader's sampler or collate_fn knows how to read it
        return False
    return any(pixels.tobytes() != first.tobytes() for pixels in again if pixels.dtype != object)


def _classes_of(data: Any) -> list[str] | None:
    while not hasattr(data, "classes") and hasattr(data, "dataset"):  # a loader, or a subset
        data = data.dataset
    classes = getattr(data, "classes", None)
    if classes is None or getattr(data, "target_transform", None):
        return None
    names = [composed(name[0] if isinstance(name, tuple) else name) for name in classes]
    return [f"{n} ({at})" if names.count(n) > 1 else n for at, n in enumerate(names)]


def _parts(item: Any, options: ImageOptions) -> tuple[Any, Any, Any]:
    """The image, its label and its group, or batches of them."""
    column = options.group_column
    try:
        if not isinstance(item, Mapping):
            if isinstance(item, Tensor):
                raise TypeError
            return item[0], item[1], item[2] if column else None
        labels = [options.label_column] if options.label_column else _KEYS[1]
        image, label = (
            [item[key] for key in keys if key in item][0] for keys in (_KEYS[0], labels)
        )
        return image, label, item[column] if column else None
    except (KeyError, IndexError, TypeError):
        raise InputError(
            f"The dataset gives a {type(item).__name__} of unknown parts. Give (image, label), "
            "or a dict with the keys image and label; and a group as a third item or by its key."
        ) from None


def _items(data: Any, options: ImageOptions) -> Iterator[tuple[Any, Any, Any]]:
    indexed = not isinstance(data, IterableDataset | DataLoader)
    source: Iterable[Any] = (data[n] for n in range(len(data))) if indexed else data
    batched = isinstance(data, DataLoader) and data.batch_sampler is not None
    for item in source:
        images, labels, groups = _parts(item, options)
        if batched:
            yield from zip(
                images, labels, [None] * len(labels) if groups is None else groups, strict=True
            )
        else:
            yield images, labels, groups


def _model_input(image: Any, source: str) -> Tensor:
    image = torch.as_tensor(image).detach().cpu().as_subclass(Tensor)
    if image.ndim != 3 or not image.is_floating_point() or image.shape[2] <= 4 < image.shape[0]:
        raise InputError(
            f"The {source} gives {image.dtype} images of shape {list(image.shape)}. Give the float "
            "[C, H, W] that the model takes, or PIL images."
        )
    if not image.isfinite().all():
        raise InputError(f"The {source} gives NaN or infinite values. Check the normalisation.")
    return image.to(torch.promote_types(image.dtype, torch.float32), copy=True)


def torchvision_images(name: str, options: ImageOptions, purpose: Purpose) -> ImageSource:
    from torchvision import datasets

    kinds = {kind.lower(): getattr(datasets, kind, None) for kind in datasets.__all__}
    kind: Any = kinds.get(name.lower())
    if not hasattr(kind, "__getitem__"):
        raise InputError(f"torchvision has no dataset '{name}'.{suggestion(name.lower(), kinds)}")
    accepted = {
        p for base in kind.__mro__[:-1] for p in inspect.signature(base.__init__).parameters
    }
    split = (options.split if purpose == "test" else None) or purpose
    arguments: dict[str, Any] = {"download": True} if options.download else {}
    if "split" in accepted:
        arguments["split"] = split
    elif "train" in accepted:
        arguments["train"] = options.chosen_split(name, ("train", "test"), purpose) == "train"
    root = Path(options.image_root or "~/.cache/torchvision").expanduser()
    try:
        data = kind(str(root), **arguments)
    except Exception as error:
        raise InputError(
            f"torchvision can't open {name} in '{root}' ({listing(str(error).splitlines(), 1)}). "
            "Set image_root to its folder, or download=true (--download), and check the split."
        ) from None
    probed = (data[n][0] for n in range(0, len(data), max(1, len(data) // _PROBED)))
    origin = fingerprint(name.lower(), split, len(data), [p.tobytes().hex()[:4096] for p in probed])
    return dataset_images(data, ImageOptions(classes=options.classes), origin=origin)
