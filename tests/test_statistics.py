import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from freq_shortcuts.cues.controls import control_masks
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.verdicts.statistics import gain, holm, wilson_interval
from tests.known import seeded

GRID = frequency_grid(32, 32)
RING = GRID.radius.round().long()
ENERGY = 1 / (1 + GRID.radius.float())


@given(st.integers(0, 30), st.integers(1, 30))
def test_wilson_interval_matches_scipy(hits, misses):
    expected = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert wilson_interval(hits, hits + misses) == pytest.approx(tuple(expected), abs=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.sampled_from([0.0512, 0.3123]))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, alpha):
    rejected = set()
    for place, number in enumerate(np.argsort(p_values)):
        if p_values[number] > alpha / (len(p_values) - place):
            break
        rejected.add(number)
    assert set(np.flatnonzero(holm(np.array(p_values)) <= alpha)) == rejected


def test_the_test_on_margins_is_welchs():
    first, second = torch.randn(2, 25, generator=seeded(), dtype=torch.float64)
    expected = stats.ttest_ind(first + 0.5, second, equal_var=False, alternative="greater").pvalue
    first, second = first.numpy(), second.numpy()
    assert gain([np.sign(first)], [first + 0.5, -second]).p == pytest.approx(expected, rel=0.01)


def test_with_25_images_the_test_keeps_its_level_and_the_interval_its_coverage():
    before, after = torch.sigmoid(3 * torch.randn(2, 2000, 25, generator=seeded()) + 2)
    flips = (before > 0.5).double() - (after > 0.5).double()
    effects = [gain([f.numpy()], [m.numpy()]) for f, m in zip(flips, before - after, strict=True)]
    assert 0.03 < np.mean([effect.p <= 0.05 for effect in effects]) < 0.065
    assert np.mean([effect.low <= 0 <= effect.high for effect in effects]) > 0.93


@given(st.integers(1, 60), st.integers(0, 99))
def test_controls_match_the_mask_and_avoid_it(size, seed):
    mask = top_mask(torch.rand(GRID.count, generator=seeded(seed)), size)
    drawn = {
        name: control_masks(name, mask, GRID, ENERGY, 3, seeded())
        for name in ("random", "ring", "energy", "low_pass")
    }
    assert all((drawn[name].sum(1) == size).all() for name in ("random", "ring", "low_pass"))
    assert not any((drawn[name] & mask).any() for name in ("random", "ring", "energy"))
    assert ((drawn["energy"].float() @ ENERGY - ENERGY[mask].sum()).abs() <= 0.5).all()
    wanted = torch.bincount(RING[mask], minlength=24)
    if (2 * wanted <= torch.bincount(RING, minlength=24)).all():
        assert torch.equal(torch.bincount(RING[drawn["ring"][0]], minlength=24), wanted)


def test_the_control_of_a_whole_ring_lies_beside_it():
    control = control_masks("ring", RING == 7, GRID, ENERGY, 1, seeded())[0]
    assert control.sum() == (RING == 7).sum() and set(RING[control].tolist()) <= {6, 8}
