"""No command harms a user's file, model or process, and a private result holds no identifier."""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pydicom
import pytest
import safetensors.torch
import torch
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.models.devices import exact_arithmetic
from freq_shortcuts.utils.storage import write_tensors
from tests.known import small_net, write_folders
from tests.precision import OPERATIONS, PRECISION_SETTINGS, precision_flags, precision_set
from tests.test_command import elsewhere, invoke  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_figures")
MODEL = "--model tests.test_nothing_lost:colours --size 16 --channels 3 --mean 0.5 --std 0.25"
QUICK = f"{MODEL} --no-paper --set audit.heat_maps=false --set audit.tuning.trials=2"
MITIGATE = f"mitigate --images own --train-images train --mode refit {QUICK}"
MITIGATE += " --set mitigation.classes=a"
COMMANDS = {
    "audit": f"audit --images own {QUICK}",
    "labels": f"audit --images labels.csv {QUICK}",
    "inspect": "inspect --images own",
    "mitigate": MITIGATE,
    "compare": f"compare {Path(__file__).parent}/released/format_2/blur "
    f"{Path(__file__).parent}/released/format_2/label",
}
# Nothing is proven on so few images, and both compared results have a shortcut.
STATUSES = {"mitigate": 4, "compare": 3}


def colours():
    """It tells the first two classes of `write_folders` apart."""
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    model[2].weight.data, model[2].bias.data = (
        torch.tensor([[-3.0, 0, 0], [3, 0, 0]]),
        torch.zeros(2),
    )
    return model


@pytest.fixture(autouse=True)
def own(elsewhere, tmp_path, empty_store):  # noqa: F811
    write_folders(tmp_path / "own", "ab", 6), write_folders(tmp_path / "train", "ab", 6, seed=1)
    lines = [
        f"own/{c}/{n}.png,{int(c == 'a' and n > 1)},{int(c == 'b')}" for c in "ab" for n in range(6)
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["path,a,b", *lines]))
    shutil.copy(empty_store, tmp_path)


def files(*folders):
    return {p: p.read_bytes() for f in folders for p in Path(f).rglob("*") if p.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_a_foreign_file_under_any_name_that_we_write_is_left_alone(command):
    given = [*COMMANDS[command].split(), "--out", "out"]
    assert (ran := invoke(*given)).exit_code == STATUSES.get(command, 0), ran.output
    out, work = list(files("out")), list(files(".freq_shortcuts"))
    work = [path for path in work if ".locks" not in path.parts]  # these are empty, and stay so
    ours = files("out", ".freq_shortcuts")

    def is_harmless(foreign, kept=()):
        """With only the `foreign` files, and those of ours that are `kept`."""
        for folder in ("out", ".freq_shortcuts"):
            shutil.rmtree(folder, ignore_errors=True)
        wanted = {path: f"mine: {path}".encode() for path in foreign}
        for path, content in ({path: ours[path] for path in kept} | wanted).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        ran = invoke(*given)
        assert ran.exit_code == 1 and "Error: " in ran.output, ran.output
        return {path: path.read_bytes() for path in foreign} == wanted

    marks = [p for p in ours if p.name == "manifest.json" or p.name.startswith(".")]
    assert is_harmless([*out, *work, Path(".freq_shortcuts/.gitignore")])
    assert is_harmless([path for path in work if path not in marks])
    assert is_harmless([path for path in out if path not in marks])
    assert is_harmless([path for path in out if path not in marks], kept=ours)  # changed since
    for path in (p for p in out if p.name in ("labels.csv", "weights.safetensors")):
        assert is_harmless([path])


def test_a_foreign_figure_is_left_alone(known_result, tmp_path):
    (figure := tmp_path / "out" / "figures" / "overview.png").parent.mkdir(parents=True)
    figure.write_text("mine")
    with pytest.raises(fs.InputError, match="figures/overview.png"):
        known_result.save(tmp_path / "out")
    assert files("out") == {Path("out/figures/overview.png"): b"mine"}


@pytest.mark.slow
def test_a_mitigation_replaces_its_earlier_weights_but_never_its_input():
    (weights := Path("out/after/weights.safetensors")).parent.mkdir(parents=True)
    write_tensors(weights, "weights", colours().state_dict())
    before = weights.read_bytes()
    ran = invoke(*MITIGATE.split(), "--out", "out", "--weights", str(weights))
    assert "is an input of this run" in ran.output and weights.read_bytes() == before
    assert invoke(*MITIGATE.split(), "--out", "out").exit_code == 4
    assert safetensors.torch.load_file(weights).keys() == colours().state_dict().keys()


def test_training_on_some_of_a_models_classes_is_refused(tmp_path):
    torch.save(small_net(classes=4).state_dict(), "w.pt")
    given = MITIGATE.replace("test_nothing_lost:colours", "known:small_net").split()
    ran = invoke(*given, "--weights", "w.pt", "--class-map", "order")
    assert ran.exit_code == 1 and "--only-these-classes" in ran.output
    task = small_net(classes=4), torch.rand(8, 3, 16, 16), [0, 1] * 4
    options = {"remedy": fs.Swap(torch.zeros(1, 16, 16, dtype=torch.bool)), "class_map": [0, 1]}
    with pytest.raises(fs.InputError, match="4 outputs, and the images only 2 classes"):
        fs.refit(*task, **options)
    assert fs.refit(*task, **options, only_these_classes=True)(task[1]).shape == (8, 4)


@pytest.mark.parametrize("wrap", [lambda m: m.forward, lambda m: lambda x: m(x)])
def test_a_model_in_training_mode_is_refused_and_unchanged(wrap):
    model = small_net().train()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    with pytest.raises(fs.InputError, match=r"\.eval\(\)"):
        fs.audit(wrap(model), torch.rand(6, 3, 16, 16), [0, 1, 2] * 2)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("device", OPERATIONS)
@pytest.mark.parametrize("setting", PRECISION_SETTINGS)
def test_our_arithmetic_is_float32_and_the_callers_flags_come_back(setting, device):
    with precision_set(setting):
        before = precision_flags()
        with exact_arithmetic(torch.device(device)):
            assert {part.fp32_precision for part in OPERATIONS[device]} <= {"none", "ieee"}
        assert precision_flags() == before


def test_loading_leaves_the_callers_loggers_as_they_were(monkeypatch):
    import transformers

    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetForImageClassification(config).save_pretrained("net")
    torch.export.save(torch.export.export(colours(), (torch.rand(2, 3, 8, 8),)), "net.pt2")
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")

    def state():
        names = ("transformers", "torch.export", "huggingface_hub", "mlflow")
        levels = [logging.getLogger(name).level for name in names]
        return levels, transformers.logging.is_progress_bar_enabled()

    before = state()
    for spec in ("hf:net", "net.pt2"):
        fs.load_model(spec, preprocessing={"size": 8, "mean": 0, "std": 1})
    with pytest.raises(fs.InputError):
        fs.load_model("runs:/none/model")
    assert state() == before


MARKS = ("secret", "73100099", "1987-0")


def write_marked_scans(root, seed=0):
    """Every name, cell and tag holds a mark, and goes with the class."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(80):
        patient = f"73100099{seed}{n:02}"
        kind, file = n // 40, pydicom.Dataset()
        file.file_meta = pydicom.dataset.FileMetaDataset()
        file.SOPClassUID, file.PatientID = (
            pydicom.uid.SecondaryCaptureImageStorage,
            patient,
        )
        file.InstitutionName = file.Manufacturer = file.ViewPosition = f"SECRET{kind}"
        pixels = 60 + 130 * kind + rng.normal(0, 3 + 17 * kind, (16, 16))
        file.set_pixel_data(pixels.clip(0, 255).astype(np.uint8), "MONOCHROME2", 8)
        file.save_as(root / f"secret{n}.dcm", enforce_file_format=True)
        row = {"path": f"secret{n}.dcm", "label": "ab"[kind], "site": f"secret-{kind}"}
        row |= {"number": patient, "born": f"1987-0{1 + n // 10}-1{n % 10}"}
        rows.append(row | {"split": f"secret {n % 2}"})
    (root / "secret.png").write_text("unreadable")
    pd.DataFrame([*rows, rows[0] | {"path": "secret.png"}]).to_csv(root / "secret.csv", index=False)


@pytest.mark.parametrize("command", ["audit", "inspect", "mitigate"])
def test_no_identifier_is_in_a_result_without_pictures_or_in_its_mlflow_run(command, tmp_path):
    (scans := tmp_path / "secret_scans").mkdir()
    write_marked_scans(scans)
    given = COMMANDS[command].replace("own", "secret_scans/secret.csv").split()
    given += [] if command == "inspect" else ["--split", "secret 0"]
    given += ["--image-root", str(scans), "--skip-unreadable", "--no-pictures", "--out", "out"]
    if command == "mitigate":
        (more := scans / "more").mkdir()
        write_marked_scans(more, seed=1)
        table = pd.read_csv(more / "secret.csv").assign(split="train")
        table.assign(path="more/" + table["path"]).to_csv("secret.csv", index=False)
        given += ["--train-images", "secret.csv", "--set", "audit.stop_near_chance=false"]
    assert (ran := invoke(*given)).exit_code == STATUSES.get(command, 0), ran.output
    assert "site" in Path("out/columns.csv").read_text()
    with closing(sqlite3.connect("mlflow.db")) as store:
        rows = "".join(line for line in store.iterdump() if line.startswith("INSERT"))
    for path, content in (files("out", "mlruns") | {Path("mlflow.db"): rows.encode()}).items():
        if path.suffix == ".parquet":
            content = pd.read_parquet(path).select_dtypes(exclude="number").to_csv().encode()
        assert not [mark for mark in MARKS if mark.encode() in content.lower()], path


def test_the_experiment_that_mlflows_variable_names_is_used_and_not_renamed(monkeypatch):
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    number = client.create_experiment("mine", Path("elsewhere").resolve().as_uri())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    assert invoke(*COMMANDS["inspect"].split()).exit_code == 0
    assert client.get_experiment(number).name == "mine" and len(client.search_runs([number])) == 1
