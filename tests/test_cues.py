"""The type `Cue`, by way of a kind that the package knows nothing of."""

import json
import subprocess
import sys
from dataclasses import dataclass

import pandas as pd
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.utils.fingerprints import fingerprint
from tests.known import detector_task, seeded
from tests.toy_cue import Corner

FINDER = "tests.toy_cue:find_corner"


def corner_task(seed=0):
    """Class 0 is a bright corner and nothing else. The others are a bright top or bottom."""
    labels = torch.arange(3).repeat_interleave(50)
    images = 0.3 * torch.randn(150, 1, 16, 16, generator=seeded(seed))
    images[:50, :, :2, :2] += 1.5
    top = (labels == 1) | ((labels == 0) & (torch.arange(150) % 2 == 0))
    images[top, :, 2:8] += 0.5
    images[~top, :, 10:] += 0.5

    def model(x):
        lead = x[:, 0, 2:8].mean((1, 2)) - x[:, 0, 10:].mean((1, 2))
        return torch.stack([10 * x[:, 0, :2, :2].mean((1, 2)) - 6, 3 * lead, -3 * lead], 1)

    return model, images, labels


@pytest.fixture(scope="module")
def result():
    return fs.audit(*corner_task(), settings={"finders": FINDER}, paper=False)


def test_a_new_kind_is_found_and_judged(result):
    first = result.verdicts.iloc[0]
    assert result.verdicts["verdict"].tolist() == ["shortcut", "none", "none"]
    assert result.differences[0].cue == Corner(0, 0) and first["cause"] == "other"
    assert first["sentence"].startswith("The `0` images show the square at row 0, column 0")
    row = result.findings.set_index(["label", "edit"]).loc[0, Corner(0, 0).describe()]
    assert (row["lost"], row["drawn_in"]) == (1, 1)


@pytest.mark.slow
def test_a_new_kind_is_stored_drawn_and_compared(result, tmp_path):
    page = result.save(tmp_path / "audit").read_text(encoding="utf-8")
    loaded = fs.load(tmp_path / "audit")
    assert loaded.differences[0].cue == Corner(0, 0) and "the square at row 0, column 0," in page
    pd.testing.assert_frame_equal(loaded.observations, result.observations)
    assert "the square at row 0" in (tmp_path / "audit" / "figures" / "class_0.csv").read_text()
    assert fs.compare({"a": result, "b": loaded}).save(tmp_path / "both").is_file()
    code = f"import freq_shortcuts as fs; fs.remedy_for({json.dumps(str(tmp_path / 'audit'))})"
    unaware = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "holds a tests.toy_cue.Corner. Import its module" in unaware.stderr


def test_a_new_kind_is_remedied(result):
    torch.manual_seed(0)
    model, images, labels = corner_task(seed=1)
    erased = fs.remedy_for(result)(images)
    assert (model(erased).argmax(1) != 0).all() and torch.equal(erased[..., 2:], images[..., 2:])
    bright = model(fs.remedy_for(result, "scatter")(images)).argmax(1) == 0
    assert all(0.15 < bright[labels == label].float().mean() < 0.5 for label in range(3))


def test_a_finder_that_does_not_exist_is_refused_before_the_work(capsys):
    with pytest.raises(fs.InputError, match="can't be imported"):
        fs.audit(*detector_task(), settings={"finders": "tests.toy_cue:nothing"})
    assert "Balanced test accuracy" not in capsys.readouterr().err


def test_kinds_with_equal_fields_have_different_fingerprints():
    @dataclass(frozen=True)
    class Other:
        row: int
        column: int

    assert fingerprint(Corner(0, 0)) == fingerprint(Corner(0, 0)) != fingerprint(Other(0, 0))


def test_without_the_papers_measures_the_verdicts_are_the_same(known_result, tmp_path, capsys):
    result = fs.audit(*detector_task(), class_names=known_result.verdicts["class"], paper=False)
    assert "Scoring" not in capsys.readouterr().err
    pd.testing.assert_frame_equal(result.observations, known_result.observations)
    assert result.scores is None and result.adcs is None and "dfm" not in result.masks
    assert "2023) were skipped" in result.save(tmp_path).read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "verdicts.csv")
    assert set(table["paper_measures"]) == {"skipped"} and table["paper_rule"].isna().all()
    assert fs.compare({"a": known_result, "b": tmp_path}).overlap.empty
    with pytest.raises(fs.InputError, match="dfm_x needs the paper's measures"):
        fs.remedy_for(tmp_path, "dfm_x")


@pytest.mark.parametrize(
    "needy", [{"search": "hfss"}, {"check_frequencies": 50}, {"ood_images": "x"}]
)
def test_what_needs_the_papers_measures_is_refused_without_them(needy):
    with pytest.raises(fs.InputError, match=f"{next(iter(needy))}.* needs the paper's measures"):
        fs.audit(None, None, paper=False, **needy)
