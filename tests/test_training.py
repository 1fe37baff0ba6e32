import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.training.checkpoints import TrainingState
from freq_shortcuts.training.data import training_data, training_preprocessing
from freq_shortcuts.training.dynamics import learning_order
from freq_shortcuts.training.loop import plateau_scheduler, train
from freq_shortcuts.training.settings import TrainingSettings
from tests.known import write_folders

TINY = TrainingSettings.parse(
    {"architecture": {"name": "alexnet", "width": 2}, "epochs": 3, "batch_size": 16}
    | {"augmentation": "crop_flip", "dynamics": {"iterations": 100, "every": 2}}
)
KILLED_IN_THE_SECOND_EPOCH = """
import os, signal, sys, torch
from pathlib import Path
from torch.optim.optimizer import register_optimizer_step_post_hook
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.training.loop import TrainingSettings, train

steps = iter(range(100))
register_optimizer_step_post_hook(
    lambda *_: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == 7 else None
)
torch.set_num_threads(1)
settings = TrainingSettings.model_validate_json(sys.argv[2])
train(synthetic_images(1, 20), settings, checkpoint=Path(sys.argv[1]))
"""


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, capsys):
    checkpoint = tmp_path / "checkpoint.safetensors"
    command = [sys.executable, "-c", KILLED_IN_THE_SECOND_EPOCH, checkpoint, TINY.model_dump_json()]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    resumed = train(synthetic_images(1, 20), TINY, checkpoint=checkpoint)
    assert "Resuming from the checkpoint of epoch 1" in capsys.readouterr().err
    whole = train(synthetic_images(1, 20), TINY)
    assert resumed.fingerprint() == whole.fingerprint()
    for name, table in whole.records.items():
        pd.testing.assert_frame_equal(resumed.records[name], table)


def test_a_resumed_run_goes_on_with_the_lowered_rate(tmp_path, monkeypatch):
    settings = TINY.changed({"epochs": 6, "patience": 1, "learning_rate": 0.3})
    images, save = synthetic_images(1, 10), TrainingState.save
    whole = train(images, settings, device="cpu").records["history"]
    assert whole["learning_rate"][3] < 0.3

    def dying(state, *arguments):
        save(state, *arguments)
        if len(state.history) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingState, "save", dying)
    with pytest.raises(KeyboardInterrupt):
        train(images, settings, device="cpu", checkpoint=tmp_path / "checkpoint")
    resumed = train(images, settings, device="cpu", checkpoint=tmp_path / "checkpoint")
    pd.testing.assert_frame_equal(resumed.records["history"], whole)


def test_a_checkpoint_of_another_recipe_is_not_used(tmp_path):
    images, other = synthetic_images(1, 10), TINY.changed({"learning_rate": 0.02})
    train(images, TINY, checkpoint=tmp_path / "checkpoint")
    rerun = train(images, other, checkpoint=tmp_path / "checkpoint")
    assert rerun.fingerprint() == train(images, other).fingerprint()


def test_watching_changes_nothing_and_the_callers_generator_is_kept():
    images, before = synthetic_images(1, 10), torch.get_rng_state()
    unwatched = train(images, TINY.changed({"dynamics.iterations": 0}))
    assert unwatched.fingerprint() == train(images, TINY).fingerprint()
    assert torch.equal(torch.get_rng_state(), before)


def test_each_augmentation_gives_its_own_weights_and_they_survive_saving(tmp_path):
    images = open_images(write_folders(tmp_path / "train", "ab", 6))
    stylised = open_images(write_folders(tmp_path / "styled", "ab", 6, seed=1))
    prints = set()
    for name in ("none", "crop_flip", "autoaugment", "augmix", "sin"):
        model = train(images, TINY.changed({"augmentation": name}), stylised_images=stylised)
        model.save(tmp_path / "model")
        assert fs.Classifier.load(tmp_path / "model").fingerprint() == model.fingerprint()
        prints.add(model.fingerprint())
    assert len(prints) == 5


def test_stylised_copies_of_validation_images_are_not_trained_on(tmp_path):
    images = open_images(write_folders(tmp_path, "ab", 10))
    settings = TINY.changed({"augmentation": "sin"})
    data = training_data(images, images, training_preprocessing(images, settings), settings, 0)
    seen = data.batch(torch.arange(len(data)))[0]
    assert len(seen) == 36
    assert not any((seen == image).flatten(1).all(1).any() for image in data.validation.pixels())


@pytest.mark.parametrize("name", ["resnet10t", "vit_tiny_patch16_224"])
def test_timm_models_train_at_another_size(name, tmp_path):
    settings = TINY.changed({"architecture.name": f"timm:{name}", "epochs": 1})
    model = train(synthetic_images(1, 3), settings)
    model.save(tmp_path / "model")
    images = torch.ones(2, 3, 32, 32)
    torch.testing.assert_close(fs.Classifier.load(tmp_path / "model")(images), model(images))


def test_mixed_precision_trains_to_nearly_the_same_loss():
    images, settings = synthetic_images(1, 8), TINY.changed({"epochs": 1})
    full, mixed = (
        train(images, settings.changed({"precision": name})).records["history"]["train_loss"][0]
        for name in ("float32", "mixed")
    )
    assert mixed != full and mixed == pytest.approx(full, rel=0.05)


def test_the_rate_falls_after_ten_epochs_without_progress():
    optimiser = torch.optim.SGD([torch.zeros(1)], 0.01)
    scheduler, seen = plateau_scheduler(optimiser, TrainingSettings().patience), []
    for loss in [1.0] + [2.0] * 20:
        scheduler.step(loss)
        seen.append(optimiser.param_groups[0]["lr"])
    rates = [seen[waited] for waited in (9, 10, 19, 20)]
    assert rates == pytest.approx([0.01, 0.001, 0.001, 0.0001])


def test_learning_order():
    curves = {"slow": [0, 0.2, 0.95], "never": [0.3, 0.3, 0.3], "quick": [0.1, 1, 1]}
    rows = [("original", c, 10 * n, f1) for c, f1s in curves.items() for n, f1 in enumerate(f1s)]
    order = learning_order(pd.DataFrame(rows, columns=["filter", "class", "iteration", "f1"]))
    assert order["class"].tolist() == ["quick", "slow", "never"]
    assert order["learned_at"].tolist()[:2] == [10, 20]


def test_a_last_class_without_images_is_named():
    images = ImageSet.of(torch.rand(9, 3, 16, 16), [0, 1, 2] * 3, ["a", "b", "empty"])
    images = images.subset(images.labels < 2)
    with pytest.raises(fs.InputError, match="empty"):
        train(images, TrainingSettings())
