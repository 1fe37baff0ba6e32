"""The type `Cue`, by way of a kind that the package knows nothing of."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import freq_shortcuts as fs
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.cues.marks import Mark
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.spectrum.grid import frequency_grid
from tests import definitions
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
    assert result.cues[0] == Corner(0, 0) and (first["reason"], first["search"]) == ("both", FINDER)
    assert first["sentence"].startswith("The class depends on the square at row 0, column 0")
    removed = result.rates.query("search == 'tested' and label == 0 and filter == 'removed'")
    assert dict(zip(removed["control"], removed["tpr"], strict=True)) == {"none": 0, "elsewhere": 1}
    rows = result.observations.query("label == 0 and edit == 'clean' and kind == 'searched'")
    assert rows.groupby(rows["truth"] == 0)["strength"].mean().tolist() == pytest.approx(
        [0, 1.5], abs=0.1
    )


def test_a_new_kind_is_stored_drawn_and_compared(result, tmp_path):
    page = result.save(tmp_path / "audit").read_text(encoding="utf-8")
    loaded = fs.load(tmp_path / "audit")
    assert loaded.cues[0] == Corner(0, 0) and "Cue: the square at row 0, column 0," in page
    pd.testing.assert_frame_equal(loaded.observations, result.observations)
    whole, _, removed, drawn = loaded.examples[0].float()
    changed = torch.zeros(16, 16, dtype=torch.bool)
    changed[:2, :2] = True
    assert torch.equal((whole != removed).any(0)[0], changed)
    assert torch.equal((drawn > 128).any(0)[0], changed)
    assert "elsewhere" in (tmp_path / "audit" / "figures" / "class_0.csv").read_text()
    assert fs.compare({"a": result, "b": loaded}).save(tmp_path / "both").is_file()
    code = f"import freq_shortcuts as fs; fs.load({json.dumps(str(tmp_path / 'audit'))})"
    unaware = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "holds a tests.toy_cue.Corner. Import the module" in unaware.stderr


def test_a_new_kind_is_remedied(result):
    torch.manual_seed(0)
    model, images, labels = corner_task(seed=1)
    erased = fs.remedy_for(result)(images)
    assert (model(erased).argmax(1) != 0).all() and torch.equal(erased[..., 2:], images[..., 2:])
    bright = model(fs.remedy_for(result, "swap")(images)).argmax(1) == 0
    assert all(0.15 < bright[labels == label].float().mean() < 0.5 for label in range(3))
    mask = Mask.on(grid := frequency_grid(16, 16), grid.radius == 3)
    both = fs.remedy_for(replace(result, cues=[Corner(0, 0), mask, mask]), classes=["0", "1"])
    assert isinstance(both.rest, fs.Swap) and not both(images)[..., :2, :2].any()


def test_a_finder_that_does_not_exist_is_refused_before_the_work(capsys):
    with pytest.raises(fs.InputError, match="can't be imported"):
        fs.audit(*detector_task(), settings={"finders": "tests.toy_cue:nothing"})
    assert "Clean accuracy" not in capsys.readouterr().err


def test_kinds_with_equal_fields_have_different_fingerprints():
    @dataclass(frozen=True)
    class Other:
        row: int
        column: int

    grid = frequency_grid(8, 8)
    assert fingerprint(Corner(0, 0)) == fingerprint(Corner(0, 0)) != fingerprint(Other(0, 0))
    assert fingerprint(Mask.on(grid, grid.radius < 2)) != fingerprint(
        Mark.on(grid, grid.radius < 2)
    )


@given(st.integers(0, 99), st.integers(5, 12), st.integers(5, 12))
def test_a_masks_edits_are_the_definitions(seed, height, width):
    grid = frequency_grid(height, width)
    cue = Mask.on(grid, torch.rand(grid.count, generator=seeded(seed)) < 0.3)
    images, donors = torch.randn(2, 3, 2, height, width, generator=seeded(seed)).double()
    own, given = (
        torch.from_numpy(definitions.keep_only(x, grid.to_map(cue.mask).numpy()))
        for x in (images, donors)
    )
    torch.testing.assert_close(cue.alone(images), own)
    torch.testing.assert_close(cue.take_off(images), images - own)
    torch.testing.assert_close(cue.put_on(images, donors), images - own + given)
    torch.testing.assert_close(cue.measure(images), own.square().mean((1, 2, 3)).sqrt())


def test_without_the_papers_measures_the_verdicts_are_the_same(known_result, tmp_path, capsys):
    result = fs.audit(*detector_task(), class_names=known_result.verdicts["class"], paper=False)
    assert "Scoring" not in capsys.readouterr().err
    pd.testing.assert_frame_equal(result.observations, known_result.observations)
    assert result.scores is None and result.adcs is None and "dfm" not in result.masks
    assert "measures were skipped" in result.save(tmp_path).read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "verdicts.csv")
    assert set(table["paper_measures"]) == {"skipped"} and table["paper_rule"].isna().all()
    assert set(fs.compare({"a": known_result, "b": tmp_path}).overlap["mask"]) == {"tested"}
    with pytest.raises(fs.InputError, match="dfm_x needs the paper's measures"):
        fs.remedy_for(tmp_path, "dfm_x")


@pytest.mark.parametrize(
    "needy", [{"search": "dfm"}, {"check_frequencies": 50}, {"ood_images": "x"}]
)
def test_what_needs_the_papers_measures_is_refused_without_them(needy):
    with pytest.raises(fs.InputError, match=f"{next(iter(needy))}.* needs the paper's measures"):
        fs.audit(None, None, paper=False, **needy)
