import argparse
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.images.preprocessing import probe_picture
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.models.evaluator import Evaluator
from tests.known import seeded, small_net, write_folders

PLAIN = {"size": 8, "mean": 0, "std": 1}
FACTORY = "tests.known:small_net"
IMAGES = torch.randn(5, 3, 8, 8, generator=seeded())
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def logits(classifier, images=IMAGES, classes=3):
    return Evaluator(classifier, images[:2], "abcdefg"[:classes], "order").clean(images).float()


def inputs_of(classifier, picture):
    steps = classifier.preprocessing
    mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (steps.mean, steps.std))
    return (steps.pixels(picture) / 255 - mean) / std


def prefixed(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


@pytest.mark.parametrize(
    "pack",
    [
        lambda state: state,
        lambda state: prefixed("module.", state),
        lambda state: prefixed("module._orig_mod.", state),
        lambda state: {"model_state_dict": state, "epoch": 3, "best": np.float64(0.9)},
        lambda state: {  # as Lightning saves it
            "state_dict": prefixed("net.", state) | {"loss.weight": torch.ones(3)},
            "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(2)}}}],
            "hyper_parameters": argparse.Namespace(rate=0.1),
        },
        None,
    ],
)
def test_weights_as_people_save_them(tmp_path, pack):
    trained, path = small_net(classes=5, seed=1), tmp_path / "weights.ckpt"
    if pack:
        torch.save(pack(trained.state_dict()), path)
    else:
        safetensors.torch.save_file(trained.state_dict(), path)
    model = fs.load_model(FACTORY, weights=path, outputs=5, preprocessing=PLAIN)
    torch.testing.assert_close(logits(model, classes=5), trained(IMAGES))


def test_weights_that_do_not_fit_are_refused(tmp_path):
    state, path = small_net().state_dict(), tmp_path / "weights.pt"
    cases = [
        ({k: v for k, v in state.items() if k != "0.bias"}, {}, "lacks 0.bias"),
        (state | {"0.extra": torch.ones(1)}, {}, "the model lacks: 0.extra"),
        (state | {"1.weight": torch.ones(9)}, {}, "1.weight has the shape"),
        (state, {"outputs": 4}, "outputs is 4"),
        ({"model": state, "ema": small_net(seed=1).state_dict()}, {}, "ema, model.*weights_key"),
    ]
    for saved, options, message in cases:
        torch.save(saved, path)
        with pytest.raises(fs.InputError, match=message):
            fs.load_model(FACTORY, weights=path, preprocessing=PLAIN, **options)
    model = fs.load_model(FACTORY, weights=path, weights_key="ema", preprocessing=PLAIN)
    torch.testing.assert_close(logits(model), small_net(seed=1)(IMAGES))
    with pytest.raises(fs.InputError, match="no architecture"):
        fs.load_model(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(fs.InputError, match="can't be read as weights"):
        fs.load_model(FACTORY, weights=path)


def test_nothing_is_unpickled_unless_the_user_opts_in(tmp_path):
    class Trace:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": small_net().state_dict(), "x": Trace()}, tmp_path / "odd.pt")
    torch.save(small_net(), tmp_path / "whole.pt")
    for spec, options in ((FACTORY, {"weights": tmp_path / "odd.pt"}), (tmp_path / "whole.pt", {})):
        with pytest.raises(fs.InputError, match="allow_pickle"):
            fs.load_model(spec, preprocessing=PLAIN, **options)
    assert not (tmp_path / "ran").exists()
    model = fs.load_model(tmp_path / "whole.pt", allow_pickle=True, preprocessing=PLAIN)
    torch.testing.assert_close(logits(model), small_net()(IMAGES))


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_a_library_model_with_grey_two_class_weights(tmp_path, library):
    import torchvision

    trained = torchvision.models.resnet18(num_classes=2)
    trained.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    torch.save(trained.eval().state_dict(), tmp_path / "grey.pt")
    spec, weights = f"{library}:resnet18", tmp_path / "grey.pt"
    with pytest.raises(fs.InputError, match="--size.*--mean.*published weights use resize"):
        fs.load_model(spec, weights=weights)
    model = fs.load_model(spec, weights=weights, preprocessing=PLAIN | {"size": 32})
    assert model.preprocessing.shape == (1, 32, 32) and not model.output_names
    images = torch.randn(2, 1, 32, 32, generator=seeded())
    torch.testing.assert_close(logits(model, images, 2), trained(images), atol=1e-4, rtol=1e-4)


def test_torchvisions_published_weights_bring_preprocessing_and_classes(tmp_path, monkeypatch):
    import torchvision

    weights = torchvision.models.SqueezeNet1_1_Weights.DEFAULT
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))  # as if it had been downloaded
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(torchvision.models.squeezenet1_1().state_dict(), cache / Path(weights.url).name)
    model = fs.load_model("torchvision:squeezenet1_1")
    picture = probe_picture()
    torch.testing.assert_close(inputs_of(model, picture), weights.transforms()(picture))
    assert class_outputs(["n01440764", "golf ball"], 1000, model.output_names) == [0, 574]


def test_a_transformers_model(tmp_path):
    import transformers

    config = transformers.ViTConfig(
        image_size=8, patch_size=4, hidden_size=8, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=8, id2label={0: "dog, hound", 1: "cat", 2: "bird"},
    )  # fmt: skip
    trained = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 8, "width": 8})
    trained.save_pretrained(tmp_path)
    with pytest.raises(fs.InputError, match="--mean"):
        fs.load_model(f"hf:{tmp_path}")
    processor.save_pretrained(tmp_path)
    model = fs.load_model(f"hf:{tmp_path}")
    torch.testing.assert_close(logits(model), trained(IMAGES).logits)
    expected = processor(probe_picture(), return_tensors="pt")["pixel_values"][0]
    torch.testing.assert_close(inputs_of(model, probe_picture()), expected, atol=0.02, rtol=0)
    assert class_outputs(["cat", "hound"], 3, model.output_names) == [1, 0]
    trained.vit.save_pretrained(tmp_path)
    with pytest.raises(fs.InputError, match="for a backbone, probe:hf:"):
        fs.load_model(f"hf:{tmp_path}")


def export(kind, path):
    module, example = small_net(), (IMAGES[:2],)
    any_batch = ({0: torch.export.Dim("batch")},)
    if kind == "script":
        torch.jit.save(torch.jit.script(module), path)
    elif kind == "onnx":
        torch.onnx.export(module, example, path, verbose=False)
    else:
        shapes = any_batch if kind == "dynamic" else None
        torch.export.save(torch.export.export(module, example, dynamic_shapes=shapes), path)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("script", "m.pt"), ("static", "m.pt2"), ("dynamic", "m.pt2"), ("onnx", "m.onnx")],
)
def test_a_file_that_holds_a_program(tmp_path, kind, name):
    export(kind, tmp_path / name)
    with pytest.raises(fs.InputError, match="--mean"):
        fs.load_model(tmp_path / name)
    given = PLAIN if kind == "script" else {"mean": 0, "std": 1}  # the others show their size
    model = fs.load_model(tmp_path / name, preprocessing=given)
    for file in tmp_path.iterdir():
        file.unlink()
    sent = pickle.loads(pickle.dumps(model))  # as to a worker
    torch.testing.assert_close(logits(sent), small_net()(IMAGES))
    scores = fs.frequency_scores(model, IMAGES, [0, 1, 2, 0, 1], budget=40)
    assert scores.method == ("bisected" if kind == "onnx" else "screened")
    assert scores.evaluations <= 3 * 40


def test_models_that_mlflow_logged(tmp_path, monkeypatch):
    import mlflow.pytorch

    options = {"input_example": IMAGES[:2].numpy(), "pip_requirements": []}
    for kind in ("pt2", "pickle"):
        mlflow.pytorch.save_model(
            small_net(), tmp_path / kind, serialization_format=kind, **options
        )
    model = fs.load_model(tmp_path / "pt2", preprocessing=PLAIN)
    torch.testing.assert_close(logits(model), small_net()(IMAGES))
    with pytest.raises(fs.InputError, match="allow_pickle"):
        fs.load_model(tmp_path / "pickle", preprocessing=PLAIN)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fs.InputError, match="no mlflow.db here"):
        fs.load_model("runs:/123/model")


def test_a_factory_and_a_transform_in_the_users_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_code.py").write_text(
        "from torchvision import transforms as T\nfrom tests.known import small_net as build\n"
        "steps = T.Compose([T.Resize((8, 8)), T.ToTensor(), T.Normalize(0.3, 0.2)])\n"
        "noisy = T.Compose([T.RandomHorizontalFlip(), steps])\n"
    )
    file = tmp_path / "my_code.py"
    model = fs.load_model(f"{file}:build", preprocessing={"transform": f"{file}:steps"})
    images = fs.open_images(write_folders(tmp_path / "images", "ab", 1))
    expected = sys.modules["my_code"].steps(Image.open(images.paths[1]))
    assert torch.equal(images.prepared(model.preprocessing).inputs()[1], expected)
    for spec, options, message in (
        (f"{file}:build", {"transform": f"{file}:noisy"}, "is random"),
        (f"{file}:built", PLAIN, "can't be imported.*built"),
        (f"{file}:steps", PLAIN, "takes no arguments"),
        (f"{file}:build", PLAIN | {"mean": [124, 116, 104]}, "divide mean and std by 255"),
        (f"{file}:build", PLAIN | {"channels": 1}, r"fails on images of shape \[1, 8, 8\]"),
    ):
        with pytest.raises(fs.InputError, match=message):
            fs.load_model(spec, preprocessing=options)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: (z, None),
        lambda z: argparse.Namespace(logits=z),
        lambda z: z[:, :, None, None],
        lambda z: z.softmax(1),
        lambda z: z[:, 1:] - z[:, :1],
        lambda z: (z[:, 1:] - z[:, :1]).squeeze(),
        lambda z: (z[:, 1] - z[:, 0]).sigmoid(),
    ],
)
def test_every_form_of_output_gives_the_same_scores(wrap):
    def model(images):
        z = 0.5 + images[:, 0, :2, :2].mean((1, 2)) / 10  # a logit that looks like a probability
        return torch.stack([0 * z, z], 1)

    found, expected = (
        fs.frequency_scores(m, IMAGES, [0, 1, 0, 1, 1]).values
        for m in (lambda x: wrap(model(x)), model)
    )
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)
