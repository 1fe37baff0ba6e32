"""Copies of one picture, and frames of one scene, which are one piece of evidence and not many."""

import itertools
import math
from collections.abc import Sequence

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


def thumbnails_of(images: ImageSource) -> ImageSet:
    """Enough of each picture to tell its copies by, with no model to say how it is prepared."""
    if isinstance(images, ImageSet):
        return images
    return images.prepared(Preprocessing(size=_SIDE, squash=True, mean=(0.0,), std=(1.0,)))


def units_of(images: ImageSet) -> Tensor | None:
    """A number for each image, shared within a group and among copies, if there are any."""
    small = min(_SIDE, images.shape[1]), min(_SIDE, images.shape[2])
    thumbnails = torch.empty(len(images), *small)  # filled in place, as in `equal_pairs`
    for part in images.slices():
        thumbnails[part] = adaptive_avg_pool2d(images[part].float().mean(1), small)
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
    if min(thumbnails.shape[1:]) < 16 or len(thumbnails) < 3:  # chance alone would link them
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
    height, width = thumbnails.shape[1:]
    down, across = torch.meshgrid(
        torch.fft.fftfreq(height), torch.fft.rfftfreq(width), indexing="ij"
    )
    used = (down != 0) & (across != 0) & (torch.hypot(down, across) <= 0.45)
    best = torch.zeros(len(thumbnails), len(thumbnails))
    phases, down, across = torch.fft.rfft2(thumbnails)[:, used].sgn(), down[used], across[used]
    flat = torch.view_as_real(phases).flatten(1)
    # The opposite shift gives the same pairs the other way round.
    for rows, columns in itertools.product(shifts[len(shifts) // 2 :], shifts):
        turn = torch.exp(2j * math.pi * (rows * down + columns * across))
        best = best.maximum(torch.view_as_real(phases * turn).flatten(1) @ flat.T)
    return best.maximum(best.T) / len(down)


def copies_among(images: ImageSet, others: ImageSet) -> Tensor:
    """bool `[N]`: the `images` that repeat one of the `others`."""
    later, first = _equal(torch.cat([_outlines(others), _outlines(images)])).T
    return torch.isin(torch.arange(len(images)) + len(others), later[first < len(others)])


def equal_pairs(images: ImageSet) -> Tensor:
    """`[pairs, 2]`: each image that repeats an earlier one, and the first of them.

    It takes any number of images, and sees through resizing and compression but not a shift.
    """
    return _equal(_outlines(images))


def _outlines(images: ImageSet) -> Tensor:
    # Filled in place: small results between large batches would keep the batches' memory in use.
    small, start = torch.empty(len(images), (_SIDE // 2) ** 2 - 1), 0
    for batch in images.batches():
        part = cosines(adaptive_avg_pool2d(batch.float().mean(1), _SIDE // 2))
        small[start : (start := start + len(part))] = normalize(part.flatten(1)[:, 1:])
    return small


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
