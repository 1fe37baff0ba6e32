"""Data sets as they are published: each layout gives the same images, or stops and says why."""

import io
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

import freq_shortcuts as fs
from freq_shortcuts.images import limits
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.sources import every_split, further_images
from tests.known import write_folders

PLAIN = fs.Preprocessing(size=4, mean=0, std=1)


def picture(number):
    return Image.new("RGB", (4, 4), (number, 0, 0))


def encoded(number, kind="PNG", **how):
    picture(number).save(content := io.BytesIO(), kind, **how)
    return content.getvalue()


def write(root, paths):
    """Each file shows its own number."""
    for number, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(root / path)
    return root


def classes(source, **options):
    """Each picture's class, by its number."""
    images = fs.open_images(source, **options).prepared(PLAIN)
    numbers = (images.pixels()[:, 0, 0, 0] * 255).round().long().tolist()
    assert len(set(numbers)) == len(numbers)
    return {n: images.class_names[k] for n, k in zip(numbers, images.labels.tolist(), strict=True)}


def folders(pattern, beside=None):
    def writer(root, names):
        write(root, [pattern.format(c=name, n=n) for n, name in enumerate(names)])
        if beside:
            write(root, [beside.format(c=name, n=n) for n, name in enumerate(names[::-1])])
        return root

    return writer


def listed(file, save, stored="img/{n}.png", written=None):
    def writer(root, names):
        write(root, [stored.format(n=n, part=n % 2) for n in range(len(names))])
        paths = [(written or stored).format(n=n) for n in range(len(names))]
        save(pd.DataFrame({"path": paths, "label": names}), root / file)
        return root if "metadata" in file else root / file

    return writer


def csv(table, path, **how):
    table.to_csv(path, index=False, **how)


def one_hot(table):
    return pd.get_dummies(table["label"], dtype=int).set_index(table["path"])


def celeba(table, path):
    flags = 2 * one_hot(table) - 1
    header = " ".join(f'"{name}"' for name in flags)
    lines = [" ".join([file, *(f"{v:2}" for v in row)]) for file, row in flags.iterrows()]
    path.write_text("\n".join([str(len(table)), header + " ", *lines]), encoding="utf-8")


def metadata(table, path):
    table = table.rename(columns={"path": "file_name"})
    csv(table, path) if path.suffix == ".csv" else table.to_json(path, orient="records", lines=True)


def packed(path, numbers, labels, feature):
    about = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    images = [{"bytes": encoded(n), "path": None} for n in numbers]
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": images, "label": labels}, metadata=about), path, 2)


def shards(given, in_lists=False):
    def writer(root, names):
        known = sorted(set(names), reverse=True)
        feature, labels = {"names": known}, [known.index(name) for name in names]
        if in_lists:
            feature, labels = {"feature": feature}, [[label] for label in labels]
        for n in range(2):
            path = root / "data" / f"validation-0000{n}-of-00002.parquet"
            packed(path, range(len(names))[n::2], labels[n::2], feature)
        if not in_lists:
            packed(root / "data" / "test-00000-of-00001.parquet", [200], [-1], feature)
        return root / given

    return writer


def arrays(root, names):
    pixels = np.stack([picture(n) for n in range(len(names))])
    np.savez(root / "set.npz", test_images=pixels, test_labels=names)
    return root / "set.npz"


class HubDataset:
    """What we use of a Hugging Face Dataset."""

    def __init__(self, labels, feature):
        self.labels, self.features = labels, {"image": None, "kind": feature}

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, n):
        return {"image": picture(n), "kind": self.labels[n]}


def hub_dataset(_, names):
    known = sorted(set(names), reverse=True)
    return {"test": HubDataset([*map(known.index, names), -1], SimpleNamespace(names=known))}


LAYOUTS = {
    "class folders": folders("{c}/{n}.png"),
    "folders for patients in classes": folders("{c}/patient{n}/1.png"),
    "an unpacked archive": folders("archive/set/{c}/{n}.png"),
    "a copy beside the classes": folders("{c}/{n}.png", "set/{c}/{n}.png"),
    "splits": folders("val/{c}/{n}.png", "train/{c}/{n}.png"),
    "doubled splits": folders("seg_test/seg_test/{c}/{n}.png", "seg_train/seg_train/{c}/{n}.png"),
    "a split with no labels": folders("ValidSet/{c}/{n}.png", "TestSet/{n}.png"),
    "splits in classes": folders("{c}/test/{n}.png", "{c}/train/{n}.png"),
    "masks in classes": folders("{c}/images/{n}.png", "{c}/masks/{n}.png"),
    "masks beside classes": folders("images/{c}/{n}.png", "segmentations/{c}/{n}.png"),
    "csv": listed("l.csv", csv),
    "spaces": listed("l.txt", lambda t, p: csv(t, p, sep=" ")),
    "no header": listed("l.txt", lambda t, p: csv(t, p, sep=" ", header=False)),
    "celeba": listed("l.txt", celeba),
    "one-hot": listed("l.csv", lambda t, p: one_hot(t).to_csv(p)),
    "workbook": listed("l.xlsx", lambda t, p: t.to_excel(p, index=False, startrow=2)),
    "parquet list": listed("l.parquet", pd.DataFrame.to_parquet),
    "json lines": listed("l.jsonl", lambda t, p: t.to_json(p, orient="records", lines=True)),
    "metadata.jsonl": listed("metadata.jsonl", metadata),
    "metadata.csv": listed("metadata.csv", metadata),
    "ids in several folders": listed("l.csv", csv, "part_{part}/images/{n}.png", "{n}"),
    "a top folder that is gone": listed("l.csv", csv, "valid/{n}.png", "Set-v1/valid/{n}.png"),
    "one shard": shards("data/validation-00001-of-00002.parquet"),
    "a repository": shards("."),
    "lists of one label": shards(".", in_lists=True),
    "npz": arrays,
    "hub dataset": hub_dataset,
}
NAMES = st.lists(st.sampled_from(["cat", "Red fox", "é", "+b", "grade_2"]), min_size=4, max_size=9)


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=4)
@given(NAMES.filter(lambda names: len(set(names)) > 1))
def test_every_layout_gives_the_same_images_and_labels(tmp_path_factory, layout, names):
    source = LAYOUTS[layout](tmp_path_factory.mktemp("set"), names)
    assert classes(source) == dict(enumerate(names))


def test_the_classes_are_printed_with_their_counts(tmp_path, capsys):
    fs.open_images(write(tmp_path, ["a/1.png", "a/2.png", "b/1.png"]))
    assert "a (2), b (1)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("paths", "reason"),
    [
        (["train/1.png", "test/1.png"], "splits"),
        (["cat_train/1.png", "cat_test/1.png", "dog_train/1.png", "dog_test/1.png"], "splits"),
        (["HAM_images_part_1/1.png", "HAM_images_part_2/2.png"], "parts"),
        (["images_001/images/1.png", "images_002/images/2.png"], "parts"),
        (["patient1/1.png", "patient2/1.png"], "patients"),
        (["LIDC-IDRI-0001/1.png", "LIDC-IDRI-0002/1.png"], "patients"),
        (["10253/1.png", "12749/1.png"], "patients"),
        (["images/1.png", "masks/1.png"], "kinds of files"),
        (["fit/a/1.png", "fit/b/1.png", "kept/a/1.png", "kept/b/1.png"], "either may be"),
        ([f"{s}/images/{c}/1.png" for s in ("fit", "kept") for c in "ab"], "either may be"),
        ([f"{s}/p{s}/s1_{c}/1.png" for s in "ab" for c in ("positive", "negative")], "hold both"),
        ([f"{s}/{c}/1.png" for s in ("fit", "kept/drawn") for c in "ab"], "either may be"),
        (["no/1.png", "yes/1.png", "pred/1.png"], "pred seems to be no class"),
    ],
)
def test_folders_that_are_no_classes_are_refused_unless_the_user_insists(tmp_path, paths, reason):
    write(tmp_path, paths).joinpath("truth.csv").write_text("a,b\n1,2")
    with pytest.raises(
        fs.InputError, match=f"{reason}.*(truth.csv|fit|path and label|Move it).*--class-folders"
    ):
        fs.open_images(tmp_path)
    assert fs.open_images(tmp_path, class_folders=True).class_names[0] == min(paths).split("/")[0]


@pytest.mark.parametrize(
    "names",
    [
        ["bus", "train"],
        ["bullet_train", "test_tube", "tench", "zebra", "ox"],
        ["with_mask", "without_mask"],
        ["n01440764", "n02102040"],
        ["c0", "c1"],
        ["00000", "00001"],
        ["001.Black_footed_Albatross", "002.Laysan_Albatross"],
        ["class_001", "class_002"],
        ["COVID-19", "Normal"],
        ["BMW M3 Coupe 2012", "Audi A5 Coupe 2012", "Ford F-150 Regular Cab 2007"],
    ],
)
def test_ordinary_classes_are_not_refused(tmp_path, names):
    assert classes(write(tmp_path, [f"{name}/1.png" for name in names])) == dict(enumerate(names))


@pytest.mark.parametrize(
    "lines",
    [
        ["file,label", "anna/1.png,ill", "anna/2.png,well", "ben/1.png,ill", "ben/2.png,well"],
        ["who,diagnosis", "anna,ill", "ben,ill", "carl,well"],
    ],
)
def test_folders_are_not_taken_for_classes_where_a_list_says_otherwise(tmp_path, lines):
    write(tmp_path, [f"{who}/{n}.png" for who in ("anna", "ben") for n in (1, 2)])
    (table := tmp_path / "truth.csv").write_text("\n".join(lines))
    with pytest.raises(fs.InputError, match="Give the list .*truth.csv"):
        fs.open_images(tmp_path)
    table.write_text("file,label\nanna/1.png,0\nanna/2.png,0\nben/1.png,1\nben/2.png,1")
    assert fs.open_images(tmp_path).class_names == ("anna", "ben")


def test_a_mask_beside_its_image_is_left_out_and_a_masked_face_is_not(tmp_path):
    paths = ["a/x (1).png", "a/x (1)_mask.png", "b/with_mask/1.png", "b/no_mask/2.png", "b/3.png"]
    assert classes(write(tmp_path, paths)) == {0: "a", 2: "b", 3: "b", 4: "b"}


def test_a_listed_file_is_never_taken_from_another_folder(tmp_path):
    table = write(tmp_path, ["a/1.png", "b/2.png", "b/3.png", "c/3.png"]) / "list.csv"
    for lines, message in (
        ("a/1.png,x\na/2.png,y", "2.png: No such file"),
        ("1.png,x\n3.png,y", "'3.png' fits both"),
        ("old/a/1.png,x\nolder/a/1.png,y", "Both 'old/a/1.png' and 'older/a/1.png'"),
    ):
        table.write_text(f"path,label\n{lines}")
        with pytest.raises(fs.InputError, match=message):
            classes(table)


def labelled(root, header, *cells):
    write(root, [f"{n}.png" for n in range(len(cells))])
    lines = [f"{n}.png,{cell}" for n, cell in enumerate(cells)]
    (table := root / "list.csv").write_text("\n".join([f"path,{header}", *lines]))
    return table


@pytest.mark.parametrize("unknown", ["", "NA", "NaN", "-1", "-1.0", "#N/A"])
def test_an_unknown_label_leaves_its_image_out_for_that_label_alone(tmp_path, unknown, capsys):
    table = labelled(tmp_path, "a,b", "1,1", "0,0", f"1,{unknown}")
    assert classes(table, label="a") == {0: "a", 1: "no a", 2: "a"}
    assert classes(table, label="b") == {0: "b", 1: "no b"}
    assert "Leaving out 1 images" in capsys.readouterr().err
    assert classes(labelled(tmp_path, "label", "1", "0", unknown)) == {0: "1", 1: "0"}


def test_plus_and_minus_one_are_two_classes_and_blanks_beside_ones_are_absent(tmp_path):
    assert classes(labelled(tmp_path, "label", "+1", "-1")) == {0: "1", 1: "0"}
    assert classes(labelled(tmp_path, "a,b", "1,1", "-1,-1"), label="b") == {0: "b", 1: "no b"}
    assert classes(labelled(tmp_path, "a,b", "1,1", "0,"), label="b") == {0: "b", 1: "no b"}
    assert classes(labelled(tmp_path, "label", "NA", "EU"), classes=["NA", "EU"])[0] == "NA"


def test_a_stray_value_stops_the_run_and_does_not_drop_its_label(tmp_path):
    table = labelled(tmp_path, "a,b,c", *["1,1,0", "0,0,1"] * 5, "1,O,1")
    with pytest.raises(fs.InputError, match="line 12: b is 'O'"):
        fs.open_images(table, label="a")


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", "a", ""],
        ["a|b", "b", "a", "No Finding"],
        ["a b", "b", "a", ""],
        ['"a, b"', "b", "a", ""],
        ["\"['a', 'b']\"", "['b']", "['a']", "[]"],
    ],
)
def test_several_labels_in_one_cell(tmp_path, cells):
    with pytest.raises(fs.InputError) as refusal:
        fs.open_images(table := labelled(tmp_path, "labels", *cells))
    assert refusal.value.names == ("a", "b")
    assert classes(table, label="a") == {0: "a", 1: "no a", 2: "a", 3: "no a"}


def test_numbers_with_spaces_between_them_are_several_labels(tmp_path):
    table = labelled(tmp_path, "Target", "16 0", "7", "7 16")
    assert classes(table, label="7") == {0: "no 7", 1: "7", 2: "7"}


def test_a_list_whose_labels_are_not_found_names_its_columns(tmp_path):
    (table := write(tmp_path, ["0.png", "1.png"]) / "l.txt").write_text("0.png\ta\t3\n1.png\tb\t4")
    with pytest.raises(fs.InputError, match="only path, column 2, column 3.*--label-column"):
        fs.open_images(table)
    assert classes(table, label_column="column_2") == {0: "a", 1: "b"}


def test_hugging_faces_lists_of_labels_go_by_their_names(tmp_path):
    lists, expected = [[0, 2], [1], [], [2]], {0: "c", 1: "no c", 2: "no c", 3: "c"}
    packed(tmp_path / "set.parquet", range(4), lists, {"feature": {"names": list("abc")}})
    assert classes(tmp_path / "set.parquet", label="c") == expected
    feature = SimpleNamespace(feature=SimpleNamespace(names=list("abc")))
    assert classes(HubDataset(lists, feature), label="c") == expected


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_multi_label_loader_gives_each_label(as_lists):
    flags = torch.tensor([[1, 1], [0, 1], [0, 0], [1, -1]])
    data = TensorDataset(torch.zeros(4, 1, 4, 4), flags)
    loader = DataLoader([(x, y.tolist()) for x, y in data] if as_lists else data, 2)
    assert fs.open_images(loader, label="0").labels.tolist() == [1, 0, 0, 1]
    assert fs.open_images(loader, label="1").labels.tolist() == [1, 1, 0]


def test_numbered_splits_are_those_of_celeba_and_waterbirds(tmp_path):
    table = labelled(tmp_path, "label,split", *(f"{c},{n}" for n in range(3) for c in "ab"))
    assert classes(table) == classes(table, split="2") == {4: "a", 5: "b"}
    assert classes(table, split="val") == {2: "a", 3: "b"}
    assert list(every_split(table, ImageOptions())) == ["0", "1", "2"]


def test_files_inside_parquet_get_the_checks_of_files(tmp_path):
    files = [encoded(n, "JPEG", quality=(5, 75)[n % 2]) for n in range(24)]
    pd.DataFrame({"image": files, "label": ["a", "b"] * 12}).to_parquet(tmp_path / "set.parquet")
    found = fs.inspect(tmp_path / "set.parquet").files.set_index("class")
    assert (found["trait"]["a"], found["text"]["a"]) == (
        "JPEG quality",
        "about 5, and 75 in the others",
    )


def test_a_further_set_takes_the_label_and_the_groups_that_it_has(tmp_path):
    table = labelled(tmp_path, "a,b,Patient", "1,1,x", "0,0,x", "1,0,y")
    options = ImageOptions(label="b", group_column="patient")
    images = further_images(table, options)
    assert (images.labels.tolist(), images.groups.tolist()) == ([1, 0, 0], [0, 0, 1])
    assert further_images(write_folders(tmp_path / "f", ["no b", "b"], 1), options).groups is None


def test_a_url_is_read_if_it_is_a_file_and_else_named_as_the_cause(tmp_path):
    root = write(tmp_path / "my set", ["a/1.png", "b/1.png"])
    assert classes(root.as_uri()) == {0: "a", 1: "b"}
    (table := tmp_path / "list.csv").write_text("path,label\ns3://key:secret@b/1.png,a\n2.png,b")
    for call in (
        lambda: fs.open_images("s3://b/set"),
        lambda: fs.open_images(table),
        lambda: fs.load_model("s3://b/net.onnx"),
        lambda: fs.load_model("torchvision:resnet18", weights="s3://b/best.pt"),
    ):
        with pytest.raises(fs.InputError, match="'s3://b/.* is a URL.*Download"):
            call()


def test_limits_come_before_the_work(tmp_path, monkeypatch):
    Image.new("L", (60_000, 1)).save(write(tmp_path, ["a/1.png", "b/1.png"]) / "a" / "2.png")
    with pytest.raises(fs.InputError, match=r"2\.png: at 60000 x 1 px"):
        fs.open_images(tmp_path).prepared(fs.Preprocessing(size=224, mean=0, std=1))
    for steps in ({"resize": 100_000}, {"size": 100_000}):
        with pytest.raises(fs.InputError, match="can't be 100000"):
            fs.load_model("torchvision:resnet18", preprocessing=steps)
    with pytest.raises(fs.InputError, match="at most 8192 px"):
        fs.Preprocessing(size=224, crop=0.001, mean=0, std=1)
    shutil.rmtree(tmp_path / "a")
    table = labelled(tmp_path, "label", *"ababab")
    monkeypatch.setattr(limits, "MOST_IMAGES", 3)
    monkeypatch.setattr("freq_shortcuts.images.layouts.lists.read_table", None)
    with pytest.raises(fs.InputError, match="over 3 images"):
        fs.open_images(table)
