import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import freq_shortcuts as fs
from freq_shortcuts.images.presets import IMAGENET_SCT
from freq_shortcuts.images.synthetic import special_pattern, synthetic_images
from freq_shortcuts.models.cifar_resnets import cifar_module, cifar_resnet
from freq_shortcuts.reproduction import band_stops, questions, synthetic
from freq_shortcuts.reproduction.claims import weigh_claims
from freq_shortcuts.reproduction.estimates import Claim, Estimate
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.settings import SyntheticScale
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from tests.known import seeded, write_folders

GRID = frequency_grid(32, 32)


def examined(scores, adcs=None, **more):
    """From maps `[K, F]`, which are the same in both halves of the images."""
    maps = (
        GRID.to_map(m).expand(2, -1, -1, -1) for m in (scores, scores if adcs is None else adcs)
    )
    names, empty = [f"c{label}" for label in range(len(scores))], pd.DataFrame()
    return replace(Examined("f", "m", "a", "", names, 1.0, *maps, empty, empty), **more)


def own_frequencies(classes=4):
    """Each class scores highest on 26 frequencies, its top 5%, which no other class has."""
    owner = torch.arange(GRID.count) // GRID.size_of(0.05)
    return (owner == torch.arange(1, classes + 1)[:, None]).float()


@given(st.lists(st.integers(-50, 50), min_size=3, max_size=12, unique=True))
def test_the_interval_of_a_mean_is_students(values):
    estimate = Estimate.mean([*values, math.nan])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (estimate.low, estimate.high, estimate.count) == pytest.approx((*expected, len(values)))


@pytest.mark.parametrize(
    ("estimate", "holds"),
    [
        (Estimate.share([1] * 20), "yes"),
        (Estimate.share([0] * 20), "no"),
        (Estimate.share([1, 1]), "unclear"),
        (Estimate.mean([0.9]), "unclear"),
        (Estimate.mean([]), "not measured"),
        (Estimate.share([]), "not measured"),
    ],
)
def test_a_claim_holds_only_if_its_whole_interval_clears_the_bar(estimate, holds):
    assert Claim("", "", "", estimate, 0.5).holds == holds


@given(st.integers(0, 99))
def test_the_rank_correlation_is_spearmans(seed):
    first, second = np.random.default_rng(seed).integers(4, size=(2, 3, 12)).astype(float)
    first[2] = 1
    expected = sum(stats.spearmanr(first[row], second[row])[0] for row in (0, 1)) / 3
    assert questions.rank_correlation(first, second).value == pytest.approx(expected)


def test_only_a_dfm_of_a_classs_own_recurs_beyond_other_classes():
    def beyond(first, second):
        table = questions.recurrence([examined(first), examined(second, architecture="b")])
        return table.set_index("differ").loc["architecture", ["same_class", "beyond"]].tolist()

    own = own_frequencies()
    assert beyond(own, own) == [1, 1]
    assert beyond(own[[0] * 4], own[[0] * 4]) == [1, 0]
    assert beyond(own, own.roll(1, 0)) == pytest.approx([0, -1 / 3])


def test_adcs_foretells_only_the_dfm_that_it_points_at():
    own = own_frequencies()
    (pointing,) = questions.adcs_forecast([examined(own)]).to_dict("records")
    assert (pointing["same_class"], pointing["beyond"]) == pytest.approx((1, 0.53), abs=0.01)
    noise = torch.rand(GRID.count, generator=seeded()).expand(4, -1)
    assert questions.adcs_forecast([examined(own, noise)])["beyond"][0] == pytest.approx(0)


def test_a_warning_that_ranks_the_failing_classes_first_is_credited():
    rising = [0.1, 0.2, 0.3, 0.4]
    forecasts = {"verdict": "none", "most_lost": rising, "paper_rule": [True, True, False, False]}
    forecasts = pd.DataFrame(forecasts | {"hfss_tpr": rising[::-1], "clean_recall": 1.0})
    shifted = pd.DataFrame({"blur": [0.9, 0.7, 0.5, 0.3]})
    model = examined(own_frequencies(), forecasts=forecasts, shifted=shifted)
    table = questions.failure_forecast([model])
    assert table["error"].tolist() == pytest.approx([0, 1, -2 / 5**0.5, -1, 0])
    assert table["flagged"].tolist() == ["0 of 4", "", "2 of 4", "", ""]


def synthetic_model(variant, lost, recall=1.0):
    """C0 loses `lost` points to C1 on the first three band-stop sets, and nothing else moves."""
    kinds = ["", "_circular", "_rescaled", "_pattern", "_rest"]
    cells = [
        (name + kind, "C0", predicted, sign * lost * (number < 3))
        for number, name in enumerate(band_stops.BAND_STOPS)
        for kind in kinds
        for predicted, sign in (("C0", -1), ("C1", 1))
    ]
    deltas = pd.DataFrame(cells, columns=["test_set", "class", "predicted", "delta"])
    return synthetic.SyntheticModel(variant, "syn_b1", 0, [recall] * 4, deltas, None, None, None)


def test_a_variation_is_set_against_its_own_baseline():
    models = [synthetic_model("resnet9", 80.0), synthetic_model("longer", 10.0)]
    table = band_stops.variations(models).set_index("variation")[["C0_kept", "C0_change", "gain"]]
    assert table.loc[["resnet9", "longer"]].to_numpy().tolist() == [[0.5, -40, 0], [1, -5, 35]]


def test_no_claim_rests_on_a_poor_model():
    with pytest.raises(fs.InputError, match=r"reproduction\.least_accuracy"):
        weigh_claims(0.75, [synthetic_model("resnet9", 0.0, 0.7)], [examined(own_frequencies())])


def test_every_variant_has_a_baseline_and_all_three_seeds():
    cases = list(synthetic.cases(SyntheticScale()))
    assert all((synthetic.BASELINE, dataset, seed) in cases for _, dataset, seed in cases)
    assert {(name, seed) for name, _, seed in cases} == {
        (name, seed) for name in {*synthetic.VARIANTS} - {"resnet18"} for seed in range(3)
    }


@pytest.mark.parametrize("reading", ["random_phases", "fixed_scale", "strong_pattern"])
def test_every_reading_of_the_generator_has_the_same_frequencies(reading):
    def present(reading):
        pixels = synthetic_images(2, 3, reading=reading).pixels().double() - 0.5
        assert pixels.abs().max() <= 0.5
        amplitude = GRID.from_half(torch.fft.rfft2(pixels).abs().sum(1))
        return amplitude > 1e-4

    assert torch.equal(present(reading), present("ours"))
    assert present(reading)[:3, special_pattern()].all()


def test_the_two_dissections_make_up_a_band_stop():
    images = synthetic_images(1, 2).pixels()[:2] - 0.5
    edits, whole = synthetic.dissections(), synthetic.band_stops(False)["B13"]
    both = edits["B13_rest"](edits["B13_pattern"](images))
    torch.testing.assert_close(both, whole(images))


def test_missing_published_weights_name_the_file(tmp_path):
    with pytest.raises(fs.InputError, match=r"resnet20\.safetensors is missing"):
        cifar_resnet(tmp_path / "resnet20.safetensors")


def test_the_published_resnet_is_accurate(real_data):
    model = cifar_resnet(real_data / "cifar10_resnets" / "resnet20.safetensors")
    images = fs.open_images(real_data / "cifar10" / "test").subset(torch.arange(0, 2000, 20))
    images = images.prepared(model.preprocessing)
    assert (model(images.inputs()).argmax(1) == images.labels).double().mean() > 0.8


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
def test_one_command_runs_it_all_and_a_second_finds_it_done(project, monkeypatch):
    raw, names = project.root / "data" / "01_raw", ["airplane", "cat", "frog", "truck"]
    for folder in "cifar10/train cifar10/test imagenette pacs/photo pacs/renditions/art".split():
        write_folders(raw / folder, names, 16, 32)
    (raw / "cifar10_resnets").mkdir()
    for name, depth in (("resnet20", 8), ("resnet56", 14)):
        weights = cifar_module(depth).state_dict()
        safetensors.torch.save_file(weights, raw / "cifar10_resnets" / f"{name}.safetensors")
    write_folders(raw / "cifar10/train", list("uvwxyz"), 16, 32)
    write_folders(raw / "cifar10/test", list("uvwxyz"), 16, 32)
    recipe = {"epochs": 1, "architecture": {"width": 2}}
    model = train(fs.open_images(raw / "imagenette"), TrainingSettings.parse(recipe))
    model.save(raw / "model.safetensors")
    few = {name: synthetic.VARIANTS[name] for name in ("resnet9", "sees_filters")}
    monkeypatch.setattr(synthetic, "VARIANTS", few)
    monkeypatch.setattr("freq_shortcuts.reproduction.families.AUGMENTATIONS", ("augmix",))
    tiny = "images_per_class=6 others=6 method=gradient epochs=1 hfss=[2]".split()
    params = [f"{f}.{key}" for f in ("cifar10", "cifar4", "imagenette", "pacs") for key in tiny]
    params += (
        "least_accuracy=0 cifar4.seeds=[0] pacs.architecture=resnet9 pacs.size=32 "
        f"imagenette.models=[{raw / 'model.safetensors'}] synthetic.datasets=[syn_b1] "
        "synthetic.seeds=[0] synthetic.train_per_class=8 synthetic.test_per_class=4 "
        "synthetic.width=2 synthetic.epochs=1"
    ).split()
    params = ",".join(f"reproduction.{setting}" for setting in params)
    assert "syn_b1, resnet9" in project.run("reproduction", params)
    tables = project.report("reproduction") / "tables"
    claims = pd.read_csv(tables / "claims.csv").set_index("name")
    assert claims.loc[["even_pattern", "sin"], "holds"].tolist() == ["yes", "not measured"]
    assert pd.read_csv(tables / "pacs_top_1.csv").columns.tolist() == ["model", "rate", *names]
    logged = project.runs()[0].data
    assert logged.metrics["claims/c3_adcs"] == pytest.approx(claims.loc["c3_adcs", "value"], 1e-3)
    assert logged.tags["holds/even_pattern"] == "yes"
    again = project.run("reproduction", params)
    assert "Training resnet9" not in again and "Reusing the stored jobs" in again


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
def test_the_paper_environment_at_a_tiny_scale(project):
    raw, ids = project.root / "data" / "01_raw", [*IMAGENET_SCT, "n01440764"]
    for seed, folder in enumerate(("imagenet/train", "imagenet/val", "stylised_imagenet/train")):
        write_folders(raw / folder, ids, 4, size=40, seed=seed)
    for style in ("art", "toy"):
        names = [f"{c.name.replace(' ', '_')}/{style}" for c in IMAGENET_SCT.values()]
        write_folders(raw / "imagenet_sct", names, 1)
    params = (
        "least_accuracy=0 synthetic.variants=[resnet9,vgg16] synthetic.datasets=[syn_b3] "
        "synthetic.train_per_class=8 synthetic.test_per_class=4 synthetic.training.epochs=1 "
        "synthetic.training.architecture.width=2 synthetic.training.dynamics.per_class=2 "
        "imagenet10.architectures=[resnet9] imagenet10.augmentations=[sin] imagenet10.epochs=1 "
        "imagenet10.size=32 imagenet10.method=gradient imagenet10.hfss=[2] imagenet10.others=4"
    ).split()
    project.run(None, ",".join(f"reproduction.{each}" for each in params), "--env", "paper")
    (run,), tables = project.runs("tags.study = 'paper'"), project.report("paper") / "tables"
    assert run.info.status == "FINISHED" and "claims/c3_adcs" in run.data.metrics
    assert pd.read_csv(tables / "imagenet10_top_1.csv").shape == (2 * 2, 2 + 10)
    assert (tables / "imagenet10_top_1.tex").read_text().startswith(r"\begin")
