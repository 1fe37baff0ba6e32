import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.optim.swa_utils import update_bn

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models import timm_models
from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.models.devices import fast_layout
from freq_shortcuts.models.evaluator import Evaluator
from tests.known import seeded, small_net

IMAGES = torch.randn(6, 3, 8, 8, generator=seeded())


@pytest.mark.parametrize("size", [32, 224])
@pytest.mark.parametrize("name", ["alexnet", "resnet9", "resnet18", "resnet50", "vgg16"])
def test_architectures_run_and_acceleration_keeps_their_answers(name, size):
    module = Architecture(name=name, width=4).build((3, size, size), 3)
    images = torch.randn(2, 3, size, size, generator=seeded())
    module(images).sum().backward()
    # With batch norm's first statistics, a deep net gives every image nearly the same answer.
    update_bn([torch.cat([images, -images, 2 * images])], module)
    expected = module.eval()(images).detach().double()
    between_images = float((expected[0] - expected[1]).abs().max())
    fast = Evaluator(module, images, "abc").clean(images)
    assert between_images > 1e-3
    torch.testing.assert_close(fast, expected, atol=0.01 * between_images, rtol=0)


@pytest.mark.parametrize(("name", "count"), [("resnet18", 11_689_512), ("resnet50", 25_557_032)])
def test_full_width_resnets_have_the_published_size(name, count):
    with torch.device("meta"):
        module = Architecture(name=name, width=64).build((3, 224, 224), 1000)
    assert sum(parameter.numel() for parameter in module.parameters()) == count


def test_the_layout_that_corrupts_memory_is_avoided():
    assert fast_layout(nn.Conv2d(8, 16, 1, stride=2)) == torch.contiguous_format
    assert fast_layout(Architecture(width=4).build((3, 32, 32), 2)) == torch.channels_last


def test_timm_preprocessing_is_timms_own():
    import timm

    module = timm_models.timm_module("resnet18.a1_in1k", pretrained=False)
    theirs = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    ours = timm_models.timm_preprocessing(module)
    for shape in ((300, 411, 3), (333, 250, 3)):
        picture = Image.fromarray(np.random.default_rng(0).integers(256, size=shape, dtype="uint8"))
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (ours.mean, ours.std))
        torch.testing.assert_close((ours.pixels(picture) / 255 - mean) / std, theirs(picture))


def test_wordnet_ids_and_names_map_to_imagenet_outputs():
    names = timm_models.timm_output_names(timm_models.timm_module("resnet18.a1_in1k", False))
    assert class_outputs(["n01440764", "n03888257", "Golf_Ball"], 1000, names) == [0, 701, 574]
    for unclear in ("crane", "mine"):  # a bird and a machine; nothing
        with pytest.raises(fs.InputError, match=unclear):
            class_outputs(["n01440764", unclear], 1000, names)


@pytest.mark.parametrize("class_map", [None, [0, 0], [0, 5], [1], {"a": 1}])
def test_classes_that_do_not_match_are_refused(class_map):
    with pytest.raises(fs.InputError, match="class_map"):
        class_outputs(["a", "b"], 5, (), class_map)


def test_probabilities_give_the_scores_of_their_logits():
    model, labels = small_net(), [0, 1, 2] * 2
    soft = fs.frequency_scores(lambda x: model(x).softmax(1), IMAGES, labels)
    expected = fs.frequency_scores(model, IMAGES, labels)
    torch.testing.assert_close(soft.values, expected.values, atol=1e-6, rtol=0)


def test_a_wrapped_model_in_training_mode_is_refused():
    model = nn.Sequential(small_net(), nn.BatchNorm1d(3), nn.Dropout())
    with pytest.raises(fs.InputError):
        fs.frequency_scores(lambda x: model(x), IMAGES, [0, 1, 2] * 2)


def test_the_outputs_that_classes_map_to_are_shown(capsys):
    names = tuple((f"n0{n}", word) for n, word in enumerate(["tench", "goldfish", "shark"]))
    preprocessing = fs.Preprocessing(size=8, mean=(0,) * 3, std=(1,) * 3)
    model = fs.Classifier(small_net(), preprocessing, "net", names)
    images = ImageSet.of(IMAGES, [0, 1] * 3, ["tench", "Shark"])
    with pytest.warns(fs.AuditWarning):
        fs.audit(model, images, class_map=[1, 2], settings={"stop_near_chance": False}, paper=False)
    said = capsys.readouterr().err
    assert "tench (goldfish) = 1, Shark = 2" in said and "among these 2 of the 3 outputs" in said


def test_a_classifier_needs_a_module():
    with pytest.raises(fs.InputError, match="wraps a torch.nn.Module"):
        fs.Classifier(lambda x: x, fs.Preprocessing(size=(8, 8), mean=(0,), std=(1,)), "function")


def test_the_batch_shrinks_when_memory_runs_out():
    model = small_net()

    def cramped(images):
        if len(images) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return model(images)

    logits = Evaluator(cramped, IMAGES[:2], "abc").clean(IMAGES)
    torch.testing.assert_close(logits.float(), model(IMAGES))


def test_the_library_needs_neither_kedro_nor_mlflow():
    code = (
        "import sys, freq_shortcuts as fs; assert 'torch' not in sys.modules; fs.audit; "
        "assert not {'kedro', 'mlflow'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
