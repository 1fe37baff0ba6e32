"""Models and files as people really have them give the right value, or say why they can't."""

import io
import os
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.images.preprocessing import probe_inputs, probe_picture
from freq_shortcuts.models.class_map import class_outputs, in_natural_order
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.loading.recipes import of_processor
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.tracking.runs import tracked_run
from freq_shortcuts.utils.folders import result_folder
from tests.known import detector_task, scenes, seeded, write_folders
from tests.test_traces import QUICK, blurred

PLAIN = {"size": 16, "mean": (0, 0, 0), "std": (1, 1, 1)}
IMAGES = torch.randn(4, 3, 4, 4, generator=seeded())


def logits(x):
    return 5 * x.mean((2, 3))


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (lambda x: logits(x).bfloat16().softmax(1), "probabilities"),
        (lambda x: logits(x).sigmoid(), "sigmoids"),
        (lambda x: 0.5 + logits(x) / 100, "logits"),
    ],
)
def test_the_kind_of_output_is_told_and_undone(model, kind):
    evaluator = Evaluator(model, IMAGES, "abc")
    found = evaluator.clean(IMAGES).float().diff() * (100 if kind == "logits" else 1)
    assert evaluator.runnable.kind == kind
    torch.testing.assert_close(found, logits(IMAGES).diff(), atol=0.05, rtol=0)


def test_the_kind_of_output_can_be_stated():
    stated = ComputeSettings(output_kind="logits", device="cpu")
    evaluator = Evaluator(lambda x: logits(x).sigmoid(), IMAGES, "abc", settings=stated)
    assert torch.equal(evaluator.clean(IMAGES).float(), logits(IMAGES).sigmoid())


def test_minus_infinity_never_wins():
    masked = lambda x: logits(x).log_softmax(1).index_fill(1, torch.tensor(2), -torch.inf)  # noqa: E731
    answers = Evaluator(masked, IMAGES, "abc").clean(IMAGES).argmax(1)
    assert torch.equal(answers, logits(IMAGES)[:, :2].argmax(1))


def test_a_model_that_fails_on_edited_images_never_gets_none():
    model, images, labels = detector_task()
    known = set(images[:, 0, 0, 0].tolist())

    def fussy(x):
        real = torch.tensor([value in known for value in x[:, 0, 0, 0].tolist()])
        return model(x).where(real[:, None], torch.nan)

    verdicts = fs.audit(fussy, images, labels, paper=False, settings=QUICK).verdicts
    assert set(verdicts["reason"]) == {"model_fails"}


def test_a_model_that_insists_on_a_range_is_kept_in_it():
    def strict(x):
        assert x.abs().max() <= IMAGES.abs().max()
        return logits(x)

    edited = Evaluator(strict, IMAGES, "abc").edited(IMAGES, lambda x: 9 * x)
    torch.testing.assert_close(edited.float(), logits((9 * IMAGES).clamp(*IMAGES.aminmax())))
    assert probe_inputs(fs.Preprocessing(**PLAIN)).aminmax()[0] >= 0


@pytest.mark.parametrize("ending", ["png", "tiff"])
def test_twelve_bits_are_kept_whole(tmp_path, ending):
    scans = np.random.default_rng(0).integers(4096, size=(2, 16, 16), dtype=np.uint16)
    for name, scan in zip("ab", scans, strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(scan).save(tmp_path / name / f"scan.{ending}")
    Image.new("L", (16, 16), 51).save(tmp_path / "a" / "plain.png")
    steps = fs.Preprocessing(size=16, mean=(0,), std=(1,), white=4095)
    pixels = fs.open_images(tmp_path).prepared(steps).inputs()[:, 0]
    np.testing.assert_allclose(pixels, [np.full((16, 16), 0.2), *scans / 4095], atol=1e-6)


def test_a_dose_means_the_same_in_any_range():
    images, labels = scenes(2, 40)
    images[labels == 0] = blurred(images[labels == 0])
    wide = fs.inspect(4095 * images, labels).verdicts["sentence"][0]
    assert wide == fs.inspect(images, labels).verdicts["sentence"][0] and "σ 0.8" in wide


def test_a_processor_that_gives_patches_is_refused_by_name():
    import transformers

    with pytest.raises(fs.InputError, match="Siglip2ImageProcessor cuts images into patches"):
        of_processor(transformers.Siglip2ImageProcessor())


@pytest.mark.parametrize("name", ["ConvNext", "MobileViT", "DeiT"])
def test_a_processors_own_steps_survive_another_size_and_mean(name):
    import transformers

    kind, photo = getattr(transformers, f"{name}ImageProcessor"), probe_picture().resize((640, 427))
    processor = kind(size={"shortest_edge": 224}, crop_pct=0.875) if name == "ConvNext" else kind()

    def ours(**changes):
        steps = of_processor(processor, changes)
        pixels = steps.pixels(photo)
        pixels = pixels / 255 if pixels.dtype == torch.uint8 else pixels
        return (pixels - torch.tensor(steps.mean).view(-1, 1, 1)) / torch.tensor(steps.std).view(
            -1, 1, 1
        )

    theirs = processor(photo, return_tensors="pt")["pixel_values"][0]
    assert (ours() - theirs).abs().mean() < 0.01
    smaller = ours(size=(theirs.shape[1] // 2,) * 2, mean=(0.0,), std=(1.0,))
    halved = nn.functional.avg_pool2d(theirs, 2)
    assert torch.stack([smaller.flatten(), halved.flatten()]).corrcoef()[0, 1] > 0.9


def test_timms_script_numbers_folders_in_natural_order():
    order = in_natural_order(["1", "10", "2", "B", "a"], ClassOrder((0, 1, 2, 3, 4), 5))
    assert order.places == (0, 2, 1, 4, 3)


def test_a_change_in_a_helper_module_changes_the_fingerprint(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "net_of_mine.py").write_text(
        "from helper_of_mine import read\ndef build():\n    return read\n"
    )
    found = []
    for code in ("x", "x.clamp(-99, 99)"):
        (tmp_path / "helper_of_mine.py").write_text(
            f"def read(x):\n    return {code}.mean((2, 3))\n"
        )
        found.append(fs.load_model("net_of_mine:build", preprocessing=PLAIN).fingerprint())
        del sys.modules["net_of_mine"], sys.modules["helper_of_mine"]
    assert found[0] != found[1]


@pytest.mark.parametrize(("no", "yes"), [("False", "True"), ("0.000e+00", "1.000e+00")])
def test_flags_and_outputs_as_pandas_and_numpy_write_them(tmp_path, no, yes):
    for name in "ab":
        probe_picture().save(tmp_path / f"{name}.png")
    (listed := tmp_path / "list.csv").write_text(
        f"path,Cat,Dog\na.png,{no},{yes}\nb.png,{yes},{no}"
    )
    assert fs.open_images(listed).labels.tolist() == [1, 0]
    assert fs.open_images(listed, label="dog").class_names == ("no Dog", "Dog")
    assert class_outputs(["a", "b"], 300, class_map=["2.81e+02", 7.0]) == [281, 7]


def test_one_hot_columns_and_ids_without_an_extension(tmp_path):
    write_folders(tmp_path, ["files"], 3)
    (tmp_path / "list.csv").write_text("id,NV,MEL\n0,1.0,0.0\n1,0.0,1.0\n2,1,0\n")
    images = fs.open_images(tmp_path / "list.csv", image_root=tmp_path / "files")
    assert (images.class_names, images.labels.tolist()) == (("NV", "MEL"), [0, 1, 0])
    (tmp_path / "list.csv").write_text("id,NV,MEL\n0,1,0\n1,1,1\n")
    with pytest.raises(fs.InputError, match="line 3 has 2 labels"):
        fs.open_images(tmp_path / "list.csv", image_root=tmp_path / "files")
    data = torch.utils.data.TensorDataset(IMAGES, torch.eye(2)[[1, 0, 0, 1]])
    assert fs.open_images(data).labels.tolist() == [1, 0, 0, 1]


def test_images_as_bytes_in_parquet(tmp_path):
    records = []
    for level in (51, 102):
        Image.new("RGB", (16, 16), (level,) * 3).save(content := io.BytesIO(), "PNG")
        records.append({"bytes": content.getvalue(), "path": None})
    pd.DataFrame({"image": records, "label": ["≤2", "3"]}).to_parquet(tmp_path / "a.parquet")
    images = fs.open_images(tmp_path / "a.parquet").prepared(fs.Preprocessing(**PLAIN))
    assert images.inputs().mean((1, 2, 3)).tolist() == pytest.approx([0.2, 0.4])
    assert [images.class_names[n] for n in images.labels] == ["≤2", "3"]


def test_a_sign_in_a_utf8_label_stays(tmp_path):
    write_folders(tmp_path, ["x"], 2)
    (tmp_path / "list.csv").write_text("path,label\nx/0.png,grade ≤2\nx/1.png,grade 3\n", "utf-8")
    assert fs.open_images(tmp_path / "list.csv").class_names == ("grade 3", "grade ≤2")


def test_keys_that_yaml_has_changed_are_refused():
    with pytest.raises(fs.InputError, match="put each in quotes"):
        Parameters.parse({"class_map": {True: 0, 8: 1}})


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda x: x.mean((2, 3)).roll(1, 1), "class_map={a: 1, b: 2, c: 0}"),
        (lambda x: torch.stack([x[:, 0] - 0.5, x[:, 1] - 0.5, x[:, 2] + 3], 1).mean((2, 3)), None),
    ],
)
def test_near_chance_names_the_change_that_helps(read, words):
    labels = torch.arange(3).repeat_interleave(10)
    images = torch.eye(3)[labels].view(-1, 3, 1, 1) + 0.1 * torch.randn(
        30, 3, 4, 4, generator=seeded()
    )
    with pytest.raises(fs.InputError, match=words or "Check the class order"):
        fs.audit(read, images, labels, class_names="abc", settings={"stop_near_chance": True})


def test_a_damaged_store_is_named_and_a_moved_one_keeps_its_artifacts_with_it(
    tmp_path, empty_store
):
    def artifacts(root):
        with tracked_run(root, "s", root / "lock", {"pipeline": "p"}, "") as run:
            return run.client.get_run(run.id).info.artifact_uri

    for name, content in (("bad", b"no database" * 99), ("old", empty_store.read_bytes())):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mlflow.db").write_bytes(content)
    with pytest.raises(fs.InputError, match="Move a damaged mlflow.db away"):
        artifacts(tmp_path / "bad")
    assert "/old/" in artifacts(tmp_path / "old")
    assert "/new/" in artifacts((tmp_path / "old").rename(tmp_path / "new"))


def test_what_a_killed_run_left_is_removed_later(tmp_path):
    for name in (".partial-freq_shortcuts-old", ".partial-freq_shortcuts-new"):
        (tmp_path / name).mkdir()
    os.utime(tmp_path / ".partial-freq_shortcuts-old", (0, 0))
    with result_folder(tmp_path):
        pass
    assert [path.name for path in tmp_path.glob(".partial*")] == [".partial-freq_shortcuts-new"]
