"""Each kind of trace, on models whose answer is known. The traces are made by other code."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.fft
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn.functional import avg_pool2d, conv2d, interpolate, pad

import freq_shortcuts as fs
from freq_shortcuts.edits import exchanges
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.images.traces import TRACES
from freq_shortcuts.spectrum.cosines import cosines, from_cosines, polar, resized
from tests.known import scenes, seeded

NAMES = ["cat", "left", "right"]
QUICK = {"illustrated": 0, "tuning": {"trials": 2}}


def blurred(x, sigma=0.8):
    taps = torch.exp(-torch.arange(-3.0, 4).square() / 2 / sigma**2)
    kernel = torch.outer(taps, taps).expand(3, 1, 7, 7) / taps.sum() ** 2
    return conv2d(pad(x, (3,) * 4, "reflect"), kernel, groups=3)


def compressed(x):
    def one(image):
        array = (255 * image).round().clamp(0, 255).byte().permute(1, 2, 0).numpy()
        Image.fromarray(array).save(file := io.BytesIO(), "JPEG", quality=50)
        return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255

    return torch.stack([one(image) for image in x])


def changed(x, where, value):
    x = x.clone()
    x[where] = value
    return x


def roughness(x):
    return x.diff(2, 2).diff(2, 3).square().mean((1, 2, 3)).log()


def chroma_roughness(x):
    return roughness(x - x.mean(1, keepdim=True))


def sheared(x):
    """Stronger detail down the image and weaker across, which no named edit does."""
    radius, direction = polar(32, 32)
    return from_cosines(cosines(x) * torch.where(radius > 0.45, 3.0 ** (1 - direction), 1))


def blotched(x):
    """Noise of colour that is too coarse for fine detail."""
    radius, noise = polar(32, 32)[0], torch.randn(x.shape, generator=seeded())
    noise = from_cosines(cosines(noise) * (radius > 0.2) * (radius < 0.4))
    return x + 0.3 * (noise - noise.mean(1, keepdim=True))


def blotchiness(x):
    radius, colour = polar(32, 32)[0], cosines(x - x.mean(1, keepdim=True))
    return (colour * (radius > 0.2) * (radius < 0.4)).square().mean((1, 2, 3)).log()


def in_8_bits(x):
    return (255 * x).round().clamp(0, 255) / 255


def halved(x):
    small = interpolate(x, scale_factor=0.5, mode="nearest-exact")
    return interpolate(small, scale_factor=2, mode="nearest")


CORNER, TOP = np.s_[..., 2:7:2, 2:8], np.s_[..., :2, :]
# The edit, what the model reads, and the cause.
CASES = {
    "jpeg": (compressed, chroma_roughness, "jpeg"),
    "blur": (blurred, roughness, "blur"),
    "sharpening": (lambda x: 2.5 * x - 1.5 * blurred(x, 1), roughness, "sharpening"),
    "noise": (lambda x: x + 0.06 * torch.randn(x.shape, generator=seeded()), roughness, "noise"),
    "resampling": (
        halved,
        lambda x: (x[..., ::2] - x[..., 1::2]).abs().mean((1, 2, 3)).add(1e-3).log(),
        "resampling",
    ),
    "contrast": (lambda x: 0.5 + 0.4 * (x - 0.5), lambda x: x.std((1, 2, 3)).log(), "tone"),
    "label": (lambda x: changed(x, CORNER, 1.0), lambda x: x[CORNER].mean((1, 2, 3)), "overlay"),
    "bar": (lambda x: changed(x, TOP, 0.0), lambda x: x[TOP].mean((1, 2, 3)), "overlay"),
    "unnamed": (
        sheared,
        lambda x: (x.diff(2, 2).std((1, 2, 3)) / x.diff(2, 3).std((1, 2, 3))).log(),
        "spectrum",
    ),
}


def task(edit, reading, classes=3, per_class=50):
    """The first class is its trace and nothing else. The others are a bright left or right."""
    images, labels = scenes(classes, per_class)
    images[labels == 0] = edit(images[labels == 0])
    images = in_8_bits(images)
    values = reading(images)
    own, others = values[labels == 0].median(), values[labels != 0].median()

    def model(x):
        left, right = (half.mean((1, 2, 3)) for half in x.chunk(2, 3))
        lead = (20 * (left - right)).tanh()
        trace = 20 * ((reading(x) - others) / (own - others) - 0.5)
        return torch.stack([trace, lead, -lead][:classes], 1)

    return model, images, labels


def audit(model, images, labels, **settings):
    names = NAMES[: int(labels.max()) + 1]
    return fs.audit(
        model, images, labels, class_names=names, paper=False, settings=QUICK | settings
    )


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_trace_is_found_named_and_laid_at_its_own_class(name):
    edit, reading, cause = CASES[name]
    verdicts = audit(*task(edit, reading)).verdicts
    assert verdicts["cause"].tolist() == [cause, "", ""]
    assert verdicts["verdict"].tolist() == ["shortcut", "none", "none"]
    assert verdicts["gap_low"][0] > 3 and verdicts.loc[0, ["lost_low", "drawn_in_low"]].max() > 0.5


def test_coarse_noise_of_colour_is_found():
    result = audit(*task(blotched, blotchiness))
    assert result.verdicts["verdict"].tolist() == ["shortcut", "none", "none"]


def test_the_order_of_the_images_changes_nothing(blur):
    model, images, labels = task(blurred, roughness)
    order = torch.randperm(len(labels), generator=seeded())
    shuffled = audit(model, images[order], labels[order])
    pd.testing.assert_frame_equal(shuffled.verdicts, blur.verdicts, check_exact=True)
    assert shuffled.expected_accuracy == blur.expected_accuracy


@pytest.fixture(scope="module")
def blur():
    return audit(*task(blurred, roughness), illustrated=1)


def test_the_sentence_gives_the_dose_and_the_effect(blur):
    assert blur.verdicts["sentence"][0] == (
        "The `cat` images show a blur of about σ 0.8 px, unlike the others. With that difference "
        "removed, recall for `cat` drops from 100% to 0% (on 25 images). When other images are "
        "edited to have it, 100% of them are predicted as `cat`, a rise of 100 points (88 to 100)."
    )
    assert "others' colour and texture, recall for" in blur.verdicts["sentence"][1]
    assert blur.verdicts["is_fallback"][0]  # which doesn't hide it


def test_a_trace_is_stored_shown_replayed_and_remedied(blur, tmp_path):
    page, loaded = blur.save(tmp_path).read_text(encoding="utf-8"), fs.load(tmp_path)
    assert "a blur of about σ 0.8 px" in page
    pd.testing.assert_frame_equal(loaded.findings, blur.findings)
    having, lacking, _ = loaded.examples[0].float()
    assert (roughness(having) < roughness(lacking) - 1).all()
    assert loaded.spectra[0][0].max() < -10 and abs(loaded.spectra[0][15:18, 16].mean()) < 3
    replayed = fs.judge(loaded.observations, dict.fromkeys(loaded.about["thresholds"], 99))
    assert "shortcut" not in set(replayed["verdict"])
    torch.manual_seed(0)
    model, images, labels = task(blurred, roughness)
    taken = model(fs.remedy_for(loaded)(images)).argmax(1) == 0
    assert abs(taken[labels == 0].float().mean() - taken[labels != 0].float().mean()) < 0.25


def test_a_class_may_lack_what_the_others_have():
    images, labels = scenes(3, 50)
    images[labels != 0] = blurred(images[labels != 0])
    images = in_8_bits(images)
    middle = roughness(images)[labels == 0].min() - 0.3

    def model(x):
        lead = (20 * (x[..., :16] - x[..., 16:]).mean((1, 2, 3))).tanh()
        return torch.stack([10 * (roughness(x) - middle), lead, -lead], 1)

    verdicts = audit(model, images, labels).verdicts
    assert verdicts["cause"].tolist() == ["blur", "", ""]
    assert verdicts["sentence"][0].startswith("The `cat` images lack a blur of about")


def test_with_two_classes_both_have_the_shortcut():
    verdicts = audit(*task(blurred, roughness, classes=2)).verdicts
    assert set(verdicts["verdict"]) == {"shortcut"} and set(verdicts["cause"]) == {"blur"}


def test_a_trace_that_the_model_ignores_is_no_shortcut_but_is_told():
    model, images, labels = task(lambda x: x, roughness)
    images[labels == 1] = compressed(images[labels == 1])
    result = audit(lambda x: model(x)[:, 1:], images[labels > 0], labels[labels > 0] - 1)
    assert result.passes and set(result.verdicts["verdict"]) == {"none"}
    assert result.verdicts["sentence"][0].startswith("The `cat` images show JPEG")


def test_two_ways_to_the_same_answer_are_taken_away_together():
    def edit(x):
        return changed(blurred(x), TOP, 0.0)

    sharp = scenes(1, 20)[0]
    middle = (roughness(sharp) + roughness(in_8_bits(blurred(sharp)))).mean() / 2

    def either(x):
        smooth = (-3 * (roughness(x[..., 6:-4, 4:-4]) - middle)).sigmoid()
        return torch.maximum(smooth, (-40 * (x[TOP].mean((1, 2, 3)) - 0.1)).sigmoid())

    row = audit(*task(edit, either)).verdicts.iloc[0]
    assert row["verdict"] == "shortcut" and row["lost"] > 0.8


def test_an_edit_is_made_at_the_size_of_the_files(tmp_path):
    images, labels = scenes(2, 40, size=64)
    images[labels == 0] = blurred(images[labels == 0], 1.4)
    pixels = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
    np.savez(tmp_path / "files.npz", images=pixels, labels=labels.numpy())
    middle = float(roughness(interpolate(images, 32, mode="bilinear", antialias=True)).mean())

    class Model(torch.nn.Module):
        def forward(self, x):
            return 5 * (roughness(x)[:, None] - middle)

    steps = {"size": 32, "mean": (0, 0, 0), "std": (1, 1, 1)}
    result = fs.audit(
        Model(), tmp_path / "files.npz", preprocessing=steps, paper=False, settings=QUICK
    )
    assert "a blur of about σ 1.4 px" in result.verdicts["sentence"][0]


@pytest.mark.parametrize(("noise", "shift"), [(0, 0), (0.01, 0), (0.01, 2)])
def test_copies_and_frames_of_a_few_images_are_inconclusive(noise, shift):
    model, images, labels = task(blurred, roughness, per_class=4)
    steps = torch.randint(2 * shift + 1, (25, 2), generator=seeded()).tolist()
    wide = pad(images, (shift,) * 4, "reflect")
    frames = torch.cat([wide[..., a : a + 32, b : b + 32] for a, b in steps])
    frames += noise * torch.randn(frames.shape, generator=seeded())
    with pytest.warns(fs.AuditWarning, match="300 images count as 1[2-9]\\."):
        verdicts = audit(model, frames, labels.repeat(25)).verdicts
    assert set(verdicts["reason"]) == {"few_images"}


def test_a_class_that_is_one_picture_is_inconclusive():
    model, images, labels = task(blurred, roughness)
    images[labels == 0] = images[0].clone()
    with pytest.warns(fs.AuditWarning, match="copies"):
        assert audit(model, images, labels).verdicts["reason"][0] == "few_images"


def test_different_pictures_are_not_taken_for_copies():
    images, labels = scenes(3, 50)
    assert units_of(ImageSet.of(changed(images, CORNER, 1.0), labels)) is None
    assert len(units_of(synthetic_images(2, 50)) or range(200)) == 200


def test_a_group_is_one_unit_of_evidence():
    model, images, labels = task(blurred, roughness)
    groups = torch.arange(150) // 5
    verdicts = fs.audit(model, images, labels, groups=groups, paper=False, settings=QUICK).verdicts
    assert set(verdicts["n_units"]) == {5} and set(verdicts["reason"]) == {"few_images"}


@given(st.integers(0, 99), st.integers(3, 12), st.integers(3, 12))
def test_the_cosine_transform_is_scipys(seed, height, width):
    images = torch.randn(2, height, width, generator=seeded(seed)).double()
    expected = scipy.fft.dctn(images.numpy(), axes=(1, 2), norm="ortho")
    np.testing.assert_allclose(cosines(images), expected, atol=1e-12)
    torch.testing.assert_close(from_cosines(cosines(images)), images)
    torch.testing.assert_close(resized(resized(images, (20, 17)), (height, width)), images)


@given(st.integers(0, 99), st.integers(16, 27), st.integers(16, 27), st.sampled_from([1, 3, 4]))
def test_an_exchange_with_itself_changes_nothing(seed, height, width, channels):
    images = torch.rand(2, channels, height, width, generator=seeded(seed))
    for exchange in (exchanges.detail, exchanges.sharpness, exchanges.tone, exchanges.surround):
        torch.testing.assert_close(exchange(images, images), images, atol=1e-4, rtol=0)


def test_exchanges_give_what_their_definitions_say():
    images, donors = torch.rand(2, 3, 1, 32, 32, generator=seeded())
    toned = exchanges.tone(images, donors).flatten(1)
    torch.testing.assert_close(toned.sort().values, donors.flatten(1).sort().values)
    assert torch.equal(toned.argsort(), images.flatten(1).argsort())
    mixed = exchanges.detail(images, donors)
    assert (avg_pool2d(mixed - images, 8).abs() < 0.06).all()
    assert roughness(mixed - donors).max() < roughness(images - donors).min() - 5


@pytest.mark.parametrize("kind", TRACES)
def test_each_trace_can_be_planted_in_part_of_one_class(kind):
    images, labels = scenes(2, 10)
    plain = ImageSet.of((255 * images).round().byte(), labels, NAMES[:2])
    plant = Plant(class_name="cat", kind=kind, share=0.7)
    differs = (plant_shortcuts(plain, [plant]).pixels() != plain.pixels()).flatten(1).any(1)
    assert plant.strength == TRACES[kind].usual and [int(d.sum()) for d in differs.split(10)] == [
        7,
        0,
    ]


@pytest.mark.parametrize(
    ("plant", "words"),
    [({"kind": "jpg"}, "unknown. Use"), ({"kind": "resampling", "strength": 70}, "from 0.05 to 1")],
)
def test_a_plant_that_makes_no_sense_is_refused(plant, words):
    with pytest.raises(fs.InputError, match=words):
        Plant.parse({"class_name": "cat"} | plant)


@pytest.mark.slow
def test_the_straight_edges_of_aerial_photos_are_not_called_stripes(real_data):
    folder = real_data / "sources" / "aerial" / "ucmerced"
    findings = fs.inspect(folder).findings
    assert len(findings) > 2 and not findings["difference"].str.contains("stripes").any()


@pytest.mark.parametrize(("per_class", "rated"), [(24, 24), (60, 25)])
def test_a_class_with_few_images_is_rated_on_both_halves(per_class, rated):
    def by_side(x):
        return 20 * (x[..., 16:] - x[..., :16]).mean((1, 2, 3))[:, None]

    images, labels = (part[per_class:] for part in scenes(3, per_class))
    result = fs.audit(by_side, images, labels - 1, paper=False, settings=QUICK)
    assert result.verdicts["n_images"].tolist() == [rated, rated]
