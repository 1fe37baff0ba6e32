import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import freq_shortcuts as fs
from freq_shortcuts.spectrum.filtering import FrequencyRemover, energy, filtered
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.inpainting import inpainted
from freq_shortcuts.spectrum.masks import band_numbers
from freq_shortcuts.spectrum.spikes import spikes, z_score
from tests import definitions
from tests.known import CUES, detector_task, seeded

sides = st.integers(5, 12)


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=seeded(seed), dtype=torch.float64)


def test_frequency_counts():
    assert frequency_grid(32, 32).count == 514
    assert frequency_grid(224, 224).count == 25_090


@given(sides, sides)
def test_a_frequency_is_a_point_and_its_conjugate(height, width):
    grid = frequency_grid(height, width)
    assert grid.index[height // 2, width // 2] == 0
    for point in np.ndindex(height, width):
        members = {tuple(p) for p in (grid.index == grid.index[point]).nonzero().tolist()}
        assert members == {point, definitions.partner(*point, height, width)}


@given(sides, sides, st.integers(0, 99))
def test_apply_mask_matches_the_definition(height, width, seed):
    grid, images = frequency_grid(height, width), noise(2, 3, height, width, seed=seed)
    mask = grid.to_map(noise(grid.count, seed=seed) > 0)
    expected = definitions.keep_only(images, mask.numpy())
    np.testing.assert_allclose(fs.apply_mask(images, mask), expected, atol=1e-12)


def test_an_asymmetric_mask_is_refused():
    mask = torch.zeros(8, 8, dtype=torch.bool)
    mask[1, 2] = True
    with pytest.raises(fs.InputError, match="conjugate-symmetric"):
        fs.apply_mask(noise(1, 1, 8, 8), mask)


@given(sides, sides)
def test_the_rank_two_update_removes_one_frequency(height, width):
    grid, image = frequency_grid(height, width), noise(1, 2, height, width)
    every = torch.arange(grid.count)
    masks = (grid.index != every.view(-1, 1, 1)).numpy()[:, None]
    removed = FrequencyRemover(image)(torch.zeros_like(every), every)
    np.testing.assert_allclose(removed, definitions.keep_only(image, masks), atol=1e-12)


@given(sides, sides)
def test_energies_add_up_to_the_sum_of_squares(height, width):
    images = noise(2, 3, height, width)
    torch.testing.assert_close(energy(images).sum(1), images.square().sum((1, 2, 3)))


@given(sides, sides, st.lists(st.integers(1, 6), min_size=2, max_size=5), st.sampled_from([1, 3]))
def test_adcs_matches_the_definition(height, width, counts, channels):
    labels = torch.repeat_interleave(torch.tensor(counts))
    labels = labels[torch.randperm(len(labels), generator=seeded())]
    images = noise(len(labels), channels, height, width)
    for given_images in (images, images.float()):
        expected = definitions.adcs(given_images, labels)
        np.testing.assert_allclose(fs.adcs(given_images, labels), expected, atol=1e-6)


def test_adcs_is_zero_where_no_class_has_anything():
    flat = torch.tensor([0.1, 0.3, 0.7]).view(3, 1, 1, 1).expand(3, 1, 7, 9)
    adcs = fs.adcs(flat, [0, 1, 2])
    assert adcs[:, 3, 4].tolist() == [-2, 0, 2]
    assert adcs.count_nonzero() == 2


@pytest.mark.parametrize(("shape", "split"), [("square", [2, 2, 2, 2]), ("circular", [1, 2, 1, 4])])
def test_how_bands_split_the_special_pattern(shape, split):
    grid = frequency_grid(32, 32)
    bands = band_numbers(grid, shape)[[grid.number(n, n) for n in range(1, 16, 2)]]
    assert torch.bincount(bands)[1:].tolist() == split


def test_spikes_are_the_planted_frequencies_and_nothing_else():
    _, images, labels = detector_task()
    grid = frequency_grid(16, 16)
    found = spikes(images[labels == 0], images[labels != 0]).nonzero().flatten()
    assert set(found.tolist()) == {grid.number(u, v) for u, v in CUES}


@given(st.integers(0, 1000), st.floats(3, 12), st.floats(0.01, 100))
def test_inpainting_takes_a_ring_off_a_picture_and_leaves_no_stripes(seed, radius, scale):
    picture = torch.zeros(1, 2, 32, 31)
    picture[..., 8:20, 5:17] = scale
    ring = (frequency_grid(32, 31).radius - radius).abs() <= 0.5
    marked = picture + 0.3 * scale * filtered(noise(1, 2, 32, 31, seed=seed).float(), ring)
    restored, emptied = inpainted(marked, ring), filtered(marked, ~ring)
    assert (restored - picture).norm() < 0.2 * (emptied - picture).norm()
    assert filtered(restored - marked, ~ring).abs().max() < 1e-4 * scale


@pytest.mark.parametrize("kind", [torch.float64, torch.complex128])
def test_a_z_score_is_welchs_for_real_and_complex_values(kind):
    first, second = torch.randn(2, 9, 5, dtype=kind, generator=torch.Generator().manual_seed(0))
    error = (first.var(0) / 9 + second.var(0) / 9 + 1e-4).sqrt()
    torch.testing.assert_close(z_score(first, second), (first.mean(0) - second.mean(0)) / error)
