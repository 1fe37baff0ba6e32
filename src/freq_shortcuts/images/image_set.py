"""Labelled images of one size, ready for a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.flags import flagged_classes, flags_of, is_flags
from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.images.preprocessing import Preparation, Transform
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.storage import read_tensors, write_tensors

_VALUES_A_BATCH = 2**22


def eight_bits(pixels: Tensor) -> Tensor:
    """Pixels in [0, 1], clipped and rounded as a file would hold them."""
    return (pixels * 255).round().clamp(0, 255).to(torch.uint8)


def plain_tensor(values: Any) -> Tensor:
    """Return an array of any library, or a subclass such as fastai's, as a plain tensor."""
    if not torch.is_tensor(values) and hasattr(values, "__array__"):
        values = np.asarray(values)
    tensor = torch.as_tensor(values).detach()
    return tensor if type(tensor) is Tensor else tensor.cpu().as_subclass(Tensor)


class PixelStore(Protocol):
    """Rows of `[C, H, W]`: a tensor, or something that reads them on demand."""

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


class ImageSource(Protocol):
    """Labelled images that may still have to be decoded."""

    @property
    def labels(self) -> Tensor: ...

    @property
    def class_names(self) -> tuple[str, ...]: ...

    @property
    def groups(self) -> Tensor | None:
        """A number for each image, shared by those of one patient, video or the like."""

    @property
    def order(self) -> ClassOrder | None: ...

    def subset(self, indices: Tensor) -> Self: ...

    def prepared(self, preprocessing: Preparation) -> "ImageSet": ...

    def native_shape(self) -> tuple[int, int, int] | None:
        """`(C, H, W)` if all the images have the same."""

    def fingerprint(self) -> str: ...


@dataclass(frozen=True, eq=False)
class ImageSet:
    """`store[rows]` holds uint8 pixels, or floats, that `mean` and `std` turn into inputs.

    If they are `normalised`, they are inputs already, made in a way that we don't know. An audit
    keeps the model's `logits` with them, a row for each image. `columns` are as those of a list.
    """

    store: PixelStore
    rows: Tensor
    labels: Tensor
    class_names: tuple[str, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    groups: Tensor | None = None
    order: ClassOrder | None = None
    normalised: bool = False
    logits: Tensor | None = None
    columns: pd.DataFrame | None = None
    came_channels_last: bool = False  # from their loader, so the model may take them that way

    @classmethod
    def like(cls, source: ImageSource, store: PixelStore, made_by: Preparation) -> Self:
        """The images of `source`, which `store` holds in the same order."""
        images = cls(store, torch.arange(len(source.labels)), source.labels, source.class_names)
        return replace(
            images,
            mean=made_by.mean,
            std=made_by.std,
            groups=source.groups,
            order=source.order,
            normalised=isinstance(made_by, Transform),
        )

    @classmethod
    def of(cls, images: Any, labels: Any, class_names: Sequence[str] | None = None) -> Self:
        """Wrap `images [N, C, H, W]` and `labels [N]`, which hold every integer 0 … K - 1."""
        try:
            images = plain_tensor(images)
        except (TypeError, ValueError, RuntimeError):
            kind = type(images).__name__
            raise InputError(f"images is a {kind}. Pass one tensor [N, C, H, W].") from None
        if images.ndim != 4 or not len(images):
            raise InputError(f"images has shape {list(images.shape)}. Pass [N, C, H, W].")
        if images.shape[3] <= 4 < images.shape[1]:
            raise InputError(
                f"images has shape {list(images.shape)}, with the channels last. "
                "Pass images.permute(0, 3, 1, 2)."
            )
        if images.is_floating_point() and not torch.stack(images.aminmax()).isfinite().all():
            raise InputError("images holds NaN or infinite values. Check the normalisation.")
        labels = _checked_labels(labels, len(images))
        count = int(labels.max()) + 1
        names = tuple(map(str, range(count) if class_names is None else class_names))
        if len(names) != count or len(set(names)) != count:
            raise InputError(f"class_names must be {count} different names, one for each label.")
        return cls(images, torch.arange(len(images)), labels, names)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Tensor | slice) -> Tensor:
        return self.inputs(indices)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker is sent the chosen rows, and not the whole store."""
        pixels, rows = self.store[self.rows].cpu(), torch.arange(len(self))
        return type(self), tuple((vars(self) | {"store": pixels, "rows": rows}).values())

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, height, width = self.store[self.rows[:1]].shape[1:]
        return channels, height, width

    def native_shape(self) -> tuple[int, int, int]:
        return self.shape

    def pixels(self, indices: Tensor | slice = slice(None)) -> Tensor:
        """Float `[n, C, H, W]` before normalisation."""
        stored = self.store[self.rows[indices]].cpu()
        return stored / 255 if stored.dtype == torch.uint8 else stored

    def inputs(self, indices: Tensor | slice = slice(None)) -> Tensor:
        """Float `[n, C, H, W]` as the model takes them."""
        return self.normalise(self.pixels(indices))

    def normalise(self, pixels: Tensor) -> Tensor:
        mean, std = (pixels.new_tensor(values).view(-1, 1, 1) for values in (self.mean, self.std))
        return (pixels - mean) / std

    def denormalise(self, inputs: Tensor) -> Tensor:
        mean, std = (inputs.new_tensor(values).view(-1, 1, 1) for values in (self.mean, self.std))
        return inputs * std + mean

    def shown(self, inputs: Tensor, reference: Tensor | None = None) -> Tensor:
        """uint8, grey or RGB. Where the normalisation is unknown, `reference` sets the range."""
        pixels = self.denormalise(inputs)
        if self.normalised:
            low, high = (inputs if reference is None else reference).aminmax()
            pixels = (inputs - low) / (high - low).clamp(min=1e-12)
        return eight_bits(pixels[..., : 3 if pixels.shape[-3] == 3 else 1, :, :])

    def slices(self) -> Iterator[slice]:
        """Runs of images that are small enough to hold at once."""
        step = max(1, _VALUES_A_BATCH // torch.Size(self.shape).numel())
        return (slice(start, start + step) for start in range(0, len(self), step))

    def batches(self) -> Iterator[Tensor]:
        return (self.inputs(part) for part in self.slices())

    def subset(self, indices: Tensor | slice) -> Self:
        columns = {name: getattr(self, name) for name in ("rows", "labels", "groups", "logits")}
        chosen = {name: each[indices] for name, each in columns.items() if each is not None}
        if self.columns is not None:
            chosen["columns"] = self.columns.iloc[torch.arange(len(self))[indices].numpy()]
        return replace(self, **chosen)

    def of_class(self, label: int) -> Self:
        return self.subset(self.labels == label)

    def prepared(self, preprocessing: Preparation) -> Self:
        if self.normalised:
            return self
        if isinstance(preprocessing, Transform):
            raise InputError("A transform can't be used on planted or stored images. Give files.")
        if self.shape != preprocessing.shape:
            raise InputError(
                f"The images have shape {list(self.shape)}, but the model takes "
                f"{list(preprocessing.shape)}. Set images= to a folder of this model's images."
            )
        return replace(self, mean=preprocessing.mean, std=preprocessing.std)

    def fingerprint(self) -> str:
        content = [fingerprint(self.store[self.rows[part]]) for part in self.slices()]
        grouped: list[Any] = [] if self.groups is None else [self.groups]
        grouped += [] if self.columns is None else [self.columns]
        return fingerprint(content, self.labels, self.class_names, self.mean, self.std, *grouped)

    def save(self, path: Path) -> None:
        tensors = {"pixels": self.store[self.rows], "labels": self.labels}
        tensors |= {} if self.groups is None else {"groups": self.groups}
        order = self.order and (self.order.places, self.order.total)
        write_tensors(path, "images", tensors, {"class_names": self.class_names, "order": order})

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, content = read_tensors(path, "images")
        images = cls.of(tensors["pixels"], tensors["labels"], content["class_names"])
        order = content.get("order")
        order = order and ClassOrder(tuple(order[0]), order[1])
        return replace(images, groups=tensors.get("groups"), order=order)


def _checked_labels(values: Any, count: int) -> Tensor:
    advice = f"Pass {count} integers from 0 to K - 1, one for each image."
    try:
        labels = plain_tensor(values if torch.is_tensor(values) else _listed(values)).cpu()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"labels are missing or are not integers. {advice}") from None
    if labels.ndim == 2 and len(labels) == count and is_flags(labels.float()):
        names = flagged_classes(flags_of(labels.float().numpy()), "labels").names
        labels = torch.tensor([int(name or -1) for name in names])
    if labels.shape != (count,) or labels.is_floating_point() or labels.long().min() < 0:
        raise InputError(f"labels are {labels.dtype} of shape {list(labels.shape)}. {advice}")
    labels = labels.long()
    absent = (torch.bincount(labels) == 0).nonzero().flatten().tolist()
    if absent:
        raise InputError(
            f"labels has no image of class {listing(absent)}. Number the classes 0 to K - 1 "
            "without gaps, and give their outputs in class_map."
        )
    return labels


def _listed(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values
