"""A model gets the pixels and the prompts that it was trained on, and is rated on honest units."""

import warnings

import numpy as np
import pandas as pd
import pydicom
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import datasets, transforms

import freq_shortcuts as fs
from freq_shortcuts.auditing.heat_maps import black_to_white
from freq_shortcuts.auditing.one_label import best_offset
from freq_shortcuts.auditing.verdicts.columns import associations
from freq_shortcuts.images.confounds import file_differences
from freq_shortcuts.images.decoding import read_picture
from freq_shortcuts.images.preprocessing import Transform
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.loading.tasks import Task, unfitted_half
from tests.known import scenes, seeded, small_net

STEPS = fs.Preprocessing(size=8, mean=0, std=1)
PLAIN = {"size": 8, "channels": 3, "mean": 0, "std": 1}
QUICK = {"paper": False, "settings": {"tuning": {"trials": 2}, "illustrated": 0}}


class Nearest(nn.Module):
    """It knows each class's one picture, as `loader` gives it."""

    def __init__(self, root, loader):
        super().__init__()
        self.known = torch.stack([loader(min(f.iterdir())) for f in sorted(root.iterdir())])

    def forward(self, images):
        distances = (images[:, None] - self.known).abs().mean((2, 3, 4))
        return -distances - torch.tensor([0, 1.0]) * (distances.amin(1, True) > 0.01)


def write_doubtful(root, kind):
    rng, exif = np.random.default_rng(0), Image.Exif()
    exif[274] = 6
    for name in "ab":
        (root / name).mkdir()
        pixels = rng.integers(256, size=(8, 8, 4), dtype="uint8")
        deep = pixels[..., 0].astype("uint16") * 16
        deep[0, 0] = 65535  # a marker
        pictures = {"exif": pixels[..., :3], "alpha": pixels, "deep": deep}
        for n in range(2):
            how = {"exif": exif} if kind == "exif" else {}
            Image.fromarray(pictures[kind]).save(root / name / f"{n}.png", **how)
    return root


def tensor(picture, white=255):
    values = torch.tensor(np.asarray(picture).astype("float32")).view(8, 8, -1) / white
    return values.permute(2, 0, 1).expand(3, -1, -1)


def stored(path):
    return tensor(Image.open(path).convert("RGB"))


def shown(path):
    return tensor(read_picture(path))


@pytest.mark.parametrize(
    ("kind", "loader", "words"),
    [
        ("exif", stored, "read as they are stored"),
        ("exif", shown, "read turned upright"),
        ("alpha", stored, "read with the transparency dropped"),
        ("alpha", shown, "read laid on white"),
        ("deep", lambda path: tensor(Image.open(path), 4095), "read with white at 4,095"),
        ("deep", lambda path: tensor(Image.open(path), 65535), "read with white at 65,535"),
    ],
)
def test_files_are_read_as_the_model_wants_them(tmp_path, kind, loader, words):
    images = fs.open_images(write_doubtful(tmp_path, kind))
    bound = bind_model_to_images(fs.Classifier(Nearest(tmp_path, loader), STEPS, "net"), images)
    expected = torch.stack([loader(path) for path in images.paths])
    torch.testing.assert_close(bound.prepare(images).inputs(), expected)
    assert words in bound.binding.remarks[0]


def test_an_audit_uses_that_reading_for_its_shifted_images_too(tmp_path, monkeypatch):
    def every_image(images, *_):  # the model knows no others, so they must count as shifted ones
        return torch.ones(len(images.classes), dtype=torch.bool)

    monkeypatch.setattr("freq_shortcuts.auditing.independence.is_independent", every_image)
    model = Nearest(write_doubtful(tmp_path, "alpha"), stored)
    with pytest.warns(fs.AuditWarning, match="transparency dropped"):
        result = fs.audit(model, tmp_path, preprocessing=PLAIN, shifted_images=tmp_path, **QUICK)
    assert result.about["accuracy"] == result.shifted_accuracy.value == 1


@pytest.mark.parametrize("kind", ["exif", "alpha"])
def test_a_datasets_pictures_are_taken_as_it_gives_them(tmp_path, kind):
    data = datasets.ImageFolder(write_doubtful(tmp_path, kind), loader=Image.open)
    expected = torch.stack([stored(path) for path, _ in data.samples])
    torch.testing.assert_close(fs.open_images(data).prepared(STEPS).inputs(), expected)


def test_a_transform_that_divides_by_255_itself_gets_dicom_in_8_bits():
    def dividing(picture):
        return torch.tensor(np.asarray(picture).astype("float32")[None, :8, :8]) / 255

    levels = Image.fromarray(np.full((8, 8), 0.6, np.float32))
    with pytest.warns(fs.AuditWarning, match="8 bits"):
        assert Transform.of(dividing, 1).pixels(levels).mean() == pytest.approx(0.6, abs=0.01)
    with warnings.catch_warnings(action="error"):
        assert Transform.of(transforms.ToTensor(), 1).pixels(levels).max() == pytest.approx(0.6)


def test_a_processor_that_is_kept_as_it_is_gets_any_depth_alike():
    import transformers

    from freq_shortcuts.models.loading.recipes import of_processor

    steps = of_processor(transformers.EfficientNetImageProcessor())
    grey = np.add.outer(np.arange(64), 3 * np.arange(64)).astype(np.uint8)
    first, *deep = (
        steps.pixels(Image.fromarray(values))
        for values in (grey, grey.astype(np.uint16) * 257, grey.astype(np.float32) / 255)
    )
    assert isinstance(steps, Transform) and all(map(first.equal, deep))


RAMP = np.linspace(0, 1, 256).reshape(16, 16)


@pytest.mark.parametrize(
    ("keyword", "pixels", "descriptor", "entries"),
    [
        ("VOI", (RAMP * 4095).astype("u2"), [4096, 0, 8], (np.arange(4096) // 16).astype("<u2")),
        ("VOI", (RAMP * 4095).astype("u2"), [4096, 0, 8], (np.arange(4096) // 16).astype("u1")),
        ("VOI", (RAMP * 4095).astype("u2"), [4096, 0, 16], np.arange(4096, dtype="<u2")),
        ("VOI", (RAMP * 4095 - 2048).astype("i2"), [4096, -2048, 12], np.arange(4096, dtype="<u2")),
        (
            "Modality",
            (RAMP * 65535 - 32768).astype("i2"),
            [0, -32768, 16],
            np.arange(65536, dtype="<u2"),
        ),
    ],
)
def test_a_ramp_through_an_even_lookup_table_is_a_ramp(
    tmp_path, keyword, pixels, descriptor, entries
):
    file, table = pydicom.Dataset(), pydicom.Dataset()
    file.file_meta = pydicom.dataset.FileMetaDataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(pixels, "MONOCHROME2", 16)
    table.add_new("LUTDescriptor", "SS" if descriptor[1] < 0 else "US", descriptor)
    table.add_new("LUTData", "OW", entries.tobytes())
    setattr(file, f"{keyword}LUTSequence", [table])
    file.save_as(tmp_path / "0.dcm", enforce_file_format=True)
    np.testing.assert_allclose(read_picture(tmp_path / "0.dcm"), RAMP, atol=0.005)


def test_a_heat_maps_strength_follows_the_range_of_tensors():
    pixels, labels = torch.rand(8, 3, 16, 16, generator=seeded()), torch.arange(8) % 2
    for gain in (1, 255):
        images = fs.open_images(torch.utils.data.TensorDataset(gain * (pixels - 0.5), labels))
        assert black_to_white(images) == pytest.approx(gain, rel=0.01)


# Groups


def test_copies_of_each_patients_image_do_not_narrow_the_intervals_of_accuracy():
    images, labels = scenes(3, 8, size=16)
    model, widths = small_net(), []
    for copies in (1, 5):
        rows = torch.arange(24).repeat_interleave(copies)
        with warnings.catch_warnings(action="ignore"):
            result = fs.audit(model, images[rows], labels[rows], groups=rows, **QUICK)
        compared = fs.compare({"a": result, "b": result}).accuracy.iloc[0]
        widths.append([result.expected_accuracy.high, compared["low"], compared["high"]])
    assert widths[1] == pytest.approx(widths[0])


def test_a_column_is_tested_on_groups_and_not_on_their_images():
    labels, wards = np.arange(40) % 2, np.random.default_rng(0).choice(list("xyz"), 40)
    table = pd.DataFrame({"ward": wards, "site": np.where(labels, "a", "b")})
    alone, rows = associations(table, labels, "ab", {}), np.arange(40).repeat(25)
    grouped = associations(table.iloc[rows], labels[rows], "ab", {}, rows)
    pd.testing.assert_frame_equal(grouped, alone)
    assert list(alone["with_label"]) == [0, 0, 1, 1]


def test_a_files_size_is_tested_on_groups_too(tmp_path):
    rows = [(f"{n}.png", "ab"[n // 20], n // 10) for n in range(40)]
    for name, _, patient in rows:
        Image.new("L", (10 + 10 * patient,) * 2).save(tmp_path / name)
    pd.DataFrame(rows, columns=["path", "label", "who"]).to_csv(path := tmp_path / "l.csv")
    assert len(file_differences(fs.open_images(path))) == 2
    assert file_differences(fs.open_images(path, group_column="who")).empty


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("serial", np.arange(200)),
        ("nhs", 4_000_000 + np.arange(200) // 4),
        ("record_no", np.arange(200) // 4),
        ("patient_id", np.arange(200) // 20),
    ],
)
def test_an_id_is_no_evidence(name, values):
    table = pd.DataFrame(
        {name: values, "site_id": np.arange(200) // 100, "dose": np.arange(200) / 7}
    )
    found = associations(table.astype(str), np.arange(200) // 100, "ab", {})
    assert set(found["column"]) == {"site_id", "dose"}


def test_a_probe_is_never_rated_on_a_copy_or_a_group_mate_of_what_it_was_fitted_on(tmp_path):
    pictures = [transforms.functional.to_pil_image(image) for image in scenes(2, 12)[0]]

    def opened(name, numbers, patients, **options):
        for row, number in enumerate(numbers):
            pictures[number].save(tmp_path / f"{name}{row}-{number}.png")
        paths = [f"{name}{row}-{number}.png" for row, number in enumerate(numbers)]
        table = pd.DataFrame({"path": paths, "label": np.array(numbers) % 2, "who": patients})
        table.to_csv(tmp_path / f"{name}.csv")
        return fs.open_images(tmp_path / f"{name}.csv", **options)

    def shown(images):
        return {int(path.stem.split("-")[1]) for path in images.paths}

    images = opened("all", [*range(24)] * 3, 0)
    fitted, rated = shown(Task(images).examples()), shown(unfitted_half(images, 0))
    assert len(fitted) == len(rated) == 12 and not fitted & rated
    test = opened("test", [0, 1, 2, 3], list("abcd"), group_column="who")
    train = opened("train", [3, 4, 5, 6, 7], list("eafgh"), group_column="who")
    assert shown(Task(test, train).examples()) == {5, 6, 7}


# Splits


def noisy_split(root, noise):
    """Three classes of scenes, each with noise of so many grey levels."""
    images, _ = scenes(1, 180, seed=len(root.name))
    for n, image in enumerate(images):
        (folder := root / "abc"[n // 60]).mkdir(parents=True, exist_ok=True)
        image = image + noise[n // 60] / 255 * torch.randn(1, 32, 32, generator=seeded(n))
        transforms.functional.to_pil_image(image.clamp(0, 1)).save(folder / f"{n}.png")


def test_a_clean_test_split_does_not_hide_a_confounded_training_split(tmp_path):
    noisy_split(tmp_path / "train", (0, 14, 0)), noisy_split(tmp_path / "test", (0, 0, 0))
    found = fs.inspect(tmp_path)
    assert list(found.verdicts["verdict"]) == ["none", "confounded", "none"]
    assert "`train`: confounded, `test`: none" in found.verdicts["sentence"][1]
    assert list(found.splits["verdict"] == "confounded") == [False, True, False] + [False] * 3


def test_splits_that_were_made_differently_are_told_from_a_confound(tmp_path):
    noisy_split(tmp_path / "train", (0, 0, 0)), noisy_split(tmp_path / "test", (14, 14, 14))
    found = fs.inspect(tmp_path)
    assert set(found.verdicts["verdict"]) == {"none"}
    assert found.differences.iloc[0].tolist()[:4] == ["test", "train", "differs", "noise"]
    assert "or processed differently from" in found.save(tmp_path / "out").read_text()


# Several labels


FLAGS = torch.tensor([[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1], [1, 0, 1], [0, 1, 0]]).repeat(
    4, 1
)


def findings(images):
    """The last label is ranked perfectly, but stays under 0.5."""
    return (30 * (images.mean((2, 3)) - 0.5) - torch.tensor([0, 0, 12])).sigmoid()


def with_findings():
    return torch.rand(24, 3, 8, 8, generator=seeded()) / 2 + FLAGS[..., None, None] / 2


def test_each_label_gets_its_own_threshold_unless_the_user_gives_one():
    with warnings.catch_warnings(action="ignore"):
        found = fs.audit(findings, with_findings(), FLAGS, label_threshold={"1": 0.9999}, **QUICK)
    about = [result.about for result in found.results.values()]
    assert [each["accuracy"] for each in about] == [1, 0.5, 1]
    assert [each["label_threshold"] for each in about[:2]] == pytest.approx([0.5, 0.9999])
    assert about[2]["label_threshold"] < 0.01


def test_the_best_threshold_is_that_of_a_plain_search():
    labels = torch.arange(40) % 4 == 0
    odds = torch.randn(40, generator=seeded()).double() + 2 * labels - 5

    def balanced(cut):
        return float((odds[labels] > cut).double().mean() + (odds[~labels] <= cut).double().mean())

    assert balanced(best_offset(odds, labels.long())) == max(map(balanced, odds))


def test_one_bad_label_does_not_stop_the_others():
    flags = FLAGS.float()
    flags[:, 1], flags[:5, 0] = 0, torch.nan
    with pytest.warns(fs.AuditWarning, match="b could not be audited.*only the class 'no b'"):
        found = fs.audit(findings, with_findings(), flags, class_names=list("abc"), **QUICK)
    assert [result.about["images"] for result in found.results.values()] == [19, 24]
    assert found.verdicts.loc[1, ["class", "verdict"]].tolist() == ["b", "inconclusive"]


def test_no_finding_needs_no_output(tmp_path):
    for n, image in enumerate(with_findings()):
        transforms.functional.to_pil_image(image).save(tmp_path / f"{n}.png")
    names = np.array(["Effusion", "Mass", "Pneumonia"])
    cells = ["|".join(names[row]) or "No Finding" for row in FLAGS.bool().numpy()]
    pd.DataFrame({"Image Index": range(24), "Finding Labels": cells}).to_csv(tmp_path / "l.csv")
    model = type("Findings", (nn.Module,), {"forward": staticmethod(findings)})()
    found = fs.audit(model, tmp_path / "l.csv", preprocessing=PLAIN, **QUICK)
    assert {n: r.about["accuracy"] for n, r in found.results.items()} == dict.fromkeys(names, 1)


def test_a_softmax_is_refused_for_several_labels_even_if_it_gives_logits(tmp_path):
    import transformers

    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], num_labels=3)
    config.problem_type = "single_label_classification"
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    logits = fs.load_model(f"hf:{tmp_path}", preprocessing=PLAIN)
    for model in (logits, lambda images: images.mean((2, 3)).softmax(1)):
        with pytest.raises(fs.InputError, match="is a softmax"):
            fs.audit(model, with_findings(), FLAGS)


# Model files


def test_a_checkpoint_may_hold_whole_modules(tmp_path):
    first, second, images = small_net(), small_net(seed=1), torch.rand(2, 3, 8, 8)
    options = {"allow_pickle": True, "preprocessing": PLAIN}
    torch.save(
        {"model": first, "ema": None, "loss": nn.CrossEntropyLoss()}, path := tmp_path / "a.pt"
    )
    assert fs.load_model(path, **options)(images).equal(first(images))
    torch.save({"model": first, "ema": second}, path)
    assert fs.load_model(path, weights_key="ema", **options)(images).equal(second(images))
    with pytest.raises(fs.InputError, match="holds the models model, ema"):
        fs.load_model(path, **options)


def test_an_adapter_is_named_as_the_cause(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    torch.save({"base_model.model.fc.lora_A.weight": torch.zeros(1)}, weights := tmp_path / "a.pt")
    for spec, options in (
        (tmp_path, {}),
        (f"hf:{tmp_path}", {}),
        ("tests.known:small_net", {"weights": weights}),
    ):
        with pytest.raises(fs.InputError, match="LoRA.*merge_and_unload"):
            fs.load_model(spec, **options)


class WithAge(nn.Module):
    def forward(self, images, age):
        return images.mean((2, 3)) + age


@pytest.mark.filterwarnings("ignore")
def test_a_second_input_is_named_as_the_cause(tmp_path):
    given = torch.rand(2, 3, 8, 8), torch.rand(2, 1)
    torch.export.save(torch.export.export(WithAge(), given), tmp_path / "m.pt2")
    torch.jit.trace(WithAge(), given).save(tmp_path / "m.pt")
    torch.onnx.export(WithAge(), given, tmp_path / "m.onnx", dynamo=False, input_names=["x", "age"])
    for spec in ("tests.test_as_trained:WithAge", *tmp_path.iterdir()):
        with pytest.raises(fs.InputError, match="age.*Only images are given"):
            fs.load_model(spec, preprocessing=PLAIN)


@pytest.mark.filterwarnings("ignore")
def test_a_dynamically_quantised_model_answers_each_image_by_itself(tmp_path):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    images = torch.rand(4, 3, 8, 8, generator=seeded()) * torch.arange(1, 5).view(-1, 1, 1, 1)
    how = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    torch.onnx.export(small_net(), (images,), tmp_path / "whole.onnx", **how)
    quantize_dynamic(tmp_path / "whole.onnx", tmp_path / "small.onnx", weight_type=QuantType.QUInt8)
    model = fs.load_model(tmp_path / "small.onnx", preprocessing=PLAIN)
    assert model(images).equal(torch.cat([model(image) for image in images.split(1)]))
