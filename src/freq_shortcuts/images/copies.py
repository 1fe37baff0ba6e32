"""Copies of one picture, and frames of one scene, which are one piece of evidence and not many."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.spectrum.cosines import cosines

_SIDE = 32
_SHIFTS = [step / 2 for step in range(-6, 7)]  # in pixels of the thumbnail
_SAME_PHASES = 0.6  # different pictures stay below it, even of aligned things such as chests
_RESAVED = 0.1  # of a thumbnail's spread, where a copy may have been resized and compressed
_SEARCHED = 16  # of a thumbnail's coefficients, which narrow down the pairs to compare
_SAME_PIXELS = 0.05  # of a picture's standard deviation
_SMALLEST_SIDE = 16  # in smaller thumbnails, chance alone makes the phases agree
_COMPARED_AT_ONCE = 2048


def thumbnails_of(images: ImageSource) -> ImageSet:
    """Enough of each picture to tell its copies by, with no model to say how it is prepared."""
    if isinstance(images, ImageSet):
        return images
    return images.prepared(Preprocessing(size=_SIDE, squash=True, mean=(0.0,), std=(1.0,)))


def small_grey(images: ImageSet) -> Tensor:
    """Return float `[N, H, W]`: a grey thumbnail of each image."""
    size = min(_SIDE, images.shape[1]), min(_SIDE, images.shape[2])
    thumbnails = torch.empty(len(images), *size)  # filled in place, as in `_outlines`
    for part in images.slices():
        thumbnails[part] = adaptive_avg_pool2d(images[part].float().mean(1), size)
    return thumbnails


def units_of(images: ImageSet) -> Tensor | None:
    """A number for each image, shared within a group and among copies, if there are any."""
    thumbnails = small_grey(images)
    links = []
    for label in range(len(images.class_names)):
        rows = (images.labels == label).nonzero().flatten()
        links.append(rows[_alike(thumbnails[rows]).triu(1).nonzero()])
    if not sum(map(len, links)):
        return images.groups
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    first, second = groups[torch.cat(links)].T.numpy()
    graph = coo_array((first >= 0, (first, second)), shape=(int(groups.max()) + 1,) * 2)
    return torch.from_numpy(connected_components(graph, directed=False)[1]).long()[groups]


def _alike(thumbnails: Tensor) -> Tensor:
    """`[N, N]`: whether two are nearly equal, or have the same structure after a small shift."""
    flat = thumbnails.flatten(1)
    apart = torch.cdist(flat, flat, compute_mode="donot_use_mm_for_euclid_dist")
    equal = apart / math.sqrt(flat.shape[1]) <= _SAME_PIXELS * flat.std(1, correction=0)
    if min(thumbnails.shape[1:]) < _SMALLEST_SIDE or len(thumbnails) < 3:
        return equal
    rough = phase_agreement(centred := thumbnails - thumbnails.mean(0), _SHIFTS[::2])
    rows = (rough.fill_diagonal_(0) >= _SAME_PHASES / 2).any(1).nonzero().flatten()
    if len(rows):
        # What all the images share, such as a label, may raise either of these, but not both.
        agreement = phase_agreement(thumbnails[rows]).minimum(phase_agreement(centred[rows]))
        equal[rows[:, None], rows] |= agreement >= _SAME_PHASES
    return equal


def phase_agreement(thumbnails: Tensor, shifts: Sequence[float] = _SHIFTS) -> Tensor:
    """`[N, N]`: the peak of each pair's phase correlation."""
    # The opposite shift gives the same pairs the other way round.
    half = itertools.product(shifts[len(shifts) // 2 :], shifts)
    best = _phase_correlation(thumbnails, thumbnails, half)
    return best.maximum(best.T)


def _phase_correlation(
    first: Tensor, second: Tensor, shifts: Iterable[tuple[float, ...]]
) -> Tensor:
    """Return `[N, M]`: how far the phases of each pair agree, at the best of the `shifts`."""
    height, width = first.shape[1:]
    down, across = torch.meshgrid(
        torch.fft.fftfreq(height), torch.fft.rfftfreq(width), indexing="ij"
    )
    used = (down != 0) & (across != 0) & (torch.hypot(down, across) <= 0.45)
    phases = torch.fft.rfft2(first)[:, used].sgn()
    others = torch.view_as_real(torch.fft.rfft2(second)[:, used].sgn()).flatten(1)
    best = torch.zeros(len(first), len(second))
    for rows, columns in shifts:
        turn = torch.exp(2j * math.pi * (rows * down[used] + columns * across[used]))
        best = best.maximum(torch.view_as_real(phases * turn).flatten(1) @ others.T)
    return best / int(used.sum())


def have_copies(
    thumbnails: Tensor, classes: Sequence[str], others: Tensor, other_classes: Sequence[str]
) -> Tensor:
    """Return bool `[N]`: whether each of the `thumbnails` has a copy among the `others`.

    A copy may be resized, compressed or mirrored. Within a class it may also be shifted a little.
    """
    found = torch.zeros(len(thumbnails), dtype=torch.bool)
    if not len(thumbnails) or not len(others):
        return found
    for view in (thumbnails, thumbnails.flip(2), thumbnails.flip(1)):
        found |= _repeats(_outline(view), _outline(others))
    if thumbnails.shape[1:] != others.shape[1:] or min(others.shape[1:]) < _SMALLEST_SIDE:
        return found
    names = np.array(classes)
    other_names = np.array(other_classes)
    for name in set(classes) & set(other_classes):
        candidates = others[torch.from_numpy(other_names == name)]
        rows = (torch.from_numpy(names == name) & ~found).nonzero().flatten()
        for part, some in itertools.product(
            rows.split(_COMPARED_AT_ONCE), candidates.split(_COMPARED_AT_ONCE)
        ):
            if len(part):
                found[part] |= _are_shifted_copies(thumbnails[part], some)
    return found


def _are_shifted_copies(thumbnails: Tensor, others: Tensor) -> Tensor:
    """Return bool `[N]`, by the same test as `_alike` makes within one set."""
    mean = torch.cat([thumbnails, others]).mean(0)
    coarse_shifts = itertools.product(_SHIFTS[::2], repeat=2)
    rough = _phase_correlation(thumbnails - mean, others - mean, coarse_shifts)
    likely = rough >= _SAME_PHASES / 2
    rows = likely.any(1)
    if not rows.any():
        return rows
    first = thumbnails[rows]
    second = others[likely.any(0)]
    shifts = list(itertools.product(_SHIFTS, repeat=2))
    as_given = _phase_correlation(first, second, shifts)
    centred = _phase_correlation(first - mean, second - mean, shifts)
    return rows.masked_scatter(rows, (as_given.minimum(centred) >= _SAME_PHASES).any(1))


def copies_among(images: ImageSet, others: ImageSet) -> Tensor:
    """bool `[N]`: the `images` that repeat one of the `others`."""
    return _repeats(_outlines(images), _outlines(others))


def _repeats(outlines: Tensor, others: Tensor) -> Tensor:
    later, first = _equal(torch.cat([others, outlines])).T
    return torch.isin(torch.arange(len(outlines)) + len(others), later[first < len(others)])


def equal_pairs(images: ImageSet) -> Tensor:
    """`[pairs, 2]`: each image that repeats an earlier one, and the first of them.

    It takes any number of images, and sees through resizing and compression but not a shift.
    """
    return _equal(_outlines(images))


def _outlines(images: ImageSet) -> Tensor:
    # Filled in place: small results between large batches would keep the batches' memory in use.
    small, start = torch.empty(len(images), (_SIDE // 2) ** 2 - 1), 0
    for batch in images.batches():
        small[start : start + len(batch)] = _outline(batch.float().mean(1))
        start += len(batch)
    return small


def _outline(grey: Tensor) -> Tensor:
    """Return the coarse cosines of each grey image, whatever its brightness and contrast."""
    coefficients = cosines(adaptive_avg_pool2d(grey, _SIDE // 2))
    return normalize(coefficients.flatten(1)[:, 1:])


def _equal(small: Tensor) -> Tensor:
    distinct, kinds = np.unique(small.numpy(), return_inverse=True, axis=0)
    coarse = distinct[:, distinct.var(0).argsort()[-_SEARCHED:]]
    one, other = KDTree(coarse).query_pairs(_RESAVED, output_type="ndarray").T
    close = np.linalg.norm(distinct[one] - distinct[other], axis=1) <= _RESAVED
    graph = coo_array((close[close], (one[close], other[close])), shape=(len(distinct),) * 2)
    families = connected_components(graph, directed=False)[1][kinds]
    earliest = torch.from_numpy(np.unique(families, return_index=True)[1][families])
    pairs = torch.stack([torch.arange(len(small)), earliest], 1)
    return pairs[(pairs[:, 0] != earliest) & small.any(1)]
