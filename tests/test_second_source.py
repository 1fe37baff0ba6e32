"""A few images from a second source: what they settle, what they fix, and the proof."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import TensorDataset

import freq_shortcuts as fs
from freq_shortcuts.command import main
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.training.balancing import balanced
from tests.known import scenes
from tests.test_decisions import TwoFeatures
from tests.test_traces import QUICK, blurred, in_8_bits, roughness, sheared


def cells(counts, seed=0, look=sheared):
    """`counts` has each class's images from the source `odd`, and then from `plain`."""
    each = sum(counts)
    images, labels = (part[each:] for part in scenes(3, each, seed=seed))
    rows = torch.cat([torch.arange(sum(counts[:2])), each + torch.arange(sum(counts[2:]))])
    odd = torch.tensor([True, False] * 2).repeat_interleave(torch.tensor(counts))
    images = images[rows]
    images[odd] = look(images[odd])
    return in_8_bits(images), labels[rows] - 1, ["odd" if each else "plain" for each in odd]


def shear(x):
    return (x.diff(2, 2).std((1, 2, 3)) / x.diff(2, 3).std((1, 2, 3))).log()


def side(x):
    return (x[..., 16:] - x[..., :16]).mean((1, 2, 3))


def by_source(x):
    return 10 * (0.8 - shear(x))[:, None]


def by_subject(x):
    return 20 * side(x)[:, None]


def audit(model, images, labels, sources=None, **more):
    how = {"class_names": ["left", "right"], "paper": False, "settings": QUICK}
    return fs.audit(model, images, labels, sources=sources, **how, **more)


@pytest.fixture(scope="module")
def before():
    return audit(by_source, *cells((50, 10, 10, 50)))


@pytest.fixture(scope="module")
def after():
    return audit(by_subject, *cells((50, 10, 10, 50)))


def test_recall_is_measured_by_class_and_source_and_settles_the_verdict(before, after):
    table = before.by_source.set_index(["class", "source"])
    assert table["images"].tolist() == [50, 10, 10, 50] and table["recall"].tolist() == [1, 0, 0, 1]
    assert table["high"]["left", "plain"] == pytest.approx(
        0.2775, abs=1e-4
    )  # Wilson's, for 0 of 10
    assert set(before.verdicts["reason"]) == set(after.verdicts["reason"]) == {"sources"}
    assert (before.passes, after.passes) == (False, True)
    assert (before.expected_accuracy.value, after.expected_accuracy.value) == (0.5, 1)


def test_shifted_images_are_a_second_source_too():
    images, labels, _ = cells((50, 0, 0, 50))
    shifted = TensorDataset(*cells((0, 10, 10, 0), seed=1)[:2])
    result = fs.audit(
        by_source, images, labels, shifted_images=shifted, paper=False, settings=QUICK
    )
    assert set(result.verdicts["reason"]) == {"sources"} and not result.passes
    assert "prediction depends on the source" in result.verdicts["sentence"][0]


@pytest.mark.slow
def test_a_look_that_the_class_has_in_both_sources_is_its_subject():
    def greener(x):
        return x + torch.tensor([-0.15, 0.15, -0.15]).view(3, 1, 1)

    def by_colour(x):
        return 40 * (0.15 - (x[:, 1] - x[:, 0]).mean((1, 2)))[:, None]

    images, labels, _ = cells((60, 0, 0, 60), look=greener)
    assert not audit(by_colour, images, labels).passes
    result = audit(by_colour, images, labels, ["north", "south"] * 60)
    assert result.passes and "comes from what the images show" in result.verdicts["sentence"][0]


@pytest.mark.slow
def test_one_value_of_a_column_does_not_clear_a_named_trace():
    images, labels, _ = cells((60, 0, 0, 60), look=blurred)
    model = TwoFeatures(float(roughness(images).mean()))
    for sources in (["north"] * 120, ["north", "south"] * 60):
        assert set(audit(model, images, labels, sources).verdicts["cause"]) == {"blur"}


def test_a_failure_on_a_source_that_no_class_went_with_is_a_shift():
    def model(x):
        return by_subject(x) + 50 * (shear(x) > 0.8)[:, None]

    result = audit(model, *cells((15, 50, 15, 50)))
    assert "shortcut" not in set(result.verdicts["verdict"])
    assert "a shift, and not a shortcut" in result.verdicts["sentence"][0]


def test_the_report_asks_for_the_smallest_thing_that_would_settle_it():
    steps = audit_summary(audit(by_source, *cells((50, 0, 0, 50))[:2])).steps
    asked = "about 10 images of `right` from the camera or site of `left`, and 10 of `left` from"
    assert any(asked in step for step in steps)


def test_the_proof_has_one_word_for_each_case(before, after):
    def outcome(first, last):
        return fs.compare({"before": first, "after": last}).outcome

    assert (outcome(before, after), outcome(before, before)) == ("fixed", "not fixed")
    assert outcome(after, before) == "worse"
    blind = (audit(model, *cells((50, 0, 0, 50))[:2]) for model in (by_source, by_subject))
    assert outcome(*blind) == "unproven"
    change = fs.compare({"before": before, "after": after}).proof.change
    assert change.low < change.value == 0.5 and change.low > 0.2


def test_a_baseline_excuses_what_it_had_and_nothing_new(before, after):
    given = cells((50, 10, 10, 50))
    assert audit(by_source, *given, baseline=before).passes
    assert not audit(by_source, *given, baseline=after).passes
    assert not audit(by_source, *given, accept="left").passes  # it was measured to be the source


@given(st.lists(st.integers(3, 30), min_size=4, max_size=4))
def test_balanced_sources_weigh_the_same_within_each_class(counts):
    places = torch.arange(4).repeat_interleave(torch.tensor(counts))
    totals = torch.bincount(places, fs.balancing_weights(places // 2, places % 2))
    assert totals[::2].tolist() == pytest.approx(totals[1::2].tolist())
    assert totals[:2].sum() / totals.sum() == pytest.approx(sum(counts[:2]) / sum(counts))


def test_many_small_sites_neither_unbalance_the_classes_nor_swamp_their_own():
    labels = torch.arange(2).repeat_interleave(1000)
    sites = ["large"] * 700 + [f"clinic {n // 3}" for n in range(300)] + ["large", "other"] * 500
    weights = fs.balancing_weights(labels, sites)
    assert [float(part.sum()) for part in weights.split([700, 300, 1000])] == pytest.approx(
        [700, 1300, 2000]
    )
    repeated = balanced(ImageSet.of(torch.zeros(2000, 1, 8, 8), labels), sites)
    assert torch.bincount(repeated.labels).tolist() == [2000, 2000]


def test_images_of_unknown_source_are_not_repeated():
    assert fs.balancing_weights([0] * 13, ["a"] * 10 + [""] * 3).tolist() == [1] * 13


def test_a_refit_on_balanced_sources_turns_to_the_subject():
    images, labels, sources = cells((100, 5, 5, 100), look=blurred)
    model = TwoFeatures(float(roughness(images).mean()))
    crossed, truth, _ = cells((0, 50, 50, 0), seed=1, look=blurred)
    fitted = fs.refit(model, images, labels, sources=sources)
    right = [((m(crossed)[:, 0] > 0) == truth).float().mean() for m in (model, fitted)]
    assert right[0] == 0 and right[1] > 0.95


def written(folder, images, labels, sources, **options):
    """A list of PNG files. With `options`, the source `odd` is saved as JPEG."""
    folder.mkdir()
    names = [f"{n}.{'jpg' if options and s == 'odd' else 'png'}" for n, s in enumerate(sources)]
    for image, name in zip((255 * images).round().byte().permute(0, 2, 3, 1), names, strict=True):
        Image.fromarray(image.numpy()).save(folder / name, **options)
    table = pd.DataFrame({"path": names, "label": labels.tolist(), "Site": sources})
    table.replace({"label": {0: "left", 1: "right"}}).to_csv(folder / "list.csv", index=False)
    return str(folder / "list.csv")


class Roughness(TwoFeatures):
    """It calls smooth images `left`. `middle` lies between the two sources."""

    def __init__(self):
        super().__init__(float(roughness(cells((20, 0, 0, 20), look=blurred)[0]).mean()))


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


OWN = "--size 32 --mean 0 --std 1 --no-paper --set audit.illustrated=0 --set audit.heat_maps=false"
OWN = ["--model", "tests.test_second_source:Roughness", *OWN.split()]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_mitigate_balances_the_sources_proves_it_and_keeps_back_a_worse_model(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    training = written(tmp_path / "train", *cells((80, 20, 20, 80), look=blurred))
    test = written(tmp_path / "test", *cells((50, 0, 0, 50), seed=1, look=blurred))
    given = "mitigate", "--images", test, "--source-column", "site", *OWN, "--mode", "refit"
    fixed = command(*given, "--train-images", training, "--out", "fixed")
    assert fixed.exit_code == 0 and "balanced sources" in fixed.output, fixed.output
    assert "Keeping 20 training images" in fixed.output and fs.load("fixed/after").passes
    assert Path("fixed/after/weights.safetensors").is_file()
    table = pd.read_csv(training)
    table.assign(label=table["label"][::-1].to_numpy()).to_csv("train/wrong.csv", index=False)
    worse = command(*given, "--train-images", "train/wrong.csv", "--out", "worse")
    assert worse.exit_code == 6, worse.output
    assert [path.name for path in Path("worse/after").glob("[rw]*.safetensors")] == [
        "rejected.safetensors"
    ]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_a_mended_copy_has_no_trace_and_shows_what_a_model_knew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = written(tmp_path / "raw", *cells((40, 0, 0, 40), look=torch.clone), quality=20)
    before = {path: path.read_bytes() for path in Path("raw").iterdir()}
    assert set(fs.inspect(images).verdicts["verdict"]) == {"confounded"}
    mended = command("mend", "--images", images, "--out", "mended")
    assert "JPEG at quality 20" in mended.output and "confounded" not in mended.output
    assert before == {path: path.read_bytes() for path in Path("raw").iterdir()}
    assert "is not empty" in command("mend", "--images", images, "--out", "mended").output
    audited = command(
        "audit", "--images", "mended/images.csv", *OWN, "--fail-on", "shortcut", "--out", "out"
    )
    assert (
        audited.exit_code == 3
        and "learned only the shortcut" in fs.load("out").verdicts["sentence"][0]
    )


def test_evenly_mixed_sources_are_never_said_to_go_with_a_class():
    assert not audit(by_source, *cells((30, 30, 30, 30))).verdicts["tied"].any()
