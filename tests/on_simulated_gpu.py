"""Checks on the simulated GPU. `test_devices.py` runs them in a process of their own."""

import pandas as pd
import pytest
import torch
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.auditing.gaps import measure_gaps
from freq_shortcuts.edits import exchanges
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.image_set import ImageSet, eight_bits
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.remedies import Exchange
from freq_shortcuts.training.settings import TrainingSettings
from tests.known import detector_task, scenes, seeded, small_net, wave, write_detector_folders
from tests.simulated_gpu import NAME as GPU
from tests.simulated_gpu import counting

SIDE = 22  # which neither the thumbnails' 16 nor the zones' 4 divide
RETRAINED = "training.epochs=1"
FINE_TUNED = (
    "model=tests.known:small_net,preprocessing={size: 16, channels: 3, mean: 0.5, std: 0.25},"
    "mitigation.fine_tuning.epochs=1"
)


def compressed(images):
    return traced(eight_bits(images), TRACES["jpeg"], 15, 0) / 255


def operations(function, *arguments):
    with counting() as counts:
        function(*arguments)
    return counts.total()


def remedies():
    mask = torch.zeros(SIDE, SIDE, dtype=torch.bool)
    mask[SIDE // 2, [SIDE // 2 - 5, SIDE // 2 + 5]] = True
    pattern = Pattern(wave(3, 7, SIDE, torch.zeros(1))[0].expand(3, -1, -1), mask)
    steps = {name: getattr(exchanges, name) for name in ("detail", "surround", "sharpness", "tone")}
    return {
        "swap": fs.Swap(mask),
        "dfm_x": fs.DfmX(mask.expand(3, -1, -1), share=1),
        "scatter": fs.Scatter([pattern]),
        "exchange": Exchange(steps, "every step"),
    }


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x.double(), "no torch.float64"),
        (lambda x: x.take(x.long()), "no kernel for aten.take"),
        (lambda x: nn.functional.adaptive_avg_pool2d(x, 2), "pools only"),
        (lambda x: x + torch.ones(3), "two devices"),
    ],
)
def test_the_simulation_refuses_what_mps_refuses(fault, message):
    with pytest.raises((TypeError, RuntimeError), match=message):
        fault(torch.ones(1, 1, 3, 3).to(GPU))


@pytest.mark.parametrize("name", TRIALS)
def test_an_edit_is_fitted_and_made_as_on_the_cpu(name):
    images = scenes(1, 24, SIDE)[0]
    target = compressed(0.8 * images + 0.05 * wave(5, 3, SIDE, torch.zeros(1)))
    expected = Chain.fitted(TRIALS[name], images, target)(images)
    found = Chain.fitted(TRIALS[name], images.to(GPU), target.to(GPU))(images.to(GPU))
    assert found.device.type == GPU
    assert (found.cpu() - expected).abs().mean() < 1e-3 < (expected - images).abs().mean()


@pytest.mark.parametrize("name", ["look", "donor_detail", "donor_surround"])
def test_an_edit_of_large_images_takes_as_many_operations_for_four_as_for_two(name):
    images = scenes(1, 4, 160)[0]  # of which the CPU takes one at a time
    chain = Chain.fitted(TRIALS[name], images, compressed(images))
    assert operations(chain, images.to(GPU)) == operations(chain, images[:2].to(GPU)) > 0


def test_the_signatures_are_computed_on_the_device_and_give_the_cpus_gaps():
    images, labels = scenes(2, 12, SIDE)
    images[labels == 0] = compressed(images[labels == 0])
    both = ImageSet.of(images.double(), labels)
    with counting() as for_all:
        found = measure_gaps(both, 0, device=GPU).table
    with counting() as for_half:
        measure_gaps(both.subset(slice(None, None, 2)), 0, device=GPU)
    pd.testing.assert_frame_equal(found, measure_gaps(both, 0).table, atol=1e-3)
    assert for_all["edits/signatures.py"] > 0
    assert for_all == for_half


@pytest.mark.parametrize("name", remedies())
def test_a_remedy_gives_the_cpus_images_in_as_many_operations_for_any_batch(name):
    images, labels = scenes(3, 4, SIDE)

    def treated(device, count=None):
        torch.manual_seed(0)
        return remedies()[name](images[:count].to(device), labels[:count].to(device))

    torch.testing.assert_close(treated(GPU).cpu(), treated("cpu"), atol=1e-4, rtol=0)
    assert operations(treated, GPU) == operations(treated, GPU, 3)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exact", "gradient", "screened", "bisected"])
def test_the_scores_of_float64_images_are_those_of_the_cpu(method):
    images, labels = scenes(3, 2, size=8)
    task = (small_net(), images.double(), labels, method)
    found = fs.frequency_scores(*task, budget=40, device=GPU).values
    expected = fs.frequency_scores(*task, budget=40, device="cpu").values
    assert (found - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize(
    "model", [nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), lambda x: x.mean((2, 3))]
)
def test_a_model_without_weights_takes_float64_images(model):
    images = torch.rand(4, 3, 8, 8, dtype=torch.float64, generator=seeded())
    evaluator = Evaluator(model, images, "abc", settings=ComputeSettings(device=GPU))
    torch.testing.assert_close(evaluator.clean(images), images.mean((2, 3)), atol=1e-6, rtol=0)


def test_a_float64_model_is_refused_with_advice_that_works():
    images = torch.rand(4, 3, 8, 8, generator=seeded())
    settings = ComputeSettings(device=GPU)
    model = small_net().double()
    with pytest.raises(fs.InputError, match=r"Call \.float\(\) on it"):
        Evaluator(model, images, "abc", settings=settings)
    assert Evaluator(model.float(), images, "abc", settings=settings).device.type == GPU


def test_training_applies_its_remedy_on_the_device_whatever_the_batch():
    def counts(per_class):
        images, labels = scenes(3, per_class, SIDE)
        recipe = {"epochs": 1, "batch_size": 64, "architecture": {"name": "resnet9", "width": 2}}
        settings = TrainingSettings.parse(recipe | {"dynamics": {"iterations": 1}})
        with counting() as found:
            train(ImageSet.of(images.double(), labels), settings, device=GPU, remedy=swap)
        return found

    swap = remedies()["swap"]
    few = counts(4)
    assert few["training/remedies.py"] > 0
    assert counts(8) == few


def test_a_refit_applies_its_remedy_on_the_device_and_gives_the_cpus_weights():
    images, labels = scenes(3, 4, SIDE)
    task = (small_net(), images.double(), labels)
    with counting() as counts:
        found = fs.refit(*task, remedy=remedies()["swap"], device=GPU)
    expected = fs.refit(*task, remedy=remedies()["swap"], device="cpu")
    assert counts["training/remedies.py"] > 0
    torch.testing.assert_close(found(images), expected(images), atol=1e-2, rtol=0)


@pytest.mark.slow
def test_whole_audit_finds_the_shortcut_in_as_many_operations_for_any_number_of_images():
    def audited(per_class):
        model, images, labels = detector_task(per_class)
        settings = {
            "exhaustive": True,
            "heat_maps": True,
            "tops": [0.05],
            "thresholds": {},
            "tuning": {"trials": 2},
            "learned": {"steps": 2},
            "hfss": {"candidates": [2]},
        }
        options = {"method": "gradient", "search": ["learned", "hfss"], "settings": settings}
        with counting() as counts:
            result = fs.audit(model, images.double(), labels, device=GPU, **options)
        assert result.about["device"] == GPU
        assert list(result.verdicts["verdict"]) == ["shortcut", "none", "none"]
        return counts

    few = audited(50)
    assert few["edits/signatures.py"] > 0
    assert few["edits/texture.py"] > 0
    # A few operations depend on what the images hold. One for each added image would be 150.
    assert audited(100).total() - few.total() < 30


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("model", [RETRAINED, FINE_TUNED], ids=["retrained", "fine-tuned"])
def test_whole_mitigation_trains_and_audits_on_the_device(project, tmp_path, model):
    images = write_detector_folders(tmp_path / "photos")
    training = write_detector_folders(tmp_path / "train", seed=1)
    settings = (
        f"images={images},train_images={training},study=s,"
        f"compute.device={GPU},{model},mitigation.classes=[cue],audit.paper=false,"
        "audit.illustrated=0,audit.heat_maps=false"
    )
    with counting() as counts:
        project.run("mitigation", settings)
    assert fs.load(project.report("s.after")).about["device"] == GPU
    for file in ("training/loop.py", "training/remedies.py", "edits/signatures.py"):
        assert counts[file] > 0, file
