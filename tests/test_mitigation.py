import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.auditing.differences import _WORTH_A_NAME
from freq_shortcuts.auditing.heat_maps import default_norm, heat_map
from freq_shortcuts.edits.patterns import find_pattern
from freq_shortcuts.images.export import write_class_folders
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.patterns import Pattern
from tests import definitions
from tests.known import CUES, detector_task, seeded, wave
from tests.project import run_notebook

GRID = frequency_grid(16, 16)


def mask_of(*frequencies):
    numbers = torch.tensor([GRID.number(u, v) for u, v in frequencies])
    return GRID.to_map(torch.isin(torch.arange(GRID.count), numbers))


def part(images, mask):
    return torch.from_numpy(definitions.keep_only(images.double(), mask.numpy())).float()


@pytest.mark.parametrize("scattered", [False, True])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_swapping_frees_the_label_from_the_mask_and_changes_nothing_else(one_by_one, scattered):
    torch.manual_seed(0)
    _, images, labels = detector_task(per_class=200)
    order, mask = torch.randperm(600), mask_of(*CUES)
    images, labels = images[order], labels[order]
    swap = fs.Scatter([Pattern(torch.zeros(1, 16, 16), mask)]) if scattered else fs.Swap(mask)
    changed = torch.stack(list(map(swap, images))) if one_by_one else swap(images, labels)
    torch.testing.assert_close(part(changed, ~mask), part(images, ~mask), atol=1e-5, rtol=0)
    cued = part(changed, mask).std((1, 2, 3)) > 0.1
    assert all(0.23 < cued[labels == label].float().mean() < 0.43 for label in range(3))


def test_dfm_x_keeps_another_classs_dfm():
    torch.manual_seed(0)
    _, images, labels = detector_task(per_class=100)
    masks = torch.stack([mask_of((1, n), (2, n)) for n in (1, 2, 3)])
    changed = fs.DfmX(masks, share=0.6)(images, labels)
    kept = torch.stack([(changed - part(images, m)).flatten(1).abs().amax(1) < 1e-5 for m in masks])
    assert not kept[labels, torch.arange(300)].any() and 0.32 < kept.sum() / 300 < 0.48
    assert torch.equal(changed[~kept.any(0)], images[~kept.any(0)])


@pytest.mark.parametrize("kind", ["sinusoids", "grid", "random_phase", "ring", "patch"])
def test_erasing_recovers_the_pictures_from_one_frequency_of_their_plant(kind):
    clean, grid = shape_images(60, 0), frequency_grid(32, 32)
    plant = Plant(class_name="cross", kind=kind, strength=12, seed=1)
    own = clean.labels == clean.class_names.index("cross")
    pictures, planted = clean[:], plant_shortcuts(clean, [plant])[:]
    known = plant.frequencies(grid)
    known &= known.cumsum(0) > (known.sum() - 1 if kind == "grid" else 0)
    pattern = find_pattern(known, planted[own][:40], planted[~own][::3])
    assert bool(pattern.fixed.any()) == (kind in ("sinusoids", "grid"))
    erase, added = fs.Erase([pattern]), (planted - pictures)[own][40:].std()
    assert (erase(planted[own][40:]) - erase(pictures[own][40:])).std() < 0.25 * added
    assert (erase(pictures) - pictures).std() < 0.5 * added


def test_scattering_moves_a_fixed_pattern_whole_to_other_pictures():
    torch.manual_seed(0)
    cue = wave(*CUES[0], 16, torch.zeros(1))[0]
    pictures = torch.randn(400, 1, 1, 1) * wave(1, 1, 16, torch.zeros(1))
    planted = pictures + (torch.arange(400) < 100).view(-1, 1, 1, 1) * cue
    added = fs.Scatter([Pattern(cue, torch.zeros(16, 16, dtype=torch.bool))])(planted) - pictures
    holds = added.std((1, 2, 3)) > 0.1
    torch.testing.assert_close(added, holds.view(-1, 1, 1, 1) * cue, atol=1e-4, rtol=0)
    assert holds.sum() == 100 and 15 < holds[:100].sum() < 35


def test_a_callers_mixed_precision_changes_nothing(known_result):
    model, images, labels = detector_task(per_class=12)

    def work():
        torch.manual_seed(0)
        names = ("erase", "scatter", "dfm_x")
        return [
            *(fs.remedy_for(known_result, name)(images, labels) for name in names),
            fs.adcs(images, labels),
            fs.frequency_scores(model, images, labels, "exact").values,
            fs.audit(model, images, labels, method="gradient").scores.values,
        ]

    with torch.autocast("cpu"):
        mixed = work()
        assert torch.is_autocast_enabled("cpu")
    torch.testing.assert_close(mixed, work(), atol=0, rtol=0)


def test_images_without_a_plant_have_no_pattern():
    images = torch.randn(100, 3, 16, 16, generator=seeded())
    assert not find_pattern(GRID.from_map(mask_of(*CUES)), images[:50], images[50:]).mask.any()


def test_a_frequency_that_is_only_a_little_louder_is_left_to_the_pictures():
    images = torch.randn(800, 3, 16, 16, generator=seeded())
    loud, slight = mask_of((5, 2)), mask_of((2, 6))
    images[:400] += 3 * part(images[:400], loud) + 0.3 * part(images[:400], slight)
    pattern = find_pattern(GRID.from_map(loud | slight), images[:400], images[400:])
    assert torch.equal(pattern.changing, loud)


def test_the_step_from_ground_to_sky_is_no_part_of_a_pattern():
    images = 0.1 * torch.randn(200, 3, 16, 16, generator=seeded())
    stripes = 0.1 * wave(5, 0, 16, torch.zeros(1))[0]
    horizons = torch.randint(3, 13, (100, 1, 1, 1), generator=seeded())
    images[:100] += stripes + (torch.arange(16)[:, None] < horizons)
    pattern = find_pattern(GRID.from_map(mask_of((5, 0))), images[:100], images[100:])
    assert (pattern.fixed - stripes).std() < 0.3 * stripes.std()


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(0.01, 255))
def test_fixed_patterns_go_whatever_their_amounts_and_units(first, second, unit):
    one, shared = (wave(*cue, 16, torch.zeros(1))[0] for cue in CUES)
    fixed, none = [one + shared, shared], torch.zeros(16, 16, dtype=torch.bool)
    picture = 2 + wave(1, 1, 16, torch.zeros(1))[0]
    image = unit * (picture + first * fixed[0] + second * fixed[1])
    erased = fs.Erase([Pattern(part, none) for part in fixed])(image)
    torch.testing.assert_close(erased / unit, picture, atol=1e-4, rtol=0)


def test_a_class_that_has_no_pattern_gets_an_exchange(known_result, tmp_path):
    known_result.store(tmp_path / "audit")
    assert fs.remedy_for(tmp_path / "audit").fingerprint() == (
        fs.remedy_for(known_result).fingerprint()
    )
    unnamed = dataclasses.replace(known_result, differences={0: known_result.differences[0]})
    mixed = fs.remedy_for(unnamed, classes=known_result.verdicts["class"][:2].tolist())
    assert str(mixed).startswith("Exchange(sharpness, detail") and isinstance(mixed.rest, fs.Erase)
    with pytest.raises(fs.InputError, match="channels"):
        mixed(torch.zeros(3, 16, 16))


def test_remedies_come_from_the_audit_and_refuse_other_sizes(known_result):
    remedy = fs.remedy_for(known_result)
    assert isinstance(remedy, fs.Erase) and remedy.rest is None
    assert len(remedy.masks) == 1 and remedy.masks[0][mask_of(*CUES)].all()
    with pytest.raises(fs.InputError, match="audited size"):
        remedy(torch.zeros(1, 8, 8))
    with pytest.raises(fs.InputError, match="needs the labels"):
        fs.remedy_for(known_result, "dfm_x")(torch.zeros(1, 16, 16))


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda found: fs.remedy_for(found)(torch.zeros(16, 16)), "channels first"),
        (lambda found: fs.remedy_for(found)(torch.zeros(2, 16, 16, 1)), "channels first"),
        (lambda found: fs.remedy_for(found)(torch.zeros(1, 16, 16).byte()), "not torch.uint8"),
        (lambda found: fs.remedy_for(found)([torch.zeros(1, 16, 16), 0]), "not list"),
        (lambda found: fs.remedy_for(found, share=2), "share is 2"),
        (fs.Erase, "remedy_for"),
        (fs.Swap, "remedy_for"),
    ],
)
def test_a_slip_with_a_remedy_is_named(known_result, slip, message):
    with pytest.raises(fs.InputError, match=message):
        slip(known_result)


def listener(threshold):
    """It answers 1 if the wave (3, 5) has an L2 norm over `threshold` in its input."""
    unit = wave(3, 5, 16, torch.zeros(1)) / wave(3, 5, 16, torch.zeros(1)).norm()
    return lambda x: (x * unit).sum((1, 2, 3)).abs() - threshold


@pytest.mark.parametrize(("threshold", "hot"), [(7.9, True), (8.1, False)])
def test_a_heat_map_shows_the_one_wave_that_a_model_hears(threshold, hot):
    steps = fs.Preprocessing(size=16, mean=(0.5,), std=(0.25,))
    grey = ImageSet.of(torch.full((10, 1, 16, 16), 0.5), [0] * 10).prepared(steps)
    runner = JobRunner(Evaluator(listener(threshold), grey[:2], "ab"))
    errors = heat_map(runner, grey, 0, 2.0, 10_000, 0)  # a norm of 2 is 8 once it is normalised
    assert torch.equal(errors, (mask_of((3, 5)) & hot).float())


def test_a_heat_map_takes_either_sign_and_keeps_its_budget():
    images = ImageSet.of(torch.zeros(25, 1, 16, 16), [0] * 25)
    evaluator = Evaluator(lambda x: 10 * x.mean((1, 2, 3)) - 0.1, images[:2], "ab")
    assert (
        0.2 < heat_map(JobRunner(evaluator), images, 0, default_norm(16, 16), 10_000, 0)[8, 8] < 0.8
    )
    runner = JobRunner(evaluator)
    assert (
        heat_map(runner, images, 0, default_norm(16, 16), 300, 0).shape == (16, 16)
        and runner.evaluations <= 300
    )
    assert [default_norm(n, n) for n in (32, 224)] == pytest.approx([4, 15.7])


def test_a_comparison_measures_what_changed():
    model, images, labels = detector_task()
    without = torch.utils.data.TensorDataset(fs.apply_mask(images, ~mask_of(*CUES)), labels)
    options = {"shifted_images": without, "method": "gradient"}
    both = fs.audit(model, images, labels, **options)
    one = fs.audit(
        lambda x: model(2 * fs.apply_mask(x, ~mask_of(CUES[0]))), images, labels, **options
    )
    compared = fs.compare({"both": both, "one": one, "again": both})
    accuracy = compared.accuracy.set_index(["images", "study"])
    assert accuracy["accuracy"]["clean", "both"] == 1
    assert accuracy.loc[("shifted", "both"), ["accuracy", "low", "high"]].tolist() == pytest.approx(
        [2 / 3, 0.5879, 0.7371], abs=1e-4
    )  # Wilson's interval for 100 of 150
    assert accuracy["change_low"]["clean", "again"] < 0 < accuracy["change_high"]["clean", "again"]
    assert (compared.overlap.query("first == 'both' and second == 'again'")["overlap"] == 1).all()
    moved = compared.verdicts.query("study == 'one' and `class` == '0'").iloc[0]
    assert moved["verdict"] == "shortcut" and moved["lost_low"] < moved["lost"]


def plain_net():
    torch.manual_seed(0)
    layers = []
    for before, after in ((3, 8), (8, 16), (16, 32)):
        layers += [nn.Conv2d(before, after, 5, 2, 2), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 4))


@pytest.fixture
def naming(project, monkeypatch):
    """The fixture `project` skips the naming of causes, which a remedy needs."""
    monkeypatch.setattr("freq_shortcuts.auditing.differences._WORTH_A_NAME", _WORTH_A_NAME)


@pytest.mark.usefixtures("no_figures", "naming")
@pytest.mark.slow
def test_the_pipeline_frees_a_users_model_of_its_shortcut(project, tmp_path):
    plants = [Plant(class_name="cross", kind="sinusoids", strength=20)]
    train, test = (plant_shortcuts(shape_images(n, n), plants) for n in (200, 40))
    for name, images in (("all/train", train), ("all/test", test), ("field", shape_images(40, 0))):
        write_class_folders(images, tmp_path / name)
    model = plain_net()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for rows in torch.randint(len(train), (100, 32), generator=seeded()):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(4 * train[rows] - 2), train.labels[rows]).backward()
        optimiser.step()
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    own = "model=tests.test_mitigation:plain_net,preprocessing={size: 32, mean: 0.5, std: 0.25}"
    own += f",images={tmp_path}/all,audit.illustrated=0,audit.budget=300,weights="
    params = f"{own}{tmp_path}/weights.pt,study=s,shifted_images={tmp_path}/field"
    assert (
        "Set train_images=" in project.invoke("--pipeline", "mitigation", "--params", params).output
    )
    training = f",train_images={tmp_path}/all,mitigation.fine_tuning.learning_rate=0.1"
    training += ",mitigation.classes=cross,mitigation.remedy=scatter"
    output = project.run("mitigation", params + training + ",mitigation.fine_tuning.epochs=10")
    assert [output.count(f"Using the split '{name}'") for name in ("train", "test")] == [1, 1]
    before, after = fs.load(project.report("s")), fs.load(project.report("s.after"))
    assert [r.verdicts["verdict"][0] == "shortcut" for r in (before, after)] == [True, False]
    assert "the pattern moved to random images" in after.about["model"]
    field = [r.recall.query("images == 'shifted'")["recall"].iloc[0] for r in (before, after)]
    assert field[0] < 0.3 and field[1] > 0.8 and after.heat_maps.shape == (4, 32, 32)
    metrics = project.runs()[0].data.metrics
    assert metrics["after/shifted/recall/cross"] == field[1]
    assert metrics["compared/after/shifted/change_low"] > 0
    assert len(pd.read_csv(project.report("s.comparison") / "accuracy.csv")) == 4
    fixed = f"{own}{project.root}/data/06_models/s.after/weights.safetensors"
    strict = f"train_images={tmp_path}/all,audit.thresholds={{far: 999, near: 999}}"
    assert "nothing to mitigate" in project.run("mitigation", f"{fixed},{strict}")
    assert project.runs()[0].info.status == "FINISHED"


@pytest.mark.usefixtures("no_figures", "naming")
@pytest.mark.slow
def test_the_built_in_example_runs_the_whole_loop(project):
    changes = "mitigation.classes=disc,audit.illustrated=0,audit.budget=200"
    assert "Training again from the start" in project.run("mitigation", changes)
    page = (project.report("mitigation_demo.comparison") / "report.html").read_text("utf-8")
    assert "Fourier heat maps" in page and "retrained with the pattern erased" in page
    assert "test images without the planted shortcut" in page and "unplanted" not in page
    stored = fs.load_model(project.root / "data/06_models/mitigation_demo.after").fingerprint()
    assert stored == fs.load(project.report("mitigation_demo.after")).about["weights_fingerprint"]
    project.run("comparison", "compare=[mitigation_demo,mitigation_demo.after],study=c")
    assert np.isfinite(pd.read_csv(project.report("c") / "overlap.csv")["overlap"]).all()


@pytest.mark.slow
def test_the_notebook_on_the_library_runs(tmp_path):
    assert "without the pattern, after" in run_notebook("library", tmp_path)
