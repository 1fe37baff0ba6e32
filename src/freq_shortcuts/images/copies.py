"""Copies of one picture, and frames of one scene, which are one piece of evidence and not many."""

import itertools
import math

import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from freq_shortcuts.images.image_set import ImageSet

_SIDE = 32
_SHIFTS = [step / 2 for step in range(-6, 7)]  # in pixels of the thumbnail
_SAME_PHASES = 0.6  # different pictures stay below it, even of aligned things such as chests
_SAME_PIXELS = 0.05  # of a picture's standard deviation


def units_of(images: ImageSet) -> Tensor | None:
    """A number for each image, shared within a group and among copies, if there are any."""
    small = min(_SIDE, images.shape[1]), min(_SIDE, images.shape[2])
    thumbnails = torch.cat(
        [adaptive_avg_pool2d(b.float().mean(1), small) for b in images.batches()]
    )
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
    # What all the images share, such as a label, may raise either of these, but not both.
    agreement = phase_agreement(thumbnails).minimum(
        phase_agreement(thumbnails - thumbnails.mean(0))
    )
    return equal | (agreement >= _SAME_PHASES)


def phase_agreement(thumbnails: Tensor) -> Tensor:
    """`[N, N]`: the peak of each pair's phase correlation."""
    height, width = thumbnails.shape[1:]
    down, across = torch.meshgrid(
        torch.fft.fftfreq(height), torch.fft.rfftfreq(width), indexing="ij"
    )
    used = (down != 0) & (across != 0) & (torch.hypot(down, across) <= 0.45)
    best = torch.zeros(len(thumbnails), len(thumbnails))
    if min(height, width) < 16 or len(thumbnails) < 3:  # chance alone would link them
        return best
    phases = torch.fft.rfft2(thumbnails)[:, used].sgn()
    flat = torch.view_as_real(phases).flatten(1)
    for rows, columns in itertools.product(_SHIFTS, _SHIFTS):
        turn = torch.exp(2j * math.pi * (rows * down[used] + columns * across[used]))
        best = best.maximum(torch.view_as_real(phases * turn).flatten(1) @ flat.T)
    return best / int(used.sum())
