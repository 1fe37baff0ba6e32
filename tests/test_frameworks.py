"""The loaders, transforms and models of other libraries are taken as they are."""

import json
from dataclasses import dataclass

import albumentations as A
import numpy as np
import onnx
import pytest
import tifffile
import torch
import webdataset
from albumentations.pytorch import ToTensorV2
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset
from torchvision import transforms as T

import freq_shortcuts as fs
from freq_shortcuts.arguments import GivenImages, model_of
from freq_shortcuts.images.preprocessing import Transform
from freq_shortcuts.models.binding import prepared
from freq_shortcuts.models.loading.exported_names import names_in_metadata
from tests.known import seeded, small_net, write_folders
from tests.test_as_trained import QUICK

LABELS = torch.arange(6) % 3
LEVELS = torch.randint(150, (6, 3, 8, 8), generator=seeded())
IMAGES = (LEVELS + 100 * torch.eye(3)[LABELS][..., None, None]) / 255  # class k is in channel k
PICTURES = [T.functional.to_pil_image(image) for image in IMAGES]
PLAIN = fs.Preprocessing(size=8, mean=0, std=1)
ONE_MEAN = {"size": 8, "mean": 0, "std": 1}


def brightest_channel(images):
    return images.mean((2, 3))


def assert_gives_the_images(data, **options):
    images = fs.open_images(data, **options).prepared(PLAIN)
    assert type(images.inputs()) is torch.Tensor
    torch.testing.assert_close(images.inputs(), IMAGES, atol=1.01 / 255, rtol=0)
    assert images.labels.tolist() == LABELS.tolist()
    return images


# Loaders


class Picky(torch.Tensor):
    """It refuses arithmetic with other kinds of tensor, as fastai's do."""

    def __sub__(self, other):
        raise TypeError("no implementation found")


class Batches:
    """A loader as fastai's: it is none of torch's, and its `dataset` holds the raw pictures."""

    vocab = ["ant", "bee", "fly"]
    dataset = list(zip(PICTURES, LABELS, strict=True))

    def __len__(self):
        return 2

    def __iter__(self):
        kinds = (IMAGES.as_subclass(Picky), LABELS.as_subclass(Picky))
        return zip(*(values.split(4) for values in kinds), strict=True)


class Loaders:
    train = None
    valid = Batches()


@dataclass
class Sample:
    image: torch.Tensor
    label: int


def items(make):
    return [make(image, int(label)) for image, label in zip(IMAGES, LABELS, strict=True)]


def batches(images):
    return [(images[:4], LABELS[:4].numpy()), (images[4:], LABELS[4:].numpy())]


SOURCES = {
    "fastai": Batches,
    "a dict of splits": lambda: {"train": [], "test": Batches()},
    "a generator": lambda: (batch for batch in batches(IMAGES)),
    "arrays with the channels last": lambda: batches(IMAGES.permute(0, 2, 3, 1).numpy()),
    "batches of pictures": lambda: batches(PICTURES),
    "a stream of pictures": lambda: iter(Batches.dataset),
    "a loader of ready batches": lambda: DataLoader(batches(IMAGES), batch_size=None),
    "a list of pairs": lambda: items(lambda x, y: (x, y)),
    "a dict as the image": lambda: DataLoader(items(lambda x, y: ({"image": x}, y)), 4),
    "a dict as the label": lambda: items(lambda x, y: (x, {"label": y, "area": 3})),
    "other keys": lambda: DataLoader(items(lambda x, y: {"idx": 7, "scan": x, "grade": y}), 4),
    "a mask beside the image": lambda: items(lambda x, y: {"mask": 0 * x, "img": x, "cls": y}),
    "dataclasses": lambda: items(Sample),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_iterable_gives_the_same_images(kind):
    assert_gives_the_images(SOURCES[kind]())


def test_fastais_loaders_give_their_validation_split_and_its_names():
    assert assert_gives_the_images(Loaders()).class_names == ("ant", "bee", "fly")


def test_a_tensor_subclass_is_taken_as_a_plain_tensor():
    source = GivenImages(IMAGES.as_subclass(Picky), LABELS.as_subclass(Picky)).open()
    assert source.inputs().equal(IMAGES) and type(source.labels) is torch.Tensor


@pytest.fixture
def stream(tmp_path):
    with webdataset.TarWriter(str(tmp_path / "0.tar")) as shard:
        for n, picture in enumerate(PICTURES):
            shard.write({"__key__": str(n), "png": picture, "cls": n % 3})
    return webdataset.WebDataset(str(tmp_path / "0.tar"), shardshuffle=False)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_webdatasets_pipelines_are_read_at_every_stage(stream):
    with pytest.raises(fs.InputError, match=r'\.decode\("pil"\), or give the path'):
        fs.open_images(stream)
    assert_gives_the_images(stream.decode("pil"))
    pairs = stream.decode("torchrgb").to_tuple("png", "cls")
    assert_gives_the_images(pairs)
    assert_gives_the_images(webdataset.WebLoader(pairs.batched(4), batch_size=None))
    assert_gives_the_images(webdataset.WebLoader(pairs, batch_size=4))


class Slides(Dataset):
    """As WILDS gives them."""

    metadata_fields = ["hospital", "slide", "y"]
    metadata = torch.stack([torch.arange(6) // 3, torch.arange(6) // 2, LABELS], 1)

    def __len__(self):
        return 6

    def __getitem__(self, n):
        return IMAGES[n], LABELS[n], self.metadata[n]


def test_a_group_is_a_field_of_a_vector_or_the_whole_of_it():
    loader = DataLoader(Subset(Slides(), range(6)), 4)
    with pytest.raises(fs.InputError, match="only hospital, slide, y. Set group_column"):
        fs.open_images(loader, group_column="patient")
    for column in ("slide", "1"):
        images = assert_gives_the_images(loader, group_column=column)
        assert images.groups.tolist() == [0, 0, 1, 1, 2, 2]
    places = Slides.metadata[:, :2]
    unnamed = fs.open_images([(IMAGES, LABELS, places)], group_column="place")
    assert unnamed.groups.tolist() == [0, 0, 1, 2, 3, 3]
    assert GivenImages(IMAGES, LABELS, groups=places).open().groups.tolist() == [0, 0, 1, 2, 3, 3]


def test_a_multi_label_loader_may_have_keys_and_names_of_its_own():
    class Films(list):
        pathologies = ["Mass", "Edema"]

    flags = np.array([[1, 1], [0, 1], [0, 0], [1, np.nan], [1, 0], [1, 1]])
    films = Films({"idx": n, "lab": flags[n], "img": IMAGES[n].numpy()} for n in range(6))
    with pytest.raises(fs.InputError, match=r"set label \(--label\) to one of Mass, Edema"):
        fs.open_images(DataLoader(films, 4))
    assert fs.open_images(DataLoader(films, 4), label="Edema").labels.tolist() == [1, 1, 0, 0, 1]


def pairs(change=lambda image: image):
    return items(lambda x, y: (change(x), y))


@pytest.mark.parametrize(
    ("faulty", "options", "advice", "mended", "new_options"),
    [
        (list(IMAGES), {}, r"Give \(image, label\)", pairs(), {}),
        (7, {}, r"a loader that gives \(image, label\)", pairs(), {}),
        (pairs(lambda x: x.byte()), {}, r"Give the float \[C, H, W\]", pairs(), {}),
        (pairs(lambda _: "1.png"), {}, "is a str.*or PIL images", Batches.dataset, {}),
        (pairs(lambda x: x[:, : int(x[0, 0, 0] * 8) + 1]), {}, "one size", pairs(), {}),
        (
            items(lambda x, y: {"before": 0 * x, "after": x, "y": y}),
            {},
            "keys before, after, y. Say which is the image.*path_column=KEY",
            None,
            {"path_column": "after"},
        ),
        (
            items(lambda x, y: {"x": x, "age": 7, "grade": y}),
            {},
            "Say which is the label.*label_column=KEY",
            None,
            {"label_column": "grade"},
        ),
        (
            items(lambda x, y: {"x": x, "y": y, "who": 1}),
            {"group_column": "patient"},
            "only x, y, who. Set group_column",
            None,
            {"group_column": "who"},
        ),
        (
            pairs(),
            {"group_column": "patient"},
            r"Give \(image, label, group\)",
            items(lambda x, y: (x, y, "anna")),
            {"group_column": "patient"},
        ),
        (pairs(), {"split": "test"}, "Leave it out", None, {}),
        (pairs(), {"label": "a"}, "Leave out label", None, {}),
        (items(lambda x, y: (x, [y, 7])), {}, "Give each image one integer", pairs(), {}),
    ],
)
def test_the_advice_about_a_loader_works(faulty, options, advice, mended, new_options):
    with pytest.raises(fs.InputError, match=advice):
        fs.open_images(faulty, **options)
    assert_gives_the_images(mended or faulty, **new_options)


# Transforms


def through(transform, path, channels=3):
    """What the audit makes of the file at `path`, which is the first of its folders."""
    images = fs.open_images(path.parents[1])
    return images.prepared(Transform.of(transform, channels)).inputs()[0]


@pytest.fixture
def photo(tmp_path):
    return write_folders(tmp_path, "ab", 1) / "a" / "0.png"


@pytest.mark.parametrize("last", [[], [ToTensorV2()]])
def test_albumentations_gives_what_it_gives_in_training(photo, last):
    steps = [A.Resize(12, 10), A.CenterCrop(8, 8), A.Normalize()]
    expected = A.Compose([*steps, ToTensorV2()])(image=np.array(Image.open(photo)))["image"]
    assert through(A.Compose(steps + last), photo).equal(expected)


def test_albumentations_gets_16_bits_unless_it_divides_by_255(tmp_path):
    values = np.random.default_rng(0).integers(4096, size=(8, 8, 3), dtype=np.uint16)
    for name in "ab":
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "0.tif", values)
    found = through(A.Compose([A.ToFloat(max_value=4095)]), tmp_path / "a" / "0.tif")
    np.testing.assert_allclose(found.permute(1, 2, 0), values / 4095, atol=1e-6)
    with pytest.warns(fs.AuditWarning, match="8 bits"):
        found = through(A.Normalize(mean=0, std=1), tmp_path / "a" / "0.tif")
    np.testing.assert_allclose(found.permute(1, 2, 0), values / 65535, atol=1 / 255)


@pytest.fixture
def M():
    """MONAI takes seconds to import, which only these tests should cost."""
    from monai import transforms

    return transforms


def test_monai_gives_what_it_gives_in_training(photo, M):
    array = np.array(Image.open(photo), np.float32)
    for first_steps, given in (
        ([], array.transpose(2, 0, 1)),
        ([M.EnsureChannelFirst(channel_dim=-1)], array),
        ([M.LoadImage(), M.EnsureChannelFirst()], photo),
        ([M.EnsureChannelFirst()], M.LoadImage()(photo)),
    ):
        scaling = M.ScaleIntensityRange(100, 200, 0, 1)
        transform = M.Compose([*first_steps, scaling, M.Resize((8, 6))])
        assert through(transform, photo).equal(transform(given).as_tensor())


def test_monais_dictionary_transforms_work_on_files_and_on_pictures(photo, M):
    steps = [M.LoadImaged("scan", ensure_channel_first=True), M.Resized("scan", (8, 6))]
    transform = M.Compose([*steps, M.EnsureTyped(["scan", "grade"])])
    expected = transform({"scan": photo, "grade": 1})["scan"].as_tensor()
    assert through(transform, photo).equal(expected)
    assert Transform.of(transform, 3).pixels(Image.open(photo)).equal(expected)


@pytest.mark.parametrize(
    "transform",
    [
        T.Compose([T.ToPILImage(), T.ToTensor()]),
        T.ConvertImageDtype(torch.float32),
        lambda image: {"image": T.ToTensor()(image)},
    ],
)
def test_a_transform_is_given_the_form_that_it_takes(photo, transform):
    assert through(transform, photo).equal(T.ToTensor()(Image.open(photo)))


@pytest.mark.parametrize(
    ("faulty", "advice", "mended"),
    [
        (A.Compose([ToTensorV2()]), "such as Normalize or ToFloat", A.Compose([A.ToFloat()])),
        (
            A.Compose([A.RandomCrop(8, 8), A.ToFloat()]),
            "Give the one for testing",
            A.Compose([A.ToFloat(), ToTensorV2()]),
        ),
        (T.Resize(8), "function of a PIL image", T.Compose([T.Resize(16), T.ToTensor()])),
        (lambda p: np.array(p) / 255, r"shape \[400, 600, 3\].*\[C, H, W\]", T.ToTensor()),
    ],
)
def test_the_advice_about_a_transform_works(photo, faulty, advice, mended):
    with pytest.raises(fs.InputError, match=advice):
        through(faulty, photo)
    torch.testing.assert_close(through(mended, photo), T.ToTensor()(Image.open(photo)))


# Models


class LikeKeras(nn.Module):
    """It takes `[N, H, W, 3]`, and keeps its kernel as `[H, W, in, out]`."""

    def __init__(self):
        super().__init__()
        self.kernel = nn.Parameter(torch.eye(3).view(1, 1, 3, 3).repeat(3, 1, 1, 1))

    def forward(self, images):
        return (images @ self.kernel[0, 0]).mean((1, 2))


class Flattening(nn.Module):
    """It would run in either layout, and only its `input_shape` tells which is right."""

    input_shape = (None, 8, 8, 3)

    def forward(self, images):
        return images.reshape(len(images), -1, 3).mean(1)


class Session:
    """A callable object that can't be copied."""

    def __deepcopy__(self, _):
        raise TypeError("cannot pickle")

    def __call__(self, images):
        return brightest_channel(images)


def logits(model, source, preprocessing=None):
    model = model_of(model, source, False, preprocessing)
    return model(prepared(model, source).inputs())


@pytest.mark.parametrize(
    "model", [brightest_channel, Session(), LikeKeras(), LikeKeras().forward, Flattening()]
)
def test_any_callable_gets_colour_in_its_own_layout(model):
    expected = brightest_channel(IMAGES)
    pictures = fs.open_images(Batches.dataset)
    torch.testing.assert_close(logits(model, pictures, ONE_MEAN), expected, atol=0.004, rtol=0)
    torch.testing.assert_close(logits(model, GivenImages(IMAGES, LABELS).open()), expected)


@pytest.mark.parametrize(("name", "channels"), [("LikeKeras", 3), ("Session", 3), ("Grey", 1)])
def test_a_model_that_is_loaded_without_images_shows_its_channels(name, channels):
    model = fs.load_model(f"tests.test_frameworks:{name}", preprocessing=ONE_MEAN)
    assert model.preprocessing.channels == channels


class Grey(nn.Module):
    def forward(self, images):
        return images.flatten(1) @ torch.ones(64, 2)


def test_a_loaders_layout_is_that_of_a_model_that_would_run_in_both():
    source = fs.open_images(batches(IMAGES.permute(0, 2, 3, 1)))
    found = logits(lambda images: images.mean((1, 2)), source)
    torch.testing.assert_close(found, brightest_channel(IMAGES))


@pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
def test_the_advice_for_a_plain_model_and_for_tensors_with_the_channels_last_works():
    with pytest.raises(fs.InputError, match=r"preprocessing=dict\(size"):
        fs.audit(brightest_channel, Batches.dataset)
    result = fs.audit(brightest_channel, Batches.dataset, preprocessing=ONE_MEAN, **QUICK)
    assert result.about["accuracy"] == 1
    images = IMAGES.permute(0, 2, 3, 1)
    with pytest.raises(fs.InputError, match=r"Pass images.permute\(0, 3, 1, 2\)"):
        fs.audit(LikeKeras(), images, LABELS)
    assert fs.audit(LikeKeras(), images.permute(0, 3, 1, 2), LABELS, **QUICK).about["accuracy"] == 1


def test_a_function_with_preprocessing_leaves_a_training_module_as_it_was():
    module = small_net().train()
    with pytest.raises(fs.InputError, match="training mode"):
        fs.audit(lambda images: module(images), Batches.dataset, preprocessing=ONE_MEAN)
    assert module[1].num_batches_tracked == 0


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("net.keras", "net.keras", "a Keras model.*format='onnx'"),
        ("net.hdf5", "net.hdf5", "as Keras saves.*format='onnx'"),
        ("net/saved_model.pb", "net", "SavedModel.*tf2onnx.convert --saved-model"),
        ("net.tflite", "net.tflite", "TensorFlow Lite.*tf2onnx.convert --tflite"),
    ],
)
def test_a_keras_file_is_named_with_the_way_in(tmp_path, name, given, words):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(fs.InputError, match=words):
        fs.load_model(tmp_path / given)
    with pytest.raises(fs.InputError, match=words):
        fs.load_model("tests.known:small_net", weights=tmp_path / given)


NAMES = ["ant", "no", "bee's wing, left"]
NAMED = tuple((name,) for name in NAMES)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"names": str(dict(enumerate(NAMES)))}, NAMED),
        ({"id2label": json.dumps({"2": NAMES[2], "0": "ant", "1": "no"})}, NAMED),
        ({"classes": json.dumps({name: n for n, name in enumerate(NAMES)})}, NAMED),
        ({"Class Names": json.dumps(NAMES)}, NAMED),
        ({"labels": "\n".join(NAMES)}, NAMED),
        ({"labels": "ant, bee"}, (("ant",), ("bee",))),
        ({"names": "{0: 'class0', 1: 'class1'}"}, ()),
        ({"names": "{0: 'ant'", "author": "me"}, ()),
    ],
)
def test_names_are_found_as_exporters_write_them(metadata, expected):
    assert names_in_metadata(metadata) == expected


@pytest.mark.filterwarnings("ignore")
def test_an_export_carries_its_names_and_its_layout(tmp_path):
    path = tmp_path / "net.onnx"
    torch.onnx.export(LikeKeras(), (IMAGES.permute(0, 2, 3, 1),), path, dynamo=False)
    exported = onnx.load(path)
    onnx.helper.set_model_props(exported, {"names": str(dict(enumerate(NAMES)))})
    onnx.save(exported, path)
    model = fs.load_model(path, preprocessing={"mean": 0, "std": 1})
    assert model.output_names == NAMED
    torch.testing.assert_close(model(IMAGES), brightest_channel(IMAGES))
    notes = {"config.txt": json.dumps({"names": dict(enumerate(NAMES))})}
    torch.jit.trace(small_net(), IMAGES).save(tmp_path / "net.pt", _extra_files=notes)
    assert fs.load_model(tmp_path / "net.pt", preprocessing=ONE_MEAN).output_names == NAMED
