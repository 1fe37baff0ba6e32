"""Augmentations that take a frequency shortcut away from a model in training.

Each maps float images `[N, C, H, W]` or one image `[C, H, W]`, with or without their labels, to
images alone. They draw from torch's global generator. Apply them before a crop, flip or resize,
which would move the frequencies.
"""

import abc
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.inpainting import inpainted
from freq_shortcuts.spectrum.patterns import Pattern, without_fixed
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.precision import without_autocast

_POOL = 256  # images that are remembered, so that single ones can be swapped too
_VALUES_IN_POOL = 2**24  # fewer are remembered of large images, to bound the memory
_SMALL_BATCH = _POOL // 8  # a batch of fewer images gets donors from the earlier ones too
_NO_MASKS = "This remedy takes bool masks [M, H, W]. fs.remedy_for makes one from an audit."


class Remedy(abc.ABC):
    """An augmentation that takes a shortcut away.

    Args:
        share: the chance that it changes an image.
        rest: another remedy, which is applied first.
    """

    def __init__(self, share: float, rest: "Remedy | None" = None) -> None:
        if not 0 < share <= 1:
            raise InputError(f"share is {share}. Give a chance above 0, up to 1.")
        self.share = share
        self.rest = rest
        self._pool: Tensor | None = None

    def __call__(self, images: Tensor, labels: Tensor | int | None = None) -> Tensor:
        """Return the treated `images`, `[N, C, H, W]` or `[C, H, W]`. Only DFM-X needs `labels`."""
        self._check(images)
        batch = images.reshape(-1, *images.shape[-3:])
        batch_labels = None
        if labels is not None:
            batch_labels = torch.as_tensor(labels).cpu().reshape(len(batch))
        with without_autocast():
            if self.rest:
                batch = self.rest(batch, batch_labels)
            return self._changed(batch, batch_labels).view_as(images)

    def __repr__(self) -> str:
        rest = f" and {self.rest}" if self.rest else ""
        return f"{type(self).__name__}({self._target()}, share={self.share:g}){rest}"

    def in_words(self) -> str:
        """Return what it does to the training images, as it would follow "trained with"."""
        return f"{self._action()} and {self.rest.in_words()}" if self.rest else self._action()

    def forget(self) -> None:
        """Drop any images that it remembers."""
        self._pool = None
        if self.rest:
            self.rest.forget()

    def _check(self, images: Tensor) -> None:
        """Raise unless `images` is a float tensor."""
        if not (torch.is_tensor(images) and images.is_floating_point()):
            given = images.dtype if torch.is_tensor(images) else type(images).__name__
            raise InputError(
                f"A remedy takes a float tensor of images, not {given}. Put it after ToTensor or "
                "ToDtype, and give any labels as its second argument."
            )

    def _shuffled(self, images: Tensor) -> Tensor:
        """Return as many images, drawn from these and, if they are few, from the latest before.

        The images are remembered for the next call.
        """
        pool = images.detach().clone()
        if self._pool is not None and 0 < len(images) < _SMALL_BATCH:
            n_remembered = max(2, min(_POOL, _VALUES_IN_POOL // images[0].numel()))
            pool = torch.cat([pool, self._pool.to(pool)[:n_remembered]])
        self._pool = pool
        return pool[torch.randperm(len(pool))[: len(images)]]

    def _by_chance(self, changed: Tensor, images: Tensor, allowed: Tensor | bool = True) -> Tensor:
        """Return `images`, each `allowed` one replaced by its `changed` with the chance `share`."""
        is_chosen = (torch.rand(len(images)) < self.share) & allowed
        return torch.where(is_chosen.view(-1, 1, 1, 1).to(images.device), changed, images)

    @abc.abstractmethod
    def _target(self) -> str:
        """Return a few words for what the remedy acts on, for its `repr`."""

    @abc.abstractmethod
    def _action(self) -> str:
        """Return `in_words` for this remedy without its `rest`."""

    @abc.abstractmethod
    def _changed(self, images: Tensor, labels: Tensor | None) -> Tensor:
        """Return the batch `[N, C, H, W]` with this remedy applied, and without `rest`."""


class Exchange(Remedy):
    """Gives each image some properties of a random other, so that they can't predict the label.

    Args:
        steps: by name, functions that map images and their donors to images.
        source: what the steps were made from. It stands for them in the fingerprint.
        share: the chance that a step changes an image, drawn anew for each step.
        rest: another remedy, which is applied first.
    """

    def __init__(
        self,
        steps: Mapping[str, Callable[[Tensor, Tensor], Tensor]],
        source: object,
        share: float = 1.0,
        rest: Remedy | None = None,
    ) -> None:
        super().__init__(share, rest)
        self.steps = dict(steps)
        self._source = source

    def fingerprint(self) -> str:
        return fingerprint(list(self.steps), self._source, self.share, self.rest)

    def _target(self) -> str:
        return ", ".join(self.steps)

    def _action(self) -> str:
        return f"{self._target()} spread over all classes"

    def _changed(self, images: Tensor, labels: Tensor | None) -> Tensor:
        """Return the images after each step, all of which use the same donors."""
        donors = self._shuffled(images)
        for step in self.steps.values():
            images = self._by_chance(step(images, donors).to(images), images)
        return images


class _MaskRemedy(Remedy):
    """A remedy that acts on the frequencies of bool `masks [M, H, W]`, which are centred.

    One pass through the spectrum serves them all.
    """

    def __init__(self, masks: Tensor, share: float, rest: Remedy | None = None) -> None:
        try:
            masks = torch.as_tensor(masks).cpu()
        except (TypeError, ValueError, RuntimeError):
            raise InputError(_NO_MASKS) from None
        if masks.ndim == 2:
            masks = masks[None]
        if masks.ndim != 3 or masks.dtype != torch.bool:
            raise InputError(_NO_MASKS)
        super().__init__(share, rest)
        self.masks = masks
        self._keep = grid_of(masks).from_map(masks)  # the same masks as `[M, F]`

    def fingerprint(self) -> str:
        return fingerprint(type(self).__name__, self.masks, self.share)

    def _target(self) -> str:
        return f"frequencies={int(self._keep.any(0).sum())}"

    def _check(self, images: Tensor) -> None:
        """Raise unless `images` is a float tensor of the masks' size."""
        super()._check(images)
        size = list(self.masks.shape[1:])
        if images.ndim < 3 or list(images.shape[-2:]) != size:
            raise InputError(
                f"The images have the shape {list(images.shape)}. Give them the audited size, "
                f"with the channels first: [N, C, {size[0]}, {size[1]}], or one without N."
            )

    def _drawn(self, images: Tensor) -> Tensor:
        """Return bool `[N, F]`: for each image, the union of the masks that chance picks."""
        picked = torch.rand(len(images), len(self._keep)) < self.share
        return picked.float() @ self._keep.float() > 0


class DfmX(_MaskRemedy):
    """DFM-X (arXiv 2308.06622): an image keeps only the DFM of a random class, unless its own.

    Args:
        masks: bool `[K, H, W]`, centred: the DFM of each class.
        share: the chance that an image is filtered, if the class drawn for it is not its own.

    Examples:
        >>> masks = torch.zeros(2, 8, 8, dtype=torch.bool)
        >>> masks[:, 4, 4] = True  # DC alone
        >>> DfmX(masks)(torch.rand(4, 3, 8, 8), torch.tensor([0, 0, 1, 1])).shape
        torch.Size([4, 3, 8, 8])
    """

    def __init__(self, masks: Tensor, share: float = 0.3) -> None:
        super().__init__(masks, share)

    def _action(self) -> str:
        return "DFM-X augmentation"

    def _changed(self, images: Tensor, labels: Tensor | None) -> Tensor:
        """Return the images, some of them filtered with the DFM of another class."""
        if labels is None:
            raise InputError("DFM-X needs the labels. Call it as remedy(images, labels).")
        drawn_classes = torch.randint(len(self._keep), (len(images),))
        kept = filtered(images, self._keep[drawn_classes])
        return self._by_chance(kept, images, allowed=drawn_classes != labels)


class Swap(_MaskRemedy):
    """Gives each image the masks' content of a random other, so that it can't predict the label.

    The other may be of the same class. Were it never, the content would predict what the class
    is not. It is one of the latest images seen, so their order must be shuffled.

    Args:
        masks: bool `[M, H, W]` or `[H, W]`, centred: the frequencies to swap.
        share: the chance that a mask is swapped, drawn anew for each mask and image.

    Examples:
        >>> mask = torch.zeros(8, 8, dtype=torch.bool)
        >>> mask[4, 2] = mask[4, 6] = True  # the two members of one frequency
        >>> swap = Swap(mask)
        >>> swap
        Swap(frequencies=1, share=1)
        >>> swap(torch.rand(4, 3, 8, 8)).shape
        torch.Size([4, 3, 8, 8])
    """

    def __init__(self, masks: Tensor, share: float = 1.0) -> None:
        super().__init__(masks, share)

    def _action(self) -> str:
        return "the masks' frequencies swapped between images"

    def _changed(self, images: Tensor, labels: Tensor | None) -> Tensor:
        donors = self._shuffled(images)
        return images + filtered(donors - images, self._drawn(images))


class Erase(_MaskRemedy):
    """Takes `patterns` off images of every class, and leaves the pictures under them.

    A fixed part is subtracted, and a changing part's frequencies are inpainted.

    Args:
        patterns: some of an audit's `patterns.values()`.
        share: the chance that an image is treated.
        rest: a remedy for the shortcuts that are no such pattern, which is applied first.

    Examples:
        >>> stripes = torch.tensor([1.0, -1.0]).repeat(1, 8, 4)
        >>> pattern = Pattern(fixed=stripes, changing=torch.zeros(8, 8, dtype=torch.bool))
        >>> grey = torch.full((1, 8, 8), 0.5)
        >>> torch.allclose(Erase([pattern])(grey + 0.1 * stripes), grey)
        True
    """

    def __init__(
        self, patterns: Iterable[Pattern], share: float = 1.0, rest: Remedy | None = None
    ) -> None:
        patterns = list(patterns) if isinstance(patterns, Iterable) else []
        if not patterns or not all(isinstance(pattern, Pattern) for pattern in patterns):
            raise InputError(
                f"{type(self).__name__} takes an audit's patterns.values(). "
                "fs.remedy_for takes the audit itself."
            )
        super().__init__(torch.stack([pattern.mask for pattern in patterns]), share, rest)
        self._fixed = torch.stack([pattern.fixed for pattern in patterns])
        changing = torch.stack([pattern.changing for pattern in patterns]).any(0)
        self._changing = grid_of(changing).from_map(changing)

    def fingerprint(self) -> str:
        return fingerprint(super().fingerprint(), self._fixed, self._changing, self.rest)

    def _action(self) -> str:
        return "the pattern erased from all images"

    def _changed(self, images: Tensor, labels: Tensor | None) -> Tensor:
        """Return the images, each treated by chance. They must have the patterns' channels."""
        if images.shape[1] != self._fixed.shape[1]:
            raise InputError(
                f"The patterns are for images of {self._fixed.shape[1]} channels, and these have "
                f"{images.shape[1]}. Convert them as for the audit; grey ones are [N, 1, H, W]."
            )
        return self._by_chance(self._treated(images), images)

    def _treated(self, images: Tensor) -> Tensor:
        """Return every one of the `images` without the patterns."""
        clean = without_fixed(images, self._fixed)
        return inpainted(clean, self._changing, periodic=False) if self._changing.any() else clean


class Scatter(Erase):
    """Takes `patterns` off each image, and lays them on a random other.

    It is for fine-tuning: a model that never meets a pattern again keeps its response to it.
    As for `Swap`, the images' order must be shuffled.

    Args:
        patterns: some of an audit's `patterns.values()`.
        share: the chance that an image is treated.
        rest: a remedy for the shortcuts that are no such pattern, which is applied first.

    Examples:
        >>> stripes = torch.tensor([1.0, -1.0]).repeat(1, 8, 4)
        >>> pattern = Pattern(fixed=stripes, changing=torch.zeros(8, 8, dtype=torch.bool))
        >>> images = torch.full((4, 1, 8, 8), 0.5)
        >>> images[0] += 0.1 * stripes
        >>> scattered = Scatter([pattern])(images)
        >>> int((scattered.std((1, 2, 3)) > 0.05).sum())  # one image, any of the four, has them
        1
    """

    def _action(self) -> str:
        return "the pattern moved to random images"

    def _treated(self, images: Tensor) -> Tensor:
        """Return each image without its own patterns, and with those of a random other."""
        clean = super()._treated(images)
        return clean + self._shuffled(images - clean)
