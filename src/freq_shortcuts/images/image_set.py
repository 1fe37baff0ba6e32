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

_VALUES_A_BATCH = 2**22  # 16 MiB of float32
_MAX_COLOURS = 4  # with alpha. A last axis that is no longer holds channels, and not columns
_MIN_SHOWN_RANGE = 1e-12  # so that a constant image causes no division by zero


def eight_bits(pixels: Tensor) -> Tensor:
    """Return pixels in [0, 1] as uint8, clipped and rounded as a file would hold them."""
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
        """Return `(C, H, W)` if all the images have the same."""

    def fingerprint(self) -> str: ...


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Labelled images of one size, which are read from a `store` a batch at a time.

    `store[rows]` holds uint8 pixels, or floats, that `mean` and `std` turn into inputs. If they are
    `normalised`, they are inputs already, made in a way that we don't know. An audit keeps the
    model's `logits` with them, a row for each image. `columns` are as those of a list.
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
        """Return the images of `source`, whose preprocessed pixels `store` holds in their order."""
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
        if images.shape[3] <= _MAX_COLOURS < images.shape[1]:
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
        """Pickle only the chosen rows, so that a worker isn't sent the whole store."""
        fields = dict(vars(self))
        fields["store"] = self.store[self.rows].cpu()
        fields["rows"] = torch.arange(len(self))
        return type(self), tuple(fields.values())

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, height, width = self.store[self.rows[:1]].shape[1:]
        return channels, height, width

    def native_shape(self) -> tuple[int, int, int]:
        return self.shape

    def pixels(self, indices: Tensor | slice = slice(None)) -> Tensor:
        """Return float `[n, C, H, W]` before normalisation."""
        stored = self.store[self.rows[indices]].cpu()
        return stored / 255 if stored.dtype == torch.uint8 else stored

    def inputs(self, indices: Tensor | slice = slice(None)) -> Tensor:
        """Return float `[n, C, H, W]` as the model takes them."""
        return self.normalise(self.pixels(indices))

    def normalise(self, pixels: Tensor) -> Tensor:
        """Return float `pixels` as the model's inputs."""
        mean = pixels.new_tensor(self.mean).view(-1, 1, 1)
        std = pixels.new_tensor(self.std).view(-1, 1, 1)
        return (pixels - mean) / std

    def denormalise(self, inputs: Tensor) -> Tensor:
        """Return the model's `inputs` as float pixels."""
        mean = inputs.new_tensor(self.mean).view(-1, 1, 1)
        std = inputs.new_tensor(self.std).view(-1, 1, 1)
        return inputs * std + mean

    def shown(self, inputs: Tensor, reference: Tensor | None = None) -> Tensor:
        """Return `inputs` as uint8 pictures for display: RGB, or else their first channel.

        Where the normalisation is unknown, black and white are the extremes of `reference`, or by
        default those of the inputs.
        """
        pixels = self.denormalise(inputs)
        if self.normalised:
            low, high = (inputs if reference is None else reference).aminmax()
            pixels = (inputs - low) / (high - low).clamp(min=_MIN_SHOWN_RANGE)
        n_channels = 3 if pixels.shape[-3] == 3 else 1
        return eight_bits(pixels[..., :n_channels, :, :])

    def slices(self) -> Iterator[slice]:
        """Return slices that cover the images, each small enough to hold at once."""
        step = max(1, _VALUES_A_BATCH // torch.Size(self.shape).numel())
        return (slice(start, start + step) for start in range(0, len(self), step))

    def batches(self) -> Iterator[Tensor]:
        """Return the model's inputs, one batch at a time."""
        return (self.inputs(part) for part in self.slices())

    def subset(self, indices: Tensor | slice) -> Self:
        """Return the images that `indices` pick. They share this set's store."""
        columns = self.columns
        if columns is not None:
            columns = columns.iloc[torch.arange(len(self))[indices].numpy()]
        return replace(
            self,
            rows=self.rows[indices],
            labels=self.labels[indices],
            groups=None if self.groups is None else self.groups[indices],
            logits=None if self.logits is None else self.logits[indices],
            columns=columns,
        )

    def of_class(self, label: int) -> Self:
        return self.subset(self.labels == label)

    def prepared(self, preprocessing: Preparation) -> Self:
        """Return the images with a model's mean and std, unless they are normalised already.

        They are not resized, so they must have the model's shape.
        """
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
        """Return a digest of the pixels, classes and normalisation, and any groups and columns."""
        content = [fingerprint(self.store[self.rows[part]]) for part in self.slices()]
        optional = [part for part in (self.groups, self.columns) if part is not None]
        return fingerprint(content, self.labels, self.class_names, self.mean, self.std, *optional)

    def save(self, path: Path) -> None:
        """Write the pixels, labels, groups and classes to a file, without the normalisation."""
        tensors = {"pixels": self.store[self.rows], "labels": self.labels}
        if self.groups is not None:
            tensors["groups"] = self.groups
        order = None if self.order is None else (self.order.places, self.order.total)
        write_tensors(path, "images", tensors, {"class_names": self.class_names, "order": order})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the images that `save` wrote."""
        tensors, content = read_tensors(path, "images")
        images = cls.of(tensors["pixels"], tensors["labels"], content["class_names"])
        order = None
        if content.get("order"):
            places, total = content["order"]
            order = ClassOrder(tuple(places), total)
        return replace(images, groups=tensors.get("groups"), order=order)


def _checked_labels(values: Any, count: int) -> Tensor:
    """Return `count` labels as int64, from integers or one-hot rows that leave out no class."""
    advice = f"Pass {count} integers from 0 to K - 1, one for each image."
    try:
        labels = plain_tensor(values if torch.is_tensor(values) else _listed(values)).cpu()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"labels are missing or are not integers. {advice}") from None
    if labels.ndim == 2 and len(labels) == count and is_flags(labels.float()):
        names = flagged_classes(flags_of(labels.float().numpy()), "labels").names
        labels = torch.tensor([int(name or -1) for name in names])  # -1 is refused below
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
