"""CUDA gives the CPU's answers, and the same ones on every run. Without a GPU these are skipped."""

import pandas as pd
import pytest
import timm
import torch
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from tests.known import detector_task, scenes, seeded
from tests.precision import PRECISION_SETTINGS, precision_flags, precision_set
from tests.test_speed import MakesATensor
from tests.test_traces import QUICK, blurred, roughness, task

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def wide_net():
    """Return a network that is wide enough for cuDNN to take TF32, if it may."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.Tanh(), nn.Conv2d(64, 64, 3), nn.Tanh()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 12 * 12, 3)).eval()


def relative_error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize("setting", PRECISION_SETTINGS)
def test_logits_and_gradients_are_those_of_float64_even_if_the_caller_allows_tf32(setting):
    images = torch.randn(64, 3, 16, 16, generator=seeded())
    with precision_set(setting):
        before = precision_flags()
        gpu = Evaluator(wide_net(), images[:4], "abc")
        on_cpu = ComputeSettings(device="cpu")
        cpu = Evaluator(wide_net().double(), images[:4], "abc", settings=on_cpu)
        assert gpu.device.type == "cuda"
        assert relative_error(gpu.clean(images), cpu.clean(images)) < 1e-5  # TF32 would give 3e-4
        assert relative_error(gpu.gradients(images, 0)[1], cpu.gradients(images, 0)[1]) < 1e-5
        assert precision_flags() == before


@pytest.mark.parametrize("method", ["exact", "gradient", "screened", "bisected"])
def test_scores_agree_with_the_cpu(method):
    model = wide_net()
    images, labels = scenes(3, 4, size=16)
    cpu = fs.frequency_scores(model, images, labels, method, budget=200, device="cpu").values
    gpu = fs.frequency_scores(model, images, labels, method, budget=200, device="cuda").values
    assert relative_error(gpu, cpu) < 1e-3


@pytest.mark.parametrize("search", ["dfm", "learned", "hfss"])
def test_each_search_finds_the_known_shortcut(search):
    settings = {"hfss": {"candidates": (50, 100)}}
    cpu = fs.audit(*detector_task(), search=search, settings=settings, device="cpu").verdicts
    gpu = fs.audit(*detector_task(), search=search, settings=settings, device="cuda").verdicts
    assert gpu["verdict"][0] == "shortcut"
    assert gpu["verdict"].equals(cpu["verdict"])


def test_every_edit_is_observed_as_on_the_cpu_and_a_rerun_is_the_same():
    model, images, labels = task(blurred, roughness)
    settings = QUICK | {"exhaustive": True, "heat_maps": True}

    def audit_on(device):
        moved_images = images.to(device)
        moved_labels = labels.to(device)
        return fs.audit(
            model, moved_images, moved_labels, paper=False, settings=settings, device=device
        )

    cpu = audit_on("cpu")
    gpu = audit_on("cuda")
    again = audit_on("cuda")
    pd.testing.assert_frame_equal(gpu.observations, again.observations, check_exact=True)
    assert (gpu.observations["after"] == cpu.observations["after"]).mean() > 0.99
    assert gpu.verdicts[["verdict", "cause"]].equals(cpu.verdicts[["verdict", "cause"]])


@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_a_model_stays_where_it_is_and_a_function_is_followed_there(home):
    model = wide_net().to(home)
    images, labels = scenes(3, 2, size=16)
    from_module = fs.frequency_scores(model, images, labels, "gradient").values
    from_function = fs.frequency_scores(lambda x: model(x), images, labels, "gradient").values
    assert next(model.parameters()).device.type == home
    assert relative_error(from_function, from_module) < 1e-4


def test_a_module_with_a_tensor_that_it_cannot_move_runs_on_the_cpu_and_says_so(capsys):
    model = wide_net()
    images = torch.randn(2, 3, 16, 16, generator=seeded())
    mean = torch.zeros(3, 1, 1)
    model.register_forward_pre_hook(lambda _, given: given[0] - mean)
    assert Evaluator(model, images, "abc").device.type == "cpu"
    assert "so it runs on the CPU" in capsys.readouterr().err
    with pytest.raises(fs.InputError, match="set device=auto"):
        Evaluator(model, images, "abc", settings=ComputeSettings(device="cuda"))


@pytest.mark.filterwarnings("error:.*deterministic")
def test_the_gradients_of_attention_are_the_same_on_every_run():
    model = timm.create_model("vit_tiny_patch16_224", num_classes=3)
    images = torch.randn(8, 3, 224, 224, generator=seeded())
    evaluator = Evaluator(model, images[:4], "abc")
    _, first = evaluator.gradients(images, 0)
    _, second = evaluator.gradients(images, 0)
    assert torch.equal(first, second)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("saved_on", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["exported", "traced"])
def test_a_program_runs_on_either_device_wherever_it_was_saved(tmp_path, kind, saved_on):
    path = tmp_path / "model.pt2"
    images = torch.randn(2, 3, 16, 16, generator=seeded())
    model = nn.Sequential(wide_net(), nn.Unflatten(1, (3, 1, 1)), MakesATensor())
    truth = model(images).detach()
    example = (images.to(saved_on),)
    if kind == "exported":
        torch.export.save(torch.export.export(model.to(saved_on), example), path)
    else:
        torch.jit.trace(model.to(saved_on), example).save(path)
    loaded = fs.load_model(path, preprocessing={"size": 16, "mean": 0, "std": 1, "channels": 3})
    for device in ("cuda", "cpu"):
        evaluator = Evaluator(loaded, images, "abc", settings=ComputeSettings(device=device))
        assert relative_error(evaluator.clean(images), truth) < 1e-5


def test_the_batch_is_halved_when_the_gpu_really_runs_out_of_memory():
    total = torch.cuda.get_device_properties().total_memory

    def greedy(x):
        torch.empty(total * 2 if len(x) > 10 else 0, dtype=torch.uint8, device=x.device)
        return x.mean((2, 3))

    images = torch.randn(50, 3, 8, 8, generator=seeded())
    logits = Evaluator(greedy, images[:4], "abc").clean(images)
    assert relative_error(logits, images.mean((2, 3))) < 1e-5


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("name", ["resnet9", "resnet18", "vgg16", "alexnet"])
def test_the_same_seed_trains_the_same_weights(name, precision):
    images = ImageSet.of(*scenes(3, 100, size=64))
    recipe = {"epochs": 2, "batch_size": 32, "learning_rate": 0.01, "precision": precision}
    settings = TrainingSettings.parse(recipe | {"architecture": {"name": name, "width": 16}})
    first = train(images, settings, device="cuda")
    second = train(images, settings, device="cuda")
    assert first.fingerprint() == second.fingerprint()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_callers_random_numbers_go_on_undisturbed(device):
    images, labels = scenes(3, 10, size=16)
    before = torch.cuda.get_rng_state()
    train(ImageSet.of(images, labels), TrainingSettings.parse({"epochs": 1}), device=device)
    remedy = fs.Swap(torch.zeros(1, 16, 16, dtype=torch.bool))
    fs.refit(wide_net(), images, labels, remedy=remedy, device=device)
    assert torch.equal(torch.cuda.get_rng_state(), before)
