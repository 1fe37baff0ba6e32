"""Inspecting images whose flaws are known."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from sklearn.metrics import roc_auc_score

import freq_shortcuts as fs
from freq_shortcuts.command import main
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.shapes import shape_images
from tests.known import scenes
from tests.test_traces import CASES, NAMES, blurred, in_8_bits


@pytest.mark.parametrize("name", ["jpeg", "blur", "contrast", "label", "bar", "unnamed"])
def test_a_trace_is_named_and_laid_at_its_own_class(name):
    (edit, _, cause), (images, labels) = CASES[name], scenes(4, 50)
    images[labels == 0] = edit(images[labels == 0])
    verdicts = fs.inspect(in_8_bits(images), labels).verdicts
    assert verdicts["cause"].tolist() == [cause, "", "", ""]
    assert verdicts["verdict"][0] == "confounded"


def test_a_ring_on_smooth_pictures_is_not_taken_for_noise():
    plant = Plant(class_name="disc", kind="ring", strength=8)
    images = plant_shortcuts(shape_images(50, "test"), [plant])
    assert fs.inspect(images.pixels(), images.labels).verdicts["cause"][1] == "band"


def written(root, save=lambda picture, path, label: picture.save(path), edit=lambda x: x):
    """Three classes that look alike. `edit` changes the first, and `save` writes each file."""
    images, labels = scenes(1, 150)[0], torch.arange(3).repeat_interleave(50)
    images[:50] = edit(images[:50])
    arrays = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
    for number, (array, label) in enumerate(zip(arrays, labels.tolist(), strict=True)):
        (folder := root / NAMES[label]).mkdir(parents=True, exist_ok=True)
        save(Image.fromarray(array), folder / f"secret{number}.png", label)
    return root


def test_images_that_were_made_alike_get_none(tmp_path):
    found = fs.inspect(written(tmp_path))
    assert set(found.verdicts["verdict"]) == {"none"} and found.images.empty and found.copies.empty


@pytest.mark.parametrize(
    ("cause", "first", "others"),
    [
        ("format", lambda p, path: p.save(path, "BMP"), lambda p, path: p.save(path)),
        (
            "jpeg",
            lambda p, path: p.save(path, "JPEG", quality=100, subsampling=1),
            lambda p, path: p.save(path, "JPEG", quality=100, subsampling=0),
        ),
        ("size", lambda p, path: p.resize((48, 48)).save(path), lambda p, path: p.save(path)),
        (
            "bit_depth",
            lambda p, path: Image.fromarray(257 * np.array(p.convert("L"), np.uint16)).save(path),
            lambda p, path: p.convert("L").save(path),
        ),
    ],
)
def test_how_the_files_were_saved_is_a_confound(tmp_path, cause, first, others):
    found = fs.inspect(written(tmp_path, lambda p, path, n: (others if n else first)(p, path)))
    assert found.verdicts["verdict"][0] == "confounded"
    assert cause in set(found.files["cause"][found.files["class"] == "cat"])


def test_copies_across_splits_and_classes_are_found_through_resizing_and_compression(tmp_path):
    train = written(tmp_path / "train")
    for name in NAMES:
        (tmp_path / "test" / name).mkdir(parents=True)
        shutil.move(min((train / name).iterdir()), tmp_path / "test" / name)
    again = Image.open(train / "cat" / "secret7.png").resize((64, 64), Image.Resampling.BICUBIC)
    again.save(tmp_path / "test" / "cat" / "again.jpg", quality=95)
    shutil.copy(train / "left" / "secret60.png", train / "right" / "same.png")
    shutil.copy(train / "left" / "secret61.png", train / "left" / "harmless.png")
    copies = fs.inspect(tmp_path).copies
    pairs = {
        frozenset(f.rsplit("/")[-1] for f in pair) for pair in copies[["file", "same_as"]].values
    }
    assert pairs == {
        frozenset({"again.jpg", "secret7.png"}),
        frozenset({"same.png", "secret60.png"}),
    }


def test_too_few_images_are_inconclusive():
    assert set(fs.inspect(*scenes(3, 3)).verdicts["verdict"]) == {"inconclusive"}
    assert set(fs.inspect(*scenes(3, 12)).verdicts["verdict"]) == {"inconclusive"}


def listed(root, count=30):
    """The images that were blurred, `count` of the 50 of `cat`, come from one scanner."""

    def edit(images):
        return torch.cat([blurred(images[:count]), images[count:]])

    files = sorted(written(root, edit=edit).glob("*/*.png"))
    numbers = np.array([int(file.stem.removeprefix("secret")) for file in files])
    table = {"path": files, "label": [file.parent.name for file in files]}
    table |= {"<i>Scanner</i>": np.where(numbers < count, "=old", "new"), "ward": numbers % 3}
    pd.DataFrame(table).to_csv(root / "list.csv", index=False)
    return root / "list.csv"


def test_the_carriers_are_picked_out_and_the_column_behind_them_is_named(tmp_path):
    found = fs.inspect(listed(tmp_path))
    numbers = found.images["file"].str.extract(r"secret(\d+)")[0].astype(int)
    assert roc_auc_score(numbers < 30, found.images["strength"]) == 1
    assert found.verdicts["sentence"][0].endswith(
        "The column `<i>scanner</i>` predicts the class and this difference: it is `=old` for 60% "
        "of the `cat` images, and for 0% of the others."
    )
    assert "ward" not in found.verdicts["sentence"][0]


def test_the_command_is_tracked_gates_and_can_leave_out_the_files(tmp_path, empty_store):
    from mlflow import MlflowClient

    shutil.copy(empty_store, tmp_path)
    flags = ["--images", listed(tmp_path / "secrets"), "--out", tmp_path / "out", "--no-pictures"]
    flags += ["--workspace", tmp_path, "--fail-on", "confounded"]
    run = CliRunner().invoke(main, ["inspect", *map(str, flags)], catch_exceptions=False)
    assert run.exit_code == 3 and "Fix this data before training" in run.output
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "out").iterdir())
    client = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    (tracked,) = client.search_runs([client.get_experiment_by_name("freq_shortcuts").experiment_id])
    assert tracked.data.tags["inspection/cause/cat"] == "blur"
    assert tracked.data.metrics["inspection/classes/confounded"] == 1
    assert "inspection/report.html" in [
        a.path for a in client.list_artifacts(tracked.info.run_id, "inspection")
    ]


def test_two_hospitals_are_confounded_and_the_site_is_named(real_data):
    images = fs.open_images(real_data / "chest_xrays" / "images.csv", classes=["covid", "normal"])
    verdicts = fs.inspect(images).verdicts
    assert set(verdicts["verdict"]) == {"confounded"}
    assert "The column `site` predicts the class and this difference" in verdicts["sentence"][0]
