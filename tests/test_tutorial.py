"""The tutorial runs as it is typed, on a copy of the project."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import freq_shortcuts as fs
from freq_shortcuts.images.two_cameras import DEPLOYMENT, example_images
from tests.project import ROOT, Project
from tests.test_second_source import command


def steps():
    """Each command of the tutorial, with the lines of output that it shows."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    for step in "".join(blocks).split("$ ")[1:]:
        typed, *shown = step.strip().splitlines()
        yield typed, shown


def label_as_the_page_would(report, saved):
    shift = fs.load(report).shift
    truth = example_images(DEPLOYMENT)[1]
    listed = shift.listed.set_index("path")
    for path in shift.to_label["path"]:
        listed.loc[path, "label"] = truth[int(Path(path).stem)]
    listed.to_csv(saved)


def without_figures(text):
    return re.sub(r"[-+]?\d[\d.,]*", "0", " ".join(text.split()))


@pytest.mark.slow
@pytest.mark.usefixtures("default_reference")
def test_the_tutorial_runs_from_inspect_to_fixed(tmp_path):
    root = Project(tmp_path / "clone").root
    environment = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["COLUMNS"] = "400"  # so that no table folds a sentence
    pages = iter(["cameras", "cameras.after"])
    printed = ""
    for typed, shown in steps():
        if typed.startswith("mv "):  # the list that the browser has saved
            label_as_the_page_would(root / "data/08_reporting" / next(pages), root / "labels.csv")
            continue
        run = subprocess.run(
            typed, shell=True, cwd=root, env=environment, capture_output=True, text=True
        )
        printed = without_figures(run.stdout + run.stderr)
        assert run.returncode == 0, run.stderr
        assert not [line for line in shown if without_figures(line) not in printed], run.stdout
    assert "Fixed." in printed and next(pages, None) is None


def test_the_example_replaces_no_file(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    run = command("example", "--out", tmp_path)
    assert run.exit_code == 1 and "is not empty" in run.output
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
