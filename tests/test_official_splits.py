"""Splits and shards as they are published: the test images are taken, all of them and no others."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import webdataset
from scipy.io import savemat

import freq_shortcuts as fs
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.sources import every_split, open_images
from tests.test_layouts import classes, encoded, write

NAMES = ["gull", "sea tern"] * 4
FILES = [f"{name}/bird_{n}.png" for n, name in enumerate(NAMES)]
TRAINED, TESTED = FILES[:4], FILES[4:]
EVERY_IMAGE = dict(enumerate(NAMES))
TEST_IMAGES = {n: NAMES[n] for n in range(4, 8)}


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def bare(files):
    return [file.removesuffix(".png") for file in files]


def names_only(files):
    return [file.split("/")[1] for file in files]


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


SPLIT_FILES = {
    "CUB": {
        "images.txt": lines(f"{n} {file}" for n, file in enumerate(FILES, 1)),
        "train_test_split.txt": lines(f"{n} {int(n <= 4)}" for n in range(1, 9)),
    },
    "Food-101": {
        "meta/train.txt": lines(bare(TRAINED)),
        "meta/test.txt": lines(bare(TESTED)),
        "meta/test.json": json.dumps({"all": bare(TESTED)}),
    },
    "Indoor67": {"TrainImages.txt": lines(TRAINED), "TestImages.txt": lines(TESTED)},
    "EuroSAT": {
        "eurosat-train.txt": lines(names_only(TRAINED)),
        "eurosat-test.txt": lines(names_only(TESTED)),
    },
    "with labels": {
        "clipart_train.txt": lines(f"images/{file} 0" for file in TRAINED),
        "clipart_test.txt": lines(f"images\\{file} 1".replace("/", "\\") for file in TESTED),
    },
    "only a list for testing": {"testing_list.txt": lines(TESTED)},
    "an image in both": {"train.txt": lines(TRAINED), "test.txt": lines(FILES[3:])},
    "a table": {
        "splits.csv": lines(
            ["file;subset", *(f"{f};Train" for f in TRAINED), *(f"{f};Test" for f in TESTED)]
        )
    },
    "flags under a heading": {
        "split.csv": lines(["file,is_test", *(f"{f},{int(f in TESTED)}" for f in FILES)])
    },
    "flags from a spreadsheet": {
        "split.csv": lines(["Birds,", "file,train", *(f"{f},{f in TRAINED:.1f}" for f in FILES)])
    },
    "CoOp": {
        "split_zhou.json": json.dumps(
            {"train": [[f, 0, "bird"] for f in TRAINED], "test": [[f, 0, "bird"] for f in TESTED]}
        )
    },
}


@pytest.mark.parametrize("given", [".", "images"])
@pytest.mark.parametrize("kind", SPLIT_FILES)
def test_class_folders_are_parted_by_the_files_beside_them(tmp_path, kind, given):
    write(put(tmp_path, SPLIT_FILES[kind]) / "images", FILES)
    assert classes(tmp_path / given) == TEST_IMAGES
    training = open_images(tmp_path / given, purpose="train")
    assert sorted(path.name for path in training.paths) == names_only(TRAINED)
    assert classes(tmp_path / given, split="all") == EVERY_IMAGE
    assert len(open_images(tmp_path / given, ImageOptions(split="all"), "train").paths) == 8


def test_matlab_lists_are_read_as_stanford_dogs_has_them(tmp_path):
    write(tmp_path / "Images", FILES)
    for name, files in (("train", TRAINED), ("test", TESTED)):
        savemat(tmp_path / f"{name}_list.mat", {"file_list": np.array(files, object)[:, None]})
    assert classes(tmp_path) == TEST_IMAGES
    assert list(every_split(tmp_path, ImageOptions())) == ["test", "train"]


def test_of_several_folds_the_user_names_one(tmp_path):
    folds = {"train1": TRAINED, "test1": TESTED, "train2": TESTED, "test2": TRAINED}
    put(tmp_path, {f"labels/{name}.txt": lines(files) for name, files in folds.items()})
    write(tmp_path / "images", FILES)
    with pytest.raises(fs.InputError, match="test1, test2, train1, train2. Set split"):
        fs.open_images(tmp_path)
    assert classes(tmp_path, split="test1") == TEST_IMAGES
    training = open_images(tmp_path, ImageOptions(split="test2"), "train")
    assert sorted(path.name for path in training.paths) == names_only(TESTED)


@pytest.mark.parametrize(
    "files",
    [
        {"test_errors.txt": lines(TESTED)},
        {"train.txt": lines(["other/1.png", "other/2.png"]), "test.txt": "Run on Monday.\n"},
        {"split_settings.json": json.dumps({"train": 0.8, "test": 0.2})},
        {"train.json": '{"loss": 2}\n{"loss": 1}', "test.csv": "0,other.png\n1,more.png"},
        {"test.json": json.dumps({"accuracy": 0.9})},
    ],
)
def test_other_files_make_no_split(tmp_path, files):
    assert classes(put(write(tmp_path, FILES), files)) == EVERY_IMAGE


@pytest.mark.parametrize(
    "text",
    [lines(f"{f},{int(f in TESTED)}" for f in FILES), "patient,split\nanna,train\nben,test\n"],
    ids=["flags with no heading", "no files"],
)
def test_a_table_of_splits_that_can_not_be_used_is_not_passed_over(tmp_path, text):
    put(write(tmp_path, FILES), {"split.txt": text})
    with pytest.raises(fs.InputError, match="split.txt .* the word train or test.*split to all"):
        fs.open_images(tmp_path)
    assert classes(tmp_path, split="all") == EVERY_IMAGE
    put(tmp_path, {"split.txt": lines(f"{f},{'test' if f in TESTED else 'train'}" for f in FILES)})
    assert classes(tmp_path) == TEST_IMAGES


@pytest.mark.parametrize(
    "files",
    [
        {
            "train_val_list.txt": lines(names_only(TRAINED)),
            "test_list.txt": lines(names_only(TESTED)),
        },
        {"list_eval_partition.txt": lines(map("{} {}".format, names_only(FILES), "00112222"))},
    ],
    ids=["NIH", "CelebA"],
)
def test_a_list_of_the_whole_set_is_parted_by_the_files_beside_it(tmp_path, files):
    put(write(tmp_path, FILES), files)
    table = pd.DataFrame({"Image Index": names_only(FILES), "label": NAMES})
    table.to_csv(tmp_path / "entries.csv", index=False)
    assert classes(tmp_path / "entries.csv") == TEST_IMAGES
    assert classes(tmp_path / "entries.csv", split="all") == EVERY_IMAGE
    table[:2].to_csv(tmp_path / "mine.csv", index=False)
    assert classes(tmp_path / "mine.csv") == {0: "gull", 1: "sea tern"}


@pytest.mark.parametrize(
    ("stored", "written"),
    [("{s}/{n}.png", "{s}/{n}.png"), ("data/{s}/x/{n}.png",) * 2, ("{s}/{n}.png", "{n}.png")],
)
def test_one_list_above_the_splits_folders_does_not_pool_them(tmp_path, stored, written):
    splits = ["train"] * 4 + ["test"] * 4
    write(tmp_path, [stored.format(s=split, n=n) for n, split in enumerate(splits)])
    paths = [written.format(s=split, n=n) for n, split in enumerate(splits)]
    pd.DataFrame({"file_name": paths, "label": NAMES}).to_csv(tmp_path / "metadata.csv")
    assert classes(tmp_path) == classes(tmp_path / "metadata.csv") == TEST_IMAGES


def test_classes_that_are_called_like_splits_are_not_parted(tmp_path):
    write(tmp_path, ["train/1.png", "test_tube/1.png"])
    put(tmp_path, {"list.csv": "path,label\ntrain/1.png,train\ntest_tube/1.png,test_tube"})
    assert classes(tmp_path / "list.csv") == {0: "train", 1: "test_tube"}


def test_a_list_without_files_is_read_through_the_pattern_that_its_refusal_asks_for(tmp_path):
    write(tmp_path, ["patches/004/x_96.png", "patches/017/x_0.png"])
    table = tmp_path / "metadata.csv"
    table.write_text(",patient,x_coord,tumor\n0,004,96,1\n1,017,0,0\n")
    with pytest.raises(fs.InputError, match="no column that names the files") as refusal:
        fs.open_images(table, label_column="tumor")
    pattern = str(refusal.value).split()[-1].rstrip(".")
    assert classes(table, label_column="tumor", path_column=pattern) == {0: "1", 1: "0"}


# Shards


def write_parquet(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = {"image": list(map(encoded, numbers)), "label": [NAMES[n] for n in numbers]}
    pd.DataFrame(cells).to_parquet(path)


def write_tar(path, numbers, label=lambda n: {"cls": n % 2}):
    path.parent.mkdir(parents=True, exist_ok=True)
    with webdataset.TarWriter(str(path)) as shard:
        for n in numbers:
            shard.write({"__key__": f"part/s{n}", "png": encoded(n)} | label(n))


@pytest.mark.parametrize(("writer", "ending"), [(write_parquet, "parquet"), (write_tar, "tar")])
@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/{n}",
        "{split}/{n:04}",
        "{split}-{n}",
        "birds-{split}-{n:06}",
        "{split}/data-0000{n}-of-00002",
        "{split}/part-0000{n}-3f2a9c1e-77aa-4bd0-c000",
    ],
)
def test_shards_are_read_whole_however_they_are_numbered(tmp_path, writer, ending, pattern):
    (tmp_path / "classnames.txt").write_text("gull\nsea tern\n")
    for split, first in (("train", 0), ("test", 4)):
        for n in range(2):
            last = tmp_path / f"{pattern.format(split=split, n=n)}.{ending}"
            writer(last, [first + n, first + n + 2])
    assert classes(tmp_path) == classes(last) == TEST_IMAGES


def test_numbered_files_that_are_no_shards_stay_apart(tmp_path):
    write_parquet(tmp_path / "site_1.parquet", [0, 1])
    write_parquet(tmp_path / "site_2.parquet", [2, 3])
    assert classes(tmp_path / "site_2.parquet") == {2: "gull", 3: "sea tern"}


def test_a_further_split_of_shards_is_not_pooled_with_the_rest(tmp_path):
    write_parquet(tmp_path / "extra-0.parquet", range(4))
    write_parquet(tmp_path / "test-0.parquet", range(4, 8))
    assert classes(tmp_path) == TEST_IMAGES


def test_a_range_of_shards_is_taken_as_it_is_named_and_a_gap_is_told(tmp_path):
    for n in (0, 2, 3):
        write_tar(tmp_path / f"shard-00{n}.tar", [2 * n, 2 * n + 1], lambda n: {"cls": NAMES[n]})
    assert classes(tmp_path / "shard-{002..003}.tar") == TEST_IMAGES
    with pytest.raises(fs.InputError, match="shard-001.tar' does not exist"):
        fs.open_images(tmp_path / "shard-{000..003}.tar")
    with pytest.warns(fs.AuditWarning, match="Only 3 of the 4 shards"):
        fs.open_images(tmp_path)


def test_a_compressed_shard_gives_labels_groups_and_columns_from_its_json(tmp_path):
    def notes(n):
        return {"json": {"label": NAMES[n], "nest": n // 4, "site": "xy"[n % 2]}, "seg.png": b""}

    write_tar(tmp_path / "birds.tar.gz", range(8), notes)
    assert gzip.decompress((tmp_path / "birds.tar.gz").read_bytes())
    assert classes(tmp_path / "birds.tar.gz") == EVERY_IMAGE
    images = fs.open_images(tmp_path, group_column="nest")
    assert images.groups.tolist() == [0] * 4 + [1] * 4
    assert list(images.columns["site"]) == list("xy" * 4)


def test_a_split_of_shards_with_no_labels_is_passed_over(tmp_path):
    write_tar(tmp_path / "test-0.tar", range(4), lambda _: {"cls": -1})
    write_tar(tmp_path / "validation-0.tar", range(4, 8))
    assert classes(tmp_path) == {4: "0", 5: "1", 6: "0", 7: "1"}


def test_a_shard_that_is_cut_short_is_named(tmp_path):
    write_tar(tmp_path / "0.tar", range(4))
    whole = (tmp_path / "0.tar").read_bytes()
    for length in (100, 3080, 4096):
        (tmp_path / "1.tar").write_bytes(whole[:length])
        with pytest.raises(fs.InputError, match="1.tar .*Fetch it again"):
            fs.open_images(tmp_path)


def test_an_archive_of_class_folders_is_no_shard(tmp_path):
    write_tar(tmp_path / "photos.tar", range(4), lambda _: {})
    assert classes(write(tmp_path, FILES)) == EVERY_IMAGE
    with pytest.raises(fs.InputError, match="no WebDataset shard.*Unpack it"):
        fs.open_images(tmp_path / "photos.tar")
