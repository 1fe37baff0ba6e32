import re
import subprocess
import sys

import filelock
import pytest

from freq_shortcuts.images.sources import open_images
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.typed_params import parse_params
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.errors import InputError
from tests.known import write_folders


def after_the_classes(output):
    """Every run first prints the classes that it has found."""
    return re.sub(r"\A(Found \d+ images of \d+ classes .*\n)*", "", output)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    images = open_images(write_folders(root / "ab", "ab", 4))
    write_folders(root / "xy", "xy", 4)
    train(images, TrainingSettings(epochs=1)).save(root / "model")
    return root


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("images=nowhere,model=@/model", "'nowhere' does not exist"),
        ("images=@/ab,model=timm:resnet81.a1_in1k", "Did you mean 'resnet18.a1_in1k'?"),
        ("images=@/ab,model=resnet18", "The model 'resnet18' is unknown"),
        ("images=@/xy,model=@/model", "don't name exactly one output of the model: x, y"),
        ("images=@/xy,model=@/model", "fit a probe on it: probe:timm:NAME"),
        ("images=@/ab,model=@/ab/a/0.png", "can't be read as weights"),
        ("images=@/ab", "without a model"),
        ("model=@/model", "Set images="),
        ("train_images=@/ab", "without images"),
        ("train_images=@/ab,images=@/xy", "differ in these classes"),
        ("imagse=@/ab", "Unknown setting 'imagse'. Did you mean 'images'?"),
        ("audit.metod=exact", "Did you mean 'method'?"),
        ("audit.tops=5", "'audit.tops.0' can't be 5"),
        ("audit.tuning.cases=nowhere.csv", "nowhere.csv can't be read"),
        ("audit.hfss.candidates=[1,1,1,1,1],audit.search=hfss", "5 entries for 4 stages"),
        ("ood_images=nowhere", "'nowhere' does not exist"),
        ("training.augmentation=sin", "stylised_images="),
        ("training.architecture.name=timm:nothing", "timm has no model 'nothing'"),
        ("planting.plants=[{class_name: C9}]", "class_name is 'C9'"),
        ("class_map=[0,1]", "class_map has 2 entries for 4 classes"),
        ("compute.device=cuda:99", "this machine lacks"),
        ("audit.paper=false,mitigation.remedy=dfm_x", "dfm_x needs the paper's measures"),
        ("study=../up", "names a folder"),
        ("seed", "Write KEY=VALUE"),
    ],
)
def test_one_clear_error_before_any_long_work(project, inputs, params, message):
    params = params.replace("@", str(inputs))
    result = project.invoke("--pipeline", "shortcut_analysis", "--params", params)
    assert result.exit_code == 1
    (line,) = after_the_classes(result.output).splitlines()
    assert line.startswith("Error: ") and message in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pipeline", "shortcut-analysis"], "Did you mean 'shortcut_analysis'?"),
        (["--runner", "ParallelRunner"], "set compute.cluster"),
        (["--pipeline", "training", "--params", "model=x"], "nothing to make"),
        (["--env", "nowhere"], "Check --env"),
        (["--env", "paper", "--params", "seed=3"], "reproduction.seeds"),
        (["--env", "paper", "--params", "images=x"], "reproduction.data for"),
        (["--env", "paper"], "lacks data/01_raw/imagenet/train"),
    ],
)
def test_mistaken_flags(project, arguments, message):
    result = project.invoke(*arguments)
    assert result.exit_code == 1 and message in result.output


@pytest.mark.slow
def test_the_real_command_prints_the_error_and_nothing_else(project, inputs):
    params = f"images={inputs}/xy,model={inputs}/model"
    command = [sys.executable, "-m", "kedro", "run", "--params", params]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout == ""
    (line,) = after_the_classes(done.stderr).splitlines()
    assert line.startswith("Error: These classes")


def test_an_unreadable_test_image_is_found_before_the_training(project, inputs, tmp_path):
    (write_folders(tmp_path / "test", "ab", 2) / "a" / "cut.png").touch()
    params = f"train_images={inputs}/ab,images={tmp_path}/test,training.dynamics.iterations=0"
    output = after_the_classes(project.invoke("--params", params).output)
    assert output.startswith("Error: ") and "cut.png" in output


def test_a_study_that_is_running_is_not_started_again(project):
    (project.root / "data" / ".locks").mkdir(parents=True)
    with filelock.FileLock(project.root / "data" / ".locks" / "demo.lock"):
        assert "running already" in project.invoke().output


def test_typed_text_stays_text():
    typed = ["images=a,b/c=d,study=007,audit.tops=[0.01,0.05]", "classes=[01,no],seed=3"]
    assert parse_params(typed) == {
        "images": "a,b/c=d",
        "study": "007",
        "audit": {"tops": [0.01, 0.05]},
        "classes": ["01", "no"],
        "seed": 3,
    }
    names = {"baseline": "007", "label": "no", "prompt": "{}"}
    assert parse_params([f"{key}={name}" for key, name in names.items()]) == names


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"classes": -1}, "'classes' can't be -1: input should be a valid string, or a"),
        ({"class_map": {"cat": 1.5}}, "'class_map.cat' can't be 1.5: input should be"),
        ({"preprocessing": {"transform": 3}}, "'preprocessing.transform' can't be 3"),
    ],
)
def test_a_setting_of_several_types_gets_one_message(values, message):
    with pytest.raises(InputError, match=message) as refusal:
        Parameters.parse(values)
    assert str(refusal.value).count("Setting") == 1
