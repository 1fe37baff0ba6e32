"""Images that aren't independent of the model are no evidence for it."""

import copy
import pickle
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import interpolate, pad
from torch.utils.data import TensorDataset

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.training_record import training_record
from freq_shortcuts.report.markdown import markdown_summary
from freq_shortcuts.training.holding_out import kept_aside
from tests.test_second_source import by_source, by_subject, cells, command, shear, written
from tests.test_traces import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
CONFOUNDED = cells((24, 0, 0, 24))
CROSSED = cells((0, 8, 8, 0), seed=1)
STEPS = {"size": 32, "channels": 3, "mean": 0, "std": 1}


@pytest.fixture(autouse=True, scope="module")
def _no_names():
    """These tests are of the evidence, so no time goes to fitting named edits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("freq_shortcuts.auditing.differences._WORTH_A_NAME", float("inf"))
        yield


def audit(model, images, labels=None, sources=None, **more):
    return fs.audit(model, images, labels, sources=sources, paper=False, settings=QUICK, **more)


def dataset(images, labels, *_):
    return TensorDataset(images, labels)


def together(*parts):
    images, labels, sources = zip(*parts, strict=True)
    return torch.cat(images), torch.cat(labels), sum(sources, [])


def knowing(images, labels, *_):
    """A model that goes by the source, but knows these images by heart."""

    def model(x):
        nearest = torch.cdist(x.flatten(1), images.flatten(1)).min(1)
        remembered = 20 * (labels[nearest.indices, None] - 0.5)
        return remembered.where(nearest.values[:, None] < 0.5, by_source(x))

    return model


def known(images):
    source = ImageSet.of(images, torch.zeros(len(images)).long())
    return KnownImages.of(source, source)


@pytest.mark.parametrize(
    "change",
    [
        torch.clone,
        lambda x: x.flip(3),
        lambda x: 0.2 + 0.7 * x,
        lambda x: interpolate(interpolate(x, 48, mode="bicubic"), 32, mode="bicubic"),
        lambda x: pad(x, (2, 0, 0, 1), "reflect")[..., 1:, :-2],
    ],
)
def test_a_copy_is_recognised_and_another_picture_is_not(change):
    images = CONFOUNDED[0]
    given = torch.cat([change(images[:5]), CROSSED[0]])
    assert known(given).are_copies_of(known(images)).tolist() == [True] * 5 + [False] * 16


def test_different_xrays_are_not_taken_for_copies(real_data):
    files = fs.open_images(real_data / "chest_xrays" / "images.csv", classes=["normal", "covid"])
    images = files.prepared(fs.Preprocessing(size=64, mean=0, std=1))
    covid = KnownImages.of(files, images).subset(files.labels == files.class_names.index("normal"))
    half = torch.arange(len(covid.classes)) % 2 == 0
    assert covid.subset(half).are_copies_of(covid.subset(~half)).float().mean() < 0.03


def _repeated(rows, source):
    return CONFOUNDED[0][rows], CONFOUNDED[1][rows], [source] * len(rows)


@settings(max_examples=5)
@given(
    st.sets(st.sampled_from(["training", "copies", "unknown"]), min_size=1),
    st.booleans(),
    st.integers(6, 12),
    st.sampled_from(["", " ", "N/A", "unknown", None]),
)
@pytest.mark.slow
def test_adding_images_that_are_no_evidence_never_turns_red_into_green(
    kinds, shifted, count, blank
):
    rows = [*range(count), *range(24, 24 + count)]
    listed, further = [CONFOUNDED], []
    if "unknown" in kinds:
        listed.append((*cells((count, 0, 0, count), seed=2)[:2], [blank] * 2 * count))
    for kind, images in {"training": CROSSED, "copies": _repeated(rows, "elsewhere")}.items():
        if kind in kinds:
            (further if shifted else listed).append(images)
    more = {"shifted_images": dataset(*together(*further))} if further else {}
    result = audit(knowing(*CROSSED), *together(*listed), train_images=dataset(*CROSSED), **more)
    assert result.status == "stop"


def test_a_model_that_knows_the_second_source_by_heart_is_cleared_only_if_nobody_says_so():
    given = knowing(*CROSSED), *CONFOUNDED[:2]
    assert audit(*given, shifted_images=dataset(*CROSSED)).passes
    told = audit(*given, shifted_images=dataset(*CROSSED), train_images=dataset(*CROSSED))
    assert not told.passes and told.shifted_accuracy is None
    assert "a test image or a training image: 16 deployment" in markdown_summary(told)


def test_a_good_model_with_only_repeats_as_its_shifted_images_is_inconclusive():
    images, labels, _ = cells((0, 24, 0, 24))
    result = audit(by_subject, images, labels, shifted_images=dataset(images[::2], labels[::2]))
    assert result.status == "unsure" and result.left_out.depleted_classes == ("0", "1")


def test_copies_count_against_a_model_that_fails_on_them():
    images, labels, _ = cells((0, 24, 0, 24))
    result = audit(by_subject, images, labels, shifted_images=dataset(images.flip(3), labels))
    assert result.status == "stop" and result.shifted_accuracy.value == 0


def test_one_shifted_image_many_times_is_one_piece_of_evidence():
    images, labels, _ = CROSSED
    one_each = dataset(images[[0, 8] * 10], labels[[0, 8] * 10])
    result = audit(knowing(*CROSSED), *CONFOUNDED[:2], shifted_images=one_each)
    assert not result.passes and set(result.recall.query("images == 'shifted'")["n_units"]) == {1}


def test_training_images_are_left_out_of_the_test_images():
    alone = audit(knowing(*CROSSED), *CONFOUNDED)
    both = audit(knowing(*CROSSED), *together(CONFOUNDED, CROSSED), train_images=dataset(*CROSSED))
    pd.testing.assert_frame_equal(both.verdicts, alone.verdicts)
    assert both.left_out.test_images == 16
    with pytest.raises(fs.InputError, match="48 test images are training images"):
        audit(by_source, *CONFOUNDED, train_images=dataset(*CONFOUNDED))


def test_a_patient_of_the_training_set_is_no_evidence(tmp_path):
    def listed(name, given, patients):
        path = written(tmp_path / name, *given)
        pd.read_csv(path).assign(patient=patients).to_csv(path, index=False)
        return fs.open_images(path, group_column="patient")

    test = listed("test", CONFOUNDED, [f"p{n}" for n in range(48)])
    training = listed("train", CROSSED, ["p0", "p1", "p47", "other"] * 4)
    result = audit(Head(), test, preprocessing=STEPS, train_images=training)
    assert result.left_out.test_images == 3 and result.about["images"] == 45


def test_sites_that_no_two_classes_share_clear_nothing():
    images, labels, _ = cells((60, 0, 0, 60))
    sites = [f"site {n // 3}" for n in range(120)]
    result = audit(by_source, images, labels, sites, images_per_class=24)
    assert result.status == "stop" and "sources" not in set(result.verdicts["reason"])


def test_one_site_in_two_spellings_is_no_second_source():
    sites = ["Odd"] * 18 + ["odd "] * 6 + ["plain"] * 18 + ["PLAIN"] * 6
    result = audit(by_source, *CONFOUNDED[:2], sites)
    assert not result.passes and result.by_source["source"].str.casefold().nunique() == 2


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(1, 1)
        self.head.weight.data.fill_(-10), self.head.bias.data.fill_(8)

    def forward(self, x):
        return self.head(shear(x)[:, None])


def test_a_refitted_model_knows_its_images_and_puts_none_of_them_in_a_file():
    fitted = fs.refit(Head(), *CONFOUNDED[:2], sources=CONFOUNDED[2])
    with pytest.raises(fs.InputError, match="training images"):
        audit(copy.deepcopy(fitted), *CONFOUNDED)
    assert not training_record(pickle.loads(pickle.dumps(fitted)))
    assert list(fitted.state_dict()) == list(Head().state_dict())


@pytest.mark.parametrize(
    ("drop", "retrains", "part"), [(0.9, False, "shifted"), (0, True, "aside"), (0, False, None)]
)
def test_training_images_test_a_fix_only_if_the_new_model_cannot_know_them(drop, retrains, part):
    def listed(images, labels, sources):
        found = ImageSet.of(images, labels)
        return ImageSet(**vars(found) | {"columns": pd.DataFrame({"site": sources})})

    parts = {"train": listed(*together(CONFOUNDED, CROSSED)), "test": listed(*CONFOUNDED)}
    found = kept_aside(ImageSets(made=parts), "site", lambda *_: drop, retrains, 0)
    assert set(found.made) - set(parts) == ({part} if part else set())
    assert len(found["train"]) == (56 if part else 64)


OWN = "--size 32 --channels 3 --mean 0 --std 1 --no-paper --set audit.illustrated=0"
OWN += " --set audit.heat_maps=false --set audit.tuning.trials=2 --mode refit --source-column site"
OWN = ["--model", "tests.test_independence:Head", *OWN.split()]


def test_one_list_for_the_training_and_the_test_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    both = written(tmp_path / "all", *together(CONFOUNDED, CROSSED))
    run = command("mitigate", "--images", both, "--train-images", both, *OWN, "--out", "out")
    assert run.exit_code == 1 and "64 test images are training images" in run.output
    assert not Path("out").exists()


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_a_fix_is_not_tested_on_copies_of_its_training_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training = written(tmp_path / "train", *together(cells((24, 0, 0, 24), seed=3), CROSSED))
    shifted = written(tmp_path / "more", *CROSSED, quality=70)
    lists = "--train-images", training, "--shifted-images", shifted
    test = written(tmp_path / "test", *CONFOUNDED)
    run = command("mitigate", "--images", test, *lists, *OWN, "--out", "out")
    assert "testing on the other 8" in run.output  # and all of those repeat training images
    assert run.exit_code != 0 and fs.load("out/after").left_out.shifted_images == 8
