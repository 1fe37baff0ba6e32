import json
import warnings

import numpy as np
import pandas as pd
import png
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset
from torchvision import datasets, transforms

import freq_shortcuts as fs
from freq_shortcuts.auditing.sample import split_images
from freq_shortcuts.images import limits
from freq_shortcuts.images.confounds import file_differences, file_warnings
from freq_shortcuts.images.decoding import in_8_bits, read_picture
from freq_shortcuts.images.sampling import halve_by_group, sample_across_groups
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.utils.tables import text_of
from tests.known import detector_task, small_net, write_folders

PLAIN = fs.Preprocessing(size=(16, 16), mean=(0,) * 3, std=(1,) * 3)
CLASSES = ["a", "é b"]


def content(source):
    images = source.prepared(PLAIN)
    return images.class_names, images.labels.tolist(), images.inputs().tolist()


@pytest.fixture
def folder(tmp_path):
    return write_folders(tmp_path / "images", CLASSES, 3)


def rows(separator=",", slash="/", start="images"):
    return [f"{start}{slash}{c}{slash}{n}.png{separator}{c}" for c in CLASSES for n in range(3)]


@pytest.mark.parametrize(
    "saved",
    [
        "\n".join(["path,label", *rows()]).encode(),
        "\r\n".join(["Path;LABEL", *rows(";")]).encode("utf-8-sig"),
        "\r\n".join(["File Name\tClass", *rows("\t", "\\")]).encode("utf-16"),
        "\n".join(["My images,", "", "path,label", *rows()[::-1], ",", rows()[0]]).encode("cp1252"),
    ],
)
def test_a_list_as_people_save_it_equals_its_folder(folder, saved):
    (path := folder.parent / "list.csv").write_bytes(saved)
    assert content(fs.open_images(path)) == content(fs.open_images(folder))


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [("Split", "train", "holdout"), ("Subset", "Training", "TEST"), ("is_valid", "False", "True")],
)
def test_a_split_is_found_under_any_heading(folder, column, train, test):
    lines = [f"{row},{train if '/0.png' in row else test}" for row in rows()]
    (path := folder.parent / "list.csv").write_text(
        "\n".join([f"path,label,{column}", *lines]), encoding="utf-8"
    )
    opened = fs.open_images(path, **({"split": test} if column == "Split" else {}))
    assert sorted(p.name for p in opened.paths) == ["1.png", "1.png", "2.png", "2.png"]


@pytest.mark.parametrize("name", ["猫", "grade ≤2", "Ã©", "ёж", "🐈"])
def test_a_class_in_utf_8_keeps_its_name(folder, name):
    lines = [row.replace(",é b", f",{name}").replace("é b/", "a/../é b/") for row in rows()]
    (path := folder.parent / "list.csv").write_bytes("\n".join(["path,label", *lines]).encode())
    assert set(fs.open_images(path).class_names) == {"a", name}


@given(st.text(st.characters(categories=("L", "N", "P", "S"))))
def test_valid_unicode_always_comes_out_right(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(f"a,{text}".encode(encoding))
        assert text_of(path) == f"a,{text}"


def test_a_mistyped_split_is_not_dropped_in_silence(folder, capsys):
    splits = ["test", "Test.", "tset", "test", "\uff54est", "train"]
    lines = [f"{row},{split}" for row, split in zip(rows(), splits, strict=True)]
    (path := folder.parent / "list.csv").write_text(
        "\n".join(["path,label,split", *lines]), encoding="utf-8"
    )
    assert len(fs.open_images(path).paths) == 4
    assert "1 of 'tset'" in capsys.readouterr().err


def test_a_dataset_with_random_augmentation_gets_a_warning(folder):
    steps = transforms.Compose([transforms.RandomCrop(8), transforms.ToTensor()])
    dataset = datasets.ImageFolder(folder, steps)
    for source in (dataset, DataLoader(dataset, 2)):
        with pytest.warns(fs.AuditWarning, match="other pixels each time"):
            fs.open_images(source)
    with warnings.catch_warnings(action="error"):
        fs.open_images(DataLoader(datasets.ImageFolder(folder, transforms.ToTensor()), 2, True))


def test_twelve_bits_in_files_of_sixteen_get_a_warning(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        for n in range(2):
            Image.fromarray(np.full((16, 16), 4095, np.uint16)).save(tmp_path / name / f"{n}.png")
    model = fs.Classifier(small_net(classes=2), fs.Preprocessing(size=16, mean=0, std=1), "net")
    settings = fs.AuditSettings(stop_near_chance=False)
    with pytest.warns(fs.AuditWarning):
        result = fs.audit(model, tmp_path, settings=settings, paper=False)
    assert "nearly black" in result.about["warnings"][0]


def test_two_swapped_classes_are_named_as_the_cause():
    model, images, labels = detector_task(10)
    swapped = TensorDataset(images[10:], 2 - labels[10:])
    with pytest.raises(fs.InputError, match="probably swapped"):
        fs.audit(lambda x: model(x)[:, 1:], swapped, images_per_class=5)


def test_a_list_from_another_machine_needs_its_root(folder):
    path = folder.parent / "list.csv"
    path.write_text("\n".join(["path,label", *rows(",", "\\", "C:\\data")]), encoding="utf-8")
    with pytest.raises(fs.InputError, match=r"C:\\data.*image_root"):
        fs.open_images(path)
    assert content(fs.open_images(path, image_root=folder)) == content(fs.open_images(folder))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["picture,kind", *rows()], "path_column and label_column"),
        (["path,label", *rows(), ",a"], "line 8: path is ''"),
        (["path,label", *rows(), "images/a/0.png,é b"], "another label"),
        (["path,label", *rows(), "images/a/7.png,A"], "'A' and 'a'"),
        (["path,label", *rows(), "images/a/7.png,a."], "'a' and 'a.'"),
        (["path,label", *rows(), "images/a/7.png,a"], r"7\.png: No such file"),
    ],
)
def test_a_faulty_list_names_the_cause(folder, lines, message):
    (path := folder.parent / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(fs.InputError, match=message):
        content(fs.open_images(path))


def test_a_parquet_list_with_splits_groups_and_numbered_labels(folder):
    paths = [row.split(",")[0] for row in rows()]
    table = {"path": paths, "label": [10, 10, 10, 2, 2, 2], "Patient": [7, 8, 9] * 2}
    path = folder.parent / "list.parquet"
    pd.DataFrame(table | {"split": ["train", "val", "val"] * 2}).to_parquet(path)
    images = fs.open_images(path, group_column="patient")
    assert images.class_names == ("2", "10") and images.labels.tolist() == [1, 1, 0, 0]
    assert images.groups.tolist() == [0, 1, 0, 1]
    assert class_outputs(images.class_names, 11, order=images.order) == [2, 10]
    assert len(fs.open_images(path, split="train").paths) == 2


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("map.csv", "class,output\na,2\né b,0\n".encode()),
        ("map.csv", "Outputs\r\n\r\nOUTPUT;Class\r\n0;é b\r\n;\r\n2,0;a\r\n".encode("utf-8-sig")),
        ("map.csv", "class,output\na,Shark\né b,n0\nunused,1\n".encode()),
        ("map.json", json.dumps({"a": 2, "é b": 0}).encode("utf-8-sig")),
        ("map.json", json.dumps(["é b", "other", "a"]).encode()),
    ],
)
def test_a_mapping_file_as_people_save_it(tmp_path, name, saved):
    (tmp_path / name).write_bytes(saved)
    names = [("n0", "tench"), ("n1", "goldfish"), ("n2", "shark")]
    assert class_outputs(CLASSES, 3, names, tmp_path / name) == [2, 0]


def test_splits_and_subsets_of_folders(tmp_path):
    for count, split in enumerate(("train", "valid"), 1):
        write_folders(tmp_path / split, ["bus", "car", "train"], count)
    assert len(fs.open_images(tmp_path).paths) == 6
    assert len(fs.open_images(tmp_path, split="training").paths) == 3
    assert fs.open_images(tmp_path / "train").class_names == ("bus", "car", "train")
    some = fs.open_images(tmp_path, classes=["train", "bus"])
    assert class_outputs(some.class_names, 3, order=some.order) == [0, 2]
    with pytest.raises(fs.InputError, match="has the splits train, valid"):
        fs.open_images(tmp_path, split="test")


def test_npz_files_equal_their_folder(folder):
    expected = content(fs.open_images(folder))
    pixels = fs.open_images(folder).prepared(PLAIN).store.numpy()
    labels, path = np.repeat([0, 1], 3), folder.parent / "set.npz"
    for arrays in (
        {"images": pixels, "labels": labels, "class_names": CLASSES},
        {"X": pixels.transpose(0, 2, 3, 1) / 255, "y": np.array(CLASSES)[labels]},
        {"x_train": pixels[:1], "y_train": [0], "classes": CLASSES}
        | {"x_test": pixels * np.uint16(257), "y_test": labels[:, None]},
    ):
        np.savez(path, **arrays)
        assert content(fs.open_images(path)) == expected
    for arrays, message in (
        ({"images": pixels / 50 - 2, "labels": labels}, "seem normalised"),
        ({"images": pixels, "labels": labels.astype(object)}, "plain arrays"),
        ({"images": pixels, "labels": labels[1:]}, "one label"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(fs.InputError, match=message):
            fs.open_images(path)


def test_datasets_and_loaders_equal_their_folder(folder):
    from torchvision import datasets, transforms

    expected = content(fs.open_images(folder))
    tensors = datasets.ImageFolder(folder, transforms.ToTensor())
    for data in (datasets.ImageFolder(folder), tensors, DataLoader(tensors, batch_size=4)):
        assert content(fs.open_images(data)) == expected


def test_a_loader_gives_the_scores_of_its_tensors():
    model, images, labels = detector_task(per_class=3)
    loader = DataLoader(TensorDataset(images, labels), batch_size=4)
    scores = fs.frequency_scores(model, loader, method="gradient")
    assert torch.equal(scores.values, fs.frequency_scores(model, images, labels, "gradient").values)


def test_a_torchvision_dataset_by_name_is_not_downloaded_unasked(tmp_path):
    with pytest.raises(fs.InputError, match="--download"):
        fs.open_images("torchvision:mnist", image_root=tmp_path)
    pixels = np.random.default_rng(0).integers(256, size=(4, 16, 16), dtype="uint8")
    (raw := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for part, labels in (("train", [0, 0, 1, 1]), ("t10k", [7, 2, 2, 7])):
        header = np.array([2051, 4, 16, 16], ">i4").tobytes()
        (raw / f"{part}-images-idx3-ubyte").write_bytes(header + pixels.tobytes())
        header = np.array([2049, 4], ">i4").tobytes()
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(header + bytes(labels))
    images = fs.open_images("torchvision:MNIST", image_root=tmp_path).prepared(PLAIN)
    assert images.class_names == ("2 - two", "7 - seven") and images.order.places == (2, 7)
    assert images.labels.tolist() == [1, 0, 0, 1] and np.array_equal(images.store[:, 0], pixels)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), max_size=60), st.integers(1, 9))
def test_groups_stay_whole_and_are_sampled_evenly(pairs, most):
    labels, groups = torch.tensor([(0, 0), (1, 1), (2, 2), *pairs]).T
    half = halve_by_group(labels, groups, "seed")
    assert not set(groups[half].tolist()) & set(groups[~half].tolist())
    chosen = sample_across_groups(labels, groups, most, "seed")
    for label in range(3):
        own, taken = groups[labels == label], groups[chosen][labels[chosen] == label]
        assert len(taken) == min(most, len(own))
        assert len(taken.unique()) == min(most, len(own.unique()))


def test_no_group_is_both_searched_and_rated():
    model, images, labels = detector_task(per_class=12)
    data = TensorDataset(images, labels, torch.arange(36) // 2 % 8)
    search, held_out = split_images(fs.open_images(data, group_column="video"), "held_out", 0)
    assert not set(search.groups.tolist()) & set(held_out.groups.tolist())
    assert all(4 <= count <= 8 for count in torch.bincount(search.labels))
    with pytest.raises(fs.InputError, match="too few groups"):
        fs.audit(model, images, labels, groups=labels)


def test_unreadable_files_outside_the_sample_are_listed_or_skipped(folder):
    for name in ("a/x.png", "é b/y.jpg"):
        (folder / name).write_text("not a picture")
    with pytest.raises(fs.InputError, match=r"(?s)skip_unreadable.*x\.png.*y\.jpg"):
        fs.open_images(folder).subset(torch.arange(4)).prepared(PLAIN)
    with pytest.warns(fs.AuditWarning):
        images = fs.open_images(folder, skip_unreadable=True)
        options = {"preprocessing": {"size": 8, "mean": 0, "std": 1}, "method": "gradient"}
        result = fs.audit(small_net(3, 2), images, settings={"stop_near_chance": False}, **options)
    assert [name[-5:] for name in result.about["skipped"]] == ["x.png", "y.jpg"]
    assert result.about["images"] == 6


@pytest.mark.parametrize(
    ("odd", "trait"),
    [
        ({}, None),
        ({"suffix": "png"}, "file format (a: 100% are JPEG, and 0% of the others are"),
        ({"quality": 60}, "JPEG quality (a: about 90, and 60 in the others"),
        ({"side": 50}, "original size"),
    ],
)
def test_classes_whose_files_differ_get_a_warning(tmp_path, odd, trait):
    usual = {"suffix": "jpg", "quality": 90, "side": 20}
    for name, how in (("a", usual), ("b", usual | odd)):
        (tmp_path / name).mkdir()
        for n in range(12):
            picture = Image.new("RGB", (how["side"] + n,) * 2)
            picture.save(tmp_path / name / f"{n}.{how['suffix']}", quality=how["quality"])
    found = file_warnings(file_differences(fs.open_images(tmp_path)))
    assert [trait in text for text in found] == ([True] if trait else [])


def test_limits_refuse_before_decoding(folder, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PIXELS", 100)
    with pytest.raises(fs.InputError, match="over 100 pixels"):
        content(fs.open_images(folder))
    monkeypatch.setattr(limits, "MOST_IMAGES", 5)
    with pytest.raises(fs.InputError, match="over 5 images"):
        fs.open_images(folder)
    with pytest.raises(fs.InputError, match="at most 10,699 classes"):
        limits.check_result_size(11_000, 224, 224)


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "x.tif"), ("CMYK", "x.JPG"), ("RGBA", "x.webp")]
)
def test_other_modes_and_formats_keep_their_colour(tmp_path, mode, name):
    Image.new("RGB", (8, 8), (200, 100, 20)).convert(mode).save(tmp_path / name, quality=100)
    np.testing.assert_allclose(
        read_picture(tmp_path / name).getpixel((4, 4)), (200, 100, 20), atol=3
    )


def test_pngsuite_equals_an_independent_decoder(real_data):
    paths, wrong = sorted((real_data / "formats" / "pngsuite").glob("*.png")), []
    for path in paths:
        reader = png.Reader(bytes=path.read_bytes())
        reader.preamble()
        reader.sbit = None  # a hint about the source, which viewers ignore too
        width, height, lines, info = reader.asRGBA()
        values = np.array(list(lines)).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
        expected = 255 * (values[..., :3] * values[..., 3:] + 1 - values[..., 3:])
        if np.abs(np.asarray(in_8_bits(read_picture(path), 3)) - expected).max() > 2:
            wrong.append(path.name)
    assert len(paths) > 100 and not wrong


def test_every_exif_orientation_comes_out_upright(real_data):
    paths = sorted((real_data / "formats" / "exif-orientation").glob("*.jpg"))
    upright = np.asarray(Image.open(paths[1]).resize((60, 40)), float)
    assert len(paths) == 9
    for path in paths:  # they differ only in a printed digit
        assert np.abs(np.asarray(read_picture(path).resize((60, 40))) - upright).mean() < 3, path
