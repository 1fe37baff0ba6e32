import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from freq_shortcuts.paper.masks import shuffled_masks
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.statistics import paired_change, unpaired_change, wilson_interval
from tests.known import seeded

GRID = frequency_grid(32, 32)
RING = GRID.radius.round().long()


@given(st.integers(0, 30), st.integers(1, 30))
def test_wilson_interval_matches_scipy(hits, misses):
    expected = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert wilson_interval(hits, hits + misses) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("first", "second", "count"), [(0.9, 0.9, 25), (0.95, 0.5, 25), (1, 0.7, 10)]
)
def test_the_intervals_of_a_change_keep_their_coverage(first, second, count):
    before, after = np.random.default_rng(0).random((2, 1000, count)) < [[[first]], [[second]]]
    for change in (
        lambda b, a: paired_change(1.0 * a - b, 0.05),
        lambda b, a: unpaired_change(b, a, 0.05),
    ):
        found = map(change, before, after)
        assert np.mean([each.low <= second - first <= each.high for each in found]) > 0.93


@given(st.integers(1, 60), st.integers(0, 99))
def test_a_shuffled_mask_matches_the_mask_and_avoids_it(size, seed):
    mask = top_mask(torch.rand(GRID.count, generator=seeded(seed)), size)
    drawn = shuffled_masks(mask, GRID, 3, seeded())
    assert (drawn.sum(1) == size).all() and not (drawn & mask).any()
    wanted = torch.bincount(RING[mask], minlength=24)
    if (2 * wanted <= torch.bincount(RING, minlength=24)).all():
        assert torch.equal(torch.bincount(RING[drawn[0]], minlength=24), wanted)


def test_the_control_of_a_whole_ring_lies_beside_it():
    control = shuffled_masks(RING == 7, GRID, 1, seeded())[0]
    assert control.sum() == (RING == 7).sum() and set(RING[control].tolist()) <= {6, 8}
