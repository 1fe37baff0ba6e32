"""Each edit carries a known trace from one group of scenes to another, and back."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from freq_shortcuts.edits.blocks import Blocks
from freq_shortcuts.edits.donors import DonorDetail, DonorSurround
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.filters import blurred, from_local_cosines, local_cosines, spectrum
from freq_shortcuts.edits.marks import Marks
from freq_shortcuts.edits.peaks import Peaks
from freq_shortcuts.edits.sharpness import Sharpness
from freq_shortcuts.edits.texture import Texture
from freq_shortcuts.edits.tone import Shading, ToneCurve
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.images.traces import TRACES, traced
from tests.known import scenes, seeded, wave

FIRST, SECOND, FRESH = (scenes(1, 50, seed=seed)[0] for seed in range(3))
SHAPES = st.tuples(st.just(2), st.sampled_from([1, 3]), st.integers(8, 21), st.integers(8, 21))


def soft(images):
    return torch.from_numpy(ndimage.gaussian_filter(images, 0.7, axes=(2, 3)))


def stamped(images):
    images = images.clone()
    images[..., 3:9, 3:9:2] = 1
    return images


def dark_corners(images):
    steps = torch.linspace(-1, 1, 32).square()
    return images * (1.2 - 0.3 * (steps[:, None] + steps))


def striped(images, spread=0.0):
    return images + 0.04 * wave(9, 5, 32, spread * torch.rand(len(images), generator=seeded()))


@pytest.mark.parametrize(
    ("kind", "trace"),
    [
        (ToneCurve, lambda x: x**0.6),
        (Shading, dark_corners),
        (Sharpness, soft),
        (Marks, stamped),
        (Peaks, striped),
    ],
)
def test_an_edit_that_is_fitted_on_other_images_makes_the_true_change(kind, trace):
    true = trace(FRESH) - FRESH
    made = kind.fitted(FIRST, trace(SECOND))(FRESH) - FRESH
    assert (made - true).norm() < 0.4 * true.norm()


@pytest.mark.parametrize(
    ("kind", "trace", "measure"),
    [
        (Peaks, lambda x: striped(x, 7), lambda x: torch.fft.fft2(x)[..., 9, 5].abs().mean()),
        (
            Texture,
            lambda x: x + 0.04 * torch.randn(x.shape, generator=seeded()),
            lambda x: x.diff(dim=2).diff(dim=3).std(),
        ),
    ],
)
def test_a_random_trace_is_put_on_and_taken_off(kind, trace, measure):
    clean, traced = measure(FRESH), measure(trace(FRESH))
    put_on = measure(kind.fitted(FIRST, trace(SECOND))(FRESH))
    taken_off = measure(kind.fitted(trace(FIRST), SECOND)(trace(FRESH)))
    assert max(abs(put_on - traced), abs(taken_off - clean)) < 0.25 * (traced - clean)


def test_between_like_groups_the_fitted_edits_do_next_to_nothing():
    change = Chain.fitted(TRIALS["look"], FIRST, SECOND)(FRESH) - FRESH
    assert change.square().mean().sqrt() < 0.1 * FRESH.std()


def test_a_donor_gives_its_detail_or_its_corners_and_nothing_else():
    fine, coarse = (0.1 * torch.cos(torch.pi * n * (torch.arange(32) + 0.5) / 32) for n in (20, 2))
    grey, donor = torch.full((1, 1, 32, 32), 0.5), (0.3 + fine + coarse).expand(1, 1, 32, 32)
    torch.testing.assert_close(DonorDetail(donor)(grey), grey + fine)
    framed = DonorSurround(donor)(grey)
    assert framed[0, 0, 16, 16] == 0.5 and framed[0, 0, 0, 0] == pytest.approx(donor[0, 0, 0, 0])


@given(SHAPES, st.sampled_from(list(TRIALS)))
def test_a_chain_takes_any_shape_and_edits_each_image_by_itself(shape, name):
    source, target, images = torch.rand(3, *shape, generator=seeded())
    chain = Chain.fitted(TRIALS[name], source, target.square())
    edited = chain(images)
    assert edited.shape == images.shape and 0 <= edited.min() <= edited.max() <= 1
    assert (chain(images[1:]) - edited[1:]).abs().mean() < 1e-3


@given(SHAPES)
def test_the_filters_are_their_definitions(shape):
    images = torch.rand(shape, generator=seeded())
    expected = ndimage.uniform_filter(images.double(), 5, mode="nearest", axes=(2, 3))
    torch.testing.assert_close(blurred(images, 2), torch.from_numpy(expected).float())
    torch.testing.assert_close(
        from_local_cosines(local_cosines(images, 3), 3), images[..., 2:-2, 2:-2]
    )
    # Wrapped around, the periodic component has the Laplacian that the image has within its edges.
    periodic = torch.fft.ifft2(spectrum(images), norm="ortho").real
    found, inner = (
        torch.from_numpy(ndimage.laplace(x[0, 0].double(), mode=mode))
        for x, mode in ((periodic, "wrap"), (images, "nearest"))
    )
    torch.testing.assert_close(found, inner, atol=1e-4, rtol=0)


def test_blocks_carry_jpegs_grid_both_ways_and_leave_other_groups_alone():
    def grid(x):
        steps = x.diff(dim=3).abs().mean((0, 1, 2))
        return float(steps[7::8].mean() / steps.mean())

    coarse = [traced(eight_bits(x), TRACES["jpeg"], 15, 0) / 255 for x in (SECOND, FRESH)]
    assert grid(FRESH) < 1.05 and grid(coarse[1]) > 1.5
    assert grid(Blocks.fitted(FIRST, coarse[0])(FRESH)) > 1.4
    assert grid(Blocks.fitted(coarse[0], FIRST)(coarse[1])) < grid(coarse[1]) - 0.2
    assert torch.equal(Blocks.fitted(FIRST, soft(SECOND))(FRESH), FRESH)


def test_stripes_of_colour_alone_are_taken_off():
    plain = scenes(1, 80)[0]
    wave = torch.cos(2 * torch.pi * (9 * torch.arange(32)[:, None] + 5 * torch.arange(32)) / 32)
    signs = torch.tensor([1.0, -1.0]).repeat(20)[:, None, None, None]
    own = plain[:40] + 0.05 * signs * torch.tensor([1.0, 0, -1])[:, None, None] * wave
    left = Peaks.fitted(own, plain[40:])(own) - plain[:40]
    assert left.std() < 0.2 * (own - plain[:40]).std()
