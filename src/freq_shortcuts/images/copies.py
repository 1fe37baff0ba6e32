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
from freq_shortcuts.images.labelling import UNLABELLED
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.spectrum.cosines import cosines

_THUMBNAIL_SIDE = 32
_SAME_PIXELS = 0.05  # the largest RMS difference of equal thumbnails, in standard deviations

# Shifted copies are found by the phase correlation of their thumbnails.
_SHIFTS = [step / 2 for step in range(-6, 7)]  # in pixels of the thumbnail
_SAME_PHASES = 0.6  # different pictures stay below it, even of aligned things such as chests
_WHOLE_SHIFTS = _SHIFTS[::2]  # for a quick first pass
_SIMILAR_PHASES = _SAME_PHASES / 2  # what a pair must reach in that pass
_MAX_FREQUENCY = 0.45  # of the phases that are compared, in cycles a pixel
_MIN_SIDE_FOR_PHASES = 16  # in smaller thumbnails, chance alone makes the phases agree
_COMPARED_AT_ONCE = 2048  # thumbnails of each set, which bounds the memory

# Resized or compressed copies are found by a descriptor, which has unit length.
_DESCRIPTOR_SIDE = _THUMBNAIL_SIDE // 2
_MAX_COPY_DISTANCE = 0.1  # between the descriptors of a picture and its copy
_SEARCHED_COEFFICIENTS = 16  # of a descriptor, which narrow down the pairs to compare


def thumbnails_of(images: ImageSource) -> ImageSet:
    """Return enough of each picture to tell its copies by, with no model to prepare it for."""
    if isinstance(images, ImageSet):
        return images
    return images.prepared(
        Preprocessing(size=_THUMBNAIL_SIDE, squash=True, mean=(0.0,), std=(1.0,))
    )


def small_grey(images: ImageSet) -> Tensor:
    """Return float `[N, H, W]`: a grey thumbnail of each image."""
    _, height, width = images.shape
    size = (min(_THUMBNAIL_SIDE, height), min(_THUMBNAIL_SIDE, width))
    thumbnails = torch.empty(len(images), *size)  # filled in place, as in `_descriptors_of_set`
    for part in images.slices():
        thumbnails[part] = adaptive_avg_pool2d(images[part].float().mean(1), size)
    return thumbnails


def units_of(images: ImageSet) -> Tensor | None:
    """Return a number for each image, shared within a group and among copies in one class.

    With no copies, these are the images' own groups, which may be None.
    """
    thumbnails = small_grey(images)
    pairs_by_class = []
    for label in images.labels.unique().tolist():
        rows = (images.labels == label).nonzero().flatten()
        pairs_in_class = _alike(thumbnails[rows]).triu(1).nonzero()
        pairs_by_class.append(rows[pairs_in_class])
    if not any(len(pairs) for pairs in pairs_by_class):
        return images.groups
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    first, second = groups[torch.cat(pairs_by_class)].T.numpy()
    unit_of_group = _components(first, second, n_nodes=int(groups.max()) + 1)
    return torch.from_numpy(unit_of_group).long()[groups]


def _components(first: np.ndarray, second: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return each node's connected component, where `first[i]` is linked to `second[i]`."""
    links = np.ones(len(first), dtype=bool)
    graph = coo_array((links, (first, second)), shape=(n_nodes, n_nodes))
    _, components = connected_components(graph, directed=False)
    return components


def _alike(thumbnails: Tensor) -> Tensor:
    """Return bool `[N, N]`: whether two are nearly equal, or alike after a small shift."""
    flat = thumbnails.flatten(1)
    distances = torch.cdist(flat, flat, compute_mode="donot_use_mm_for_euclid_dist")
    alike = distances / math.sqrt(flat.shape[1]) <= _SAME_PIXELS * flat.std(1, correction=0)
    if min(thumbnails.shape[1:]) < _MIN_SIDE_FOR_PHASES or len(thumbnails) < 3:
        return alike
    centred = thumbnails - thumbnails.mean(0)
    rough_agreement = phase_agreement(centred, _WHOLE_SHIFTS).fill_diagonal_(0)
    candidates = (rough_agreement >= _SIMILAR_PHASES).any(1).nonzero().flatten()
    if len(candidates):
        # What all the images share, such as a label, may raise either of these, but not both.
        as_given = phase_agreement(thumbnails[candidates])
        without_mean = phase_agreement(centred[candidates])
        alike[candidates[:, None], candidates] |= as_given.minimum(without_mean) >= _SAME_PHASES
    return alike


def phase_agreement(thumbnails: Tensor, shifts: Sequence[float] = _SHIFTS) -> Tensor:
    """Return `[N, N]`: the peak of each pair's phase correlation over `shifts` on both axes."""
    # The opposite shift gives the same pairs the other way round, so half of the shifts suffice.
    downward_shifts = shifts[len(shifts) // 2 :]
    best = _phase_correlation(thumbnails, thumbnails, itertools.product(downward_shifts, shifts))
    return best.maximum(best.T)


def _phase_correlation(
    first: Tensor, second: Tensor, shifts: Iterable[tuple[float, ...]]
) -> Tensor:
    """Return `[N, M]`: how far the phases of each pair agree, at the best of the `shifts`.

    That is the mean cosine of their differences. A shift is (down, across), in pixels.
    """
    height, width = first.shape[1:]
    vertical, horizontal = torch.meshgrid(
        torch.fft.fftfreq(height), torch.fft.rfftfreq(width), indexing="ij"
    )
    is_off_axes = (vertical != 0) & (horizontal != 0)
    used = is_off_axes & (torch.hypot(vertical, horizontal) <= _MAX_FREQUENCY)
    first_phases = torch.fft.rfft2(first)[:, used].sgn()
    second_phases = torch.view_as_real(torch.fft.rfft2(second)[:, used].sgn()).flatten(1)
    best = torch.zeros(len(first), len(second))
    for down, across in shifts:
        phase_ramp = torch.exp(2j * math.pi * (down * vertical[used] + across * horizontal[used]))
        shifted_phases = torch.view_as_real(first_phases * phase_ramp).flatten(1)
        best = best.maximum(shifted_phases @ second_phases.T)
    return best / int(used.sum())


def have_copies(
    thumbnails: Tensor, classes: Sequence[str], others: Tensor, other_classes: Sequence[str]
) -> Tensor:
    """Return bool `[N]`: whether each of the `thumbnails` has a copy among the `others`.

    A copy may be resized, compressed or mirrored. Within a class, or if it has no label, it may
    also be shifted a little. `classes` and `other_classes` have the name of each thumbnail's class.
    """
    has_copy = torch.zeros(len(thumbnails), dtype=torch.bool)
    if not len(thumbnails) or not len(others):
        return has_copy
    for view in (thumbnails, thumbnails.flip(2), thumbnails.flip(1)):
        has_copy |= _repeats(_descriptors(view), _descriptors(others))
    if thumbnails.shape[1:] != others.shape[1:] or min(others.shape[1:]) < _MIN_SIDE_FOR_PHASES:
        return has_copy
    names = np.array(classes)
    other_names = np.array(other_classes)
    for name in set(classes) & {*other_classes, UNLABELLED}:
        candidates = others[torch.from_numpy((other_names == name) | (name == UNLABELLED))]
        unmatched_rows = (torch.from_numpy(names == name) & ~has_copy).nonzero().flatten()
        if not len(unmatched_rows):
            continue
        for rows in unmatched_rows.split(_COMPARED_AT_ONCE):
            for batch in candidates.split(_COMPARED_AT_ONCE):
                has_copy[rows] |= _are_shifted_copies(thumbnails[rows], batch)
    return has_copy


def _are_shifted_copies(thumbnails: Tensor, others: Tensor) -> Tensor:
    """Return bool `[N]`: whether each thumbnail is one of the `others`, shifted a little.

    It is the same test of the phases as `_alike` makes within one set.
    """
    mean = torch.cat([thumbnails, others]).mean(0)
    whole_shifts = itertools.product(_WHOLE_SHIFTS, repeat=2)
    rough_agreement = _phase_correlation(thumbnails - mean, others - mean, whole_shifts)
    is_likely_pair = rough_agreement >= _SIMILAR_PHASES
    is_candidate = is_likely_pair.any(1)
    if not is_candidate.any():
        return is_candidate
    first = thumbnails[is_candidate]
    second = others[is_likely_pair.any(0)]
    shifts = list(itertools.product(_SHIFTS, repeat=2))
    as_given = _phase_correlation(first, second, shifts)
    without_mean = _phase_correlation(first - mean, second - mean, shifts)
    is_confirmed = (as_given.minimum(without_mean) >= _SAME_PHASES).any(1)
    return is_candidate.masked_scatter(is_candidate, is_confirmed)


def copies_among(images: ImageSet, others: ImageSet) -> Tensor:
    """Return bool `[N]`: whether each of the `images` repeats one of the `others`."""
    return _repeats(_descriptors_of_set(images), _descriptors_of_set(others))


def _repeats(descriptors: Tensor, others: Tensor) -> Tensor:
    """Return bool `[N]`: whether each of the `descriptors` nearly equals one of the `others`."""
    copy_rows, original_rows = _repeated_rows(torch.cat([others, descriptors])).T
    copies_of_others = copy_rows[original_rows < len(others)]
    own_rows = torch.arange(len(descriptors)) + len(others)
    return torch.isin(own_rows, copies_of_others)


def equal_pairs(images: ImageSet) -> Tensor:
    """Return `[pairs, 2]`: each image that repeats an earlier one, and the first of them.

    It takes any number of images, and sees through resizing and compression but not a shift.
    """
    return _repeated_rows(_descriptors_of_set(images))


def _descriptors_of_set(images: ImageSet) -> Tensor:
    """Return the `_descriptors` of all the images, which are read a batch at a time."""
    # Filled in place: small results between large batches would keep the batches' memory in use.
    descriptors = torch.empty(len(images), _DESCRIPTOR_SIDE**2 - 1)
    start = 0
    for batch in images.batches():
        descriptors[start : start + len(batch)] = _descriptors(batch.float().mean(1))
        start += len(batch)
    return descriptors


def _descriptors(grey: Tensor) -> Tensor:
    """Return the coarse cosines of each grey image, whatever its brightness and contrast."""
    coefficients = cosines(adaptive_avg_pool2d(grey, _DESCRIPTOR_SIDE))
    without_brightness = coefficients.flatten(1)[:, 1:]
    return normalize(without_brightness)


def _repeated_rows(descriptors: Tensor) -> Tensor:
    """Return `[pairs, 2]`: each row that repeats an earlier one, and the first of its cluster.

    The descriptor of a blank image is all zeros, and repeats nothing.
    """
    clusters = _clusters_of_copies(descriptors.numpy())
    _, first_row_of_cluster = np.unique(clusters, return_index=True)
    first_rows = torch.from_numpy(first_row_of_cluster[clusters])
    rows = torch.arange(len(descriptors))
    is_repeat = (rows != first_rows) & descriptors.any(1)
    return torch.stack([rows, first_rows], 1)[is_repeat]


def _clusters_of_copies(descriptors: np.ndarray) -> np.ndarray:
    """Return a number for each descriptor, shared by those that a chain of close ones links."""
    distinct, inverse = np.unique(descriptors, return_inverse=True, axis=0)
    # A pair that is close in all the coefficients is close in some, where a tree finds it quickly.
    most_varied = distinct.var(0).argsort()[-_SEARCHED_COEFFICIENTS:]
    tree = KDTree(distinct[:, most_varied])
    first, second = tree.query_pairs(_MAX_COPY_DISTANCE, output_type="ndarray").T
    is_close = np.linalg.norm(distinct[first] - distinct[second], axis=1) <= _MAX_COPY_DISTANCE
    return _components(first[is_close], second[is_close], n_nodes=len(distinct))[inverse]
