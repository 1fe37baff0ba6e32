"""Shifted images with no labels, some or all, as users give them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms.functional import to_pil_image

import freq_shortcuts as fs
from freq_shortcuts.arguments import shifted_images
from freq_shortcuts.auditing.shifted.sampling import sample_weights, shifted_sample
from freq_shortcuts.images.files import other_columns
from freq_shortcuts.images.unlabelled import labels_among
from tests.two_sites import NAMES, TEST, Robust, audit, deployment, listed, photos, save

IMAGES, LABELS = photos((12, 12), 1)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(given):
    images = shifted_images(given, None, tuple(NAMES))
    return labels_among(images, NAMES).tolist(), other_columns(images)


@pytest.mark.parametrize(
    "given",
    [
        IMAGES,
        list(IMAGES),
        TensorDataset(IMAGES),
        DataLoader(IMAGES, batch_size=5),
        DataLoader(TensorDataset(IMAGES), batch_size=1),
        TensorDataset(IMAGES, torch.full((24,), -1)),
        [to_pil_image(image) for image in IMAGES],
        [{"image": image, "path": "a.png"} for image in IMAGES],
        [(image, None) for image in IMAGES],
    ],
    ids=lambda given: type(given).__name__,
)
def test_tensors_datasets_and_loaders_need_no_labels(given):
    assert read(given)[0] == [-1] * 24


def test_a_loader_may_have_some_labels_but_not_one_placeholder_for_all():
    given = [(image, "right" if n > 20 else None) for n, image in enumerate(IMAGES)]
    assert read(given)[0] == [-1] * 21 + [1] * 3
    with pytest.raises(fs.InputError, match="only the class '0'"):
        read(TensorDataset(IMAGES, torch.zeros(24).long()))


def test_subfolders_are_classes_if_they_are_named_so_and_else_sites():
    save("field/north", IMAGES[:12])
    save("field/south", IMAGES[12:14], LABELS[12:14])
    save("field/south/unlabelled", IMAGES[14:])
    labels, columns = read("field")
    assert labels == [-1] * 12 + [1, 1] + [-1] * 10
    assert columns["folder"].tolist() == ["north"] * 12 + ["south"] * 12


def test_a_stray_image_or_a_few_blanks_leave_a_labelled_set_as_it_was():
    paths = save("field", IMAGES, LABELS)
    save("field", IMAGES[:1], prefix="montage")
    assert read("field")[0] == LABELS.tolist()
    truth = dict(zip(paths, LABELS.tolist(), strict=True))
    assert sorted(read(listed("most.csv", truth, paths[3:]))[0]) == LABELS[3:].tolist()


@pytest.mark.parametrize("folders", [("Left", "Right"), ("lefts", "rights"), ("left", "fox")])
def test_a_misnamed_class_is_not_taken_for_a_site(folders):
    for name in folders:
        save(f"field/{name}", IMAGES)
    with pytest.raises(fs.InputError, match="seems to be a class that the test images lack"):
        read("field")


def test_a_list_may_lack_the_labels_but_not_hide_them_under_another_name():
    paths = save("field", IMAGES)
    Path("bare.txt").write_text("\n".join(paths))
    assert read("bare.txt")[0] == [-1] * 24
    pd.DataFrame({"path": paths, "Diagnosis": "left"}).to_csv("hidden.csv", index=False)
    with pytest.raises(fs.InputError, match="'Diagnosis' seems to hold the labels"):
        read("hidden.csv")


def _empty():
    Path("field").mkdir()


def _broken():
    Path(save("field", IMAGES)[3]).write_bytes(b"no picture")


def _only_those_asked_for():
    table = {"path": save("images", IMAGES), "label": [NAMES[n] for n in LABELS]}
    pd.DataFrame(table).assign(label_order=range(24)).to_csv("field", index=False)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (_empty, "'field' holds no images"),
        (lambda: save("field", IMAGES[:7]), "only 7 deployment images.*needs 20"),
        (
            lambda: save("field", TEST[0][::2]),
            "40 of 40 deployment images are copies of test images",
        ),
        (_broken, r"(?s)can't be read.*secret3\.png"),
        (_only_those_asked_for, "only those of to_label.csv"),
    ],
)
def test_unusable_images_get_a_clear_error(write, message):
    save("test", *TEST)
    write()
    with pytest.raises(fs.InputError, match=message):
        audit(Robust(), "field", "test")


def test_without_a_connection_the_default_reference_stops_the_run_before_any_work(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def model(x):
        raise AssertionError("The audited model was run.")

    with pytest.raises(fs.InputError, match="Connect once.*--reference-model"):
        audit(model, IMAGES, reference_model=None)
    assert "Downloading the reference model" in capsys.readouterr().err


def test_a_multi_label_audit_refuses_images_without_labels():
    flags = torch.stack([TEST[1], torch.arange(80) % 2], 1)
    with pytest.raises(
        fs.InputError, match="multi-label audit needs deployment images with labels"
    ):
        audit(lambda x: Robust()(x).expand(-1, 2), IMAGES, (TEST[0], flags))


def test_a_sample_keeps_the_labelled_images_and_weighs_them_by_their_share():
    truth = deployment("field")
    plain = shifted_images("field", None, tuple(NAMES))
    first = [str(plain.paths[row].absolute()) for row in shifted_sample(plain, 40, 0)]
    shutil.copytree("field", "moved")
    moved = shifted_images("moved", None, tuple(NAMES))
    assert [moved.paths[row].name for row in shifted_sample(moved, 40, 0)] == [
        Path(path).name for path in first
    ]
    partly = shifted_images(listed("some.csv", truth, list(truth)[:10]), None, tuple(NAMES))
    rows = shifted_sample(partly, 40, 0)
    assert sorted(sample_weights(partly, rows).tolist()) == [1] * 10 + [3] * 30
