import pandas as pd
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.auditing import observing
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.images.synthetic import SPECIAL_FREQUENCIES, synthetic_images
from freq_shortcuts.paper.scores import score_frequencies
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from tests.known import CUES, detector_task, seeded, small_net, wave

QUICK = TrainingSettings.parse(
    {"architecture": {"width": 8}, "epochs": 4, "batch_size": 32}
    | {"learning_rate": 0.05, "schedule": "cosine"}
)


def test_a_detector_has_its_shortcut_named(known_result):
    verdicts = known_result.verdicts
    assert verdicts["verdict"].tolist() == ["shortcut", "none", "none"]
    first = verdicts.iloc[0]
    assert (first["reason"], first["tpr_clean"], first["recall_without"]) == ("both", 1, 0)
    assert first["severity"] > 0.9 and first["n_images"] == 25
    assert not first["paper_rule"]  # its FPR is 0, so the paper's rule misses it
    listed = known_result.frequencies.set_index(["u", "v"])
    assert set(listed.index) == set(CUES)
    assert listed.loc[(3, 5), "period_px"] == pytest.approx(16 / 34**0.5)
    assert listed.loc[(3, 5), "orientation_deg"] == pytest.approx(59.04, abs=0.01)


def test_each_dfm_is_rated_beside_a_shuffled_mask(known_result):
    kept = known_result.rates.query("label == 0 and top == 0.05 and filter == 'kept'")
    assert dict(zip(kept["control"], kept["tpr"], strict=True)) == {"none": 1, "ring": 0}


def test_rates_are_what_the_masks_give():
    model, images, labels = detector_task(per_class=20)
    result = fs.audit(model, images, labels, protocol="same")
    assert result.verdicts["class"].tolist() == [0, 1, 2]
    for row in result.rates.query("search == 'dfm' and control == 'none'").itertuples():
        mask = result.masks["dfm"][row.top][row.label]
        own = fs.apply_mask(images[labels == row.label], mask if row.filter == "kept" else ~mask)
        nudge = 1e-4 * torch.eye(3)[row.label]  # a filter can leave two classes tied
        low, high = ((model(own) + n).argmax(1).eq(row.label).sum() for n in (-nudge, nudge))
        assert low <= round(20 * row.tpr) <= high


def test_the_search_never_sees_the_held_out_images(monkeypatch):
    fitted, rated, observe = set(), set(), observing.answers_under_edits

    def watched(evaluator, search, held_out, *rest):
        for seen, sample in ((fitted, search), (rated, held_out)):
            seen.update(torch.cat(sample.tensors()).sum((1, 2, 3)).tolist())
        return observe(evaluator, search, held_out, *rest)

    def scored(runner, images, *rest):
        fitted.update(images.inputs().sum((1, 2, 3)).tolist())
        return score_frequencies(runner, images, *rest)

    monkeypatch.setattr(observing, "answers_under_edits", watched)
    monkeypatch.setattr("freq_shortcuts.auditing.paper_measures.score_frequencies", scored)
    fs.audit(*detector_task(per_class=50))
    assert len(fitted) == len(rated) == 75 and not fitted & rated


def test_the_scoring_method_plays_no_part_in_the_default_verdict(known_result):
    other = fs.audit(
        *detector_task(), method="screened", budget=90, settings={"images_per_class": 50}
    )
    columns = ["verdict", "severity", "gap", "lost", "drawn_in"]
    pd.testing.assert_frame_equal(other.verdicts[columns], known_result.verdicts[columns])


@pytest.mark.parametrize("search", ["dfm", "learned", "hfss"])
def test_every_search_finds_the_detector(search):
    settings = {"hfss": {"candidates": [40, 80]}, "learned": {"steps": 30}}
    result = fs.audit(*detector_task(), search=search, settings=settings)
    assert {"dfm", search} == set(result.masks) == set(result.rates["search"])
    assert (
        result.rates.query("search == @search and label == 0 and filter == 'kept'")["tpr"].max()
        == 1
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_accurate_model_that_ignores_a_mark_gets_no_shortcut(seed):
    """No guard applies: the model knows both classes, and there are enough images."""
    model, images, labels = detector_task(seed=seed)
    images, labels = images[50:], labels[50:] - 1
    for u, v in CUES:
        images[:50] += 0.2 * wave(u, v, 16, 7 * torch.rand(50, generator=seeded(seed)))
    result = fs.audit(lambda x: model(x)[:, 1:], images, labels, paper=False)
    assert result.about["accuracy"] == 1 and all(result.marks[0, 8 + u, 8 + v] for u, v in CUES)
    assert result.verdicts["verdict"].tolist() == ["none", "none"]


def test_a_model_near_chance_is_not_judged():
    _, images, labels = detector_task()
    with pytest.warns(fs.AuditWarning, match="near chance"):
        result = fs.audit(small_net(1), images[torch.randperm(150, generator=seeded())], labels)
    assert set(result.verdicts["reason"]) == {"unknown_class"} and not result.passes


@pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
@pytest.mark.parametrize("seed", [0, 3])
def test_random_weights_get_no_shortcut_where_the_images_hold_one(seed):
    torch.manual_seed(seed)
    images = synthetic_images(seed + 1, 50, "test")
    model = QUICK.architecture.build(images.shape, 4)
    result = fs.audit(model, 4 * images.pixels() - 2, images.labels, paper=False)
    assert "shortcut" not in set(result.verdicts["verdict"])


def test_a_constant_answer_is_the_fallback_and_is_not_cleared():
    _, images, labels = detector_task()
    with pytest.warns(fs.AuditWarning, match="near chance"):
        result = fs.audit(lambda x: torch.tensor([0.0, 5.0, 0.0]).expand(len(x), 3), images, labels)
    assert set(result.verdicts["verdict"]) == {"inconclusive"}
    assert result.verdicts["is_fallback"].tolist() == [False, True, False]


def test_a_model_without_gradients_is_audited():
    model, images, labels = detector_task()
    result = fs.audit(lambda x: model(x.detach()).numpy(), images, labels, budget=900)
    assert result.scores.method == "bisected" and result.scores.evaluations <= 3 * 900
    assert result.verdicts["verdict"].tolist() == ["shortcut", "none", "none"]


def test_too_few_images_are_inconclusive():
    verdicts = fs.audit(*detector_task(per_class=6)).verdicts
    assert set(verdicts["verdict"]) == {"inconclusive"}
    assert "50 different images of `0`" in verdicts["sentence"][0]


def test_fixed_thresholds_are_obeyed():
    unreachable = dict.fromkeys(Thresholds.model_fields, 99)
    result = fs.audit(*detector_task(), settings={"thresholds": unreachable}, paper=False)
    assert result.verdicts["verdict"].tolist() == ["inconclusive", "none", "none"]
    assert result.verdicts["reason"][0] == "appearance"  # which no threshold turns off


@pytest.mark.slow
def test_a_network_trained_on_synthetic_images_has_the_special_pattern():
    model = train(synthetic_images(1, 300), QUICK, device="cpu")
    result = fs.audit(model, synthetic_images(1, 50, "test"))
    flagged = result.verdicts["verdict"] == "shortcut"
    assert flagged.tolist() == [True, False, False, True]  # C3 is one band
    dfm = result.masks["dfm"][0.05][0]
    assert sum(bool(dfm[16 + u, 16 + v]) for u, v in SPECIAL_FREQUENCIES) >= 7


def found_plant(training, test, name, decoy_name):
    plant = Plant(class_name=name, kind="sinusoids", strength=8, seed=1)
    decoy = Plant(class_name=decoy_name, kind="sinusoids", strength=8, seed=2)
    model = train(plant_shortcuts(training, [plant], "train"), QUICK, device="cpu")
    result = fs.audit(model, plant_shortcuts(test, [plant, decoy], "test"), paper=False)
    grid = frequency_grid(*test.shape[1:])
    listed = [grid.number(row.u, row.v) for row in result.frequencies.itertuples()]
    assert plant.frequencies(grid)[listed].sum() == 3 and len(listed) <= 9
    return result.verdicts.query("verdict == 'shortcut'").set_index("class")["cause"].to_dict()


def test_a_learned_plant_is_found_and_an_unlearned_one_is_not():
    def pictures(count, seed):
        """Classes a and b look alike, so only the plant tells them apart. c and d are tints."""
        labels = torch.arange(4).repeat_interleave(count)
        pixels = 0.5 + 0.05 * torch.randn(len(labels), 3, 16, 16, generator=seeded(seed))
        pixels[labels == 2, 0] += 0.2
        pixels[labels == 3, 1] += 0.2
        return ImageSet.of(pixels, labels, "abcd")

    found = found_plant(pictures(150, 0), pictures(50, 1), "a", "c")
    assert {"c": "tone"} | found == {"a": "pattern", "c": "tone", "d": "tone"}


def test_a_mark_on_a_flat_background_is_not_hidden_by_its_own_removal():
    """The model looks for a ring's stripes beside a square, where emptying the ring draws some."""
    ring = (frequency_grid(32, 32).radius - 8).abs() <= 0.5
    labels = torch.arange(2).repeat_interleave(50)
    images = 0.002 * torch.randn(100, 1, 32, 32, generator=seeded())
    images[:50] += 0.15 * filtered(torch.randn(50, 1, 32, 32, generator=seeded(1)), ring)
    for image, boxes in zip(images, torch.randint(8, (100, 3, 4), generator=seeded()), strict=True):
        for top, left, bottom, right in boxes:
            image[:, top : 9 + bottom, left : 9 + right] += 0.5

    def model(x):
        stripes = x[..., 18:30, 18:30].std((1, 2, 3))
        return torch.stack([stripes, torch.full_like(stripes, 0.004)], 1) * 200

    assert (model(filtered(images, ~ring)).argmax(1) == 0).all()
    first = fs.audit(model, images, labels, method="gradient").verdicts.iloc[0]
    assert first["verdict"] == "shortcut" and first["recall_without"] < 0.2


@pytest.mark.slow
def test_a_plant_in_real_images_is_found(real_data):
    def part(name, count):
        files = fs.open_images(real_data / "cifar10", split=name, classes=["cat", "dog", "ship"])
        few = files.subset(sample_each_class(files.labels, count))
        return few.prepared(fs.Preprocessing(size=(32, 32), mean=(0,) * 3, std=(1,) * 3))

    assert found_plant(part("train", 400), part("test", 60), "cat", "ship") == {"cat": "pattern"}
