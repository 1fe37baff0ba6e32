import pandas as pd
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.experiments import comparison
from freq_shortcuts.experiments.grid import GridSettings
from freq_shortcuts.images.presets import IMAGENET_SCT
from freq_shortcuts.spectrum.grid import frequency_grid
from tests.known import write_folders

BLOCK = {"datasets": ["syn_b1", "syn_b2"], "architectures": ["resnet9", "vgg16"], "seeds": [0, 1]}
SMALLEST = (
    "synthesis.train_per_class=4,synthesis.test_per_class=2,training.epochs=1,training.size=32,"
    "training.architecture.width=2,training.dynamics.per_class=2,audit.tops=[0.01],"
    "audit.illustrated=1"
)
FEWER = (
    "grid.blocks.synthetic.architectures=[resnet9,vgg16],"
    "grid.blocks.architectures.architectures=[resnet18],"
    "grid.blocks.augmentations.augmentations=[sin]"
)


def test_cells_are_every_combination_and_shared_ones_run_once():
    grid = GridSettings.parse({"blocks": {"a": BLOCK, "b": BLOCK | {"seeds": [1, 2]}}})
    assert len({cell.name for cell in grid.cells()}) == len(grid.cells()) == 12
    assert len(grid.changed({"only": "b"}).cells()) == 8
    assert len(grid.changed({"only": "syn_b2"}).cells()) == 6


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"settings": {"training.epochs": 3}}, "declared twice"),
        ({"settings": {"seed": 3}}, "the grid itself sets seed"),
        ({"datasets": "mine"}, "grid.image_sets"),
    ],
)
def test_faulty_grids_are_refused(other, message):
    with pytest.raises(fs.InputError, match=message):
        GridSettings.parse({"blocks": {"a": BLOCK, "b": BLOCK | other}})


def test_measures_of_masks():
    grid = frequency_grid(8, 8)

    def masks(*classes):
        chosen = [torch.tensor([grid.number(*point) for point in points]) for points in classes]
        return torch.stack([torch.isin(grid.index, numbers) for numbers in chosen])

    first = masks([(0, 1), (1, 1)], [(0, 3), (3, 0)])
    second = masks([(0, 1), (2, 1)], [(0, 3), (3, 0)])
    assert comparison.share_on_axes(first)["on_axes"] == 0.75
    (row,) = comparison.mask_overlaps({"a": first, "b": second}).to_dict("records")
    assert (row["same_class"], row["other_class"], row["chance"]) == (0.75, 0, 2 / 34)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_the_paper_environment_at_a_tiny_scale(project):
    raw, ids = project.root / "data" / "01_raw", [*IMAGENET_SCT, "n01440764"]
    for seed, folder in enumerate(("imagenet/train", "imagenet/val", "stylised_imagenet/train")):
        write_folders(raw / folder, ids, 2, size=40, seed=seed)
    for style in ("art", "toy"):
        names = [f"{c.name.replace(' ', '_')}/{style}" for c in IMAGENET_SCT.values()]
        write_folders(raw / "imagenet_sct", names, 1)

    def run(params):
        return project.run(None, f"{SMALLEST},{params}", "--env", "paper")

    assert "In all: 22 of 22 cells to run" in run("grid.estimate_only=true")
    assert not project.report("").exists()
    assert "In all: 2 of 2 cells to run" in run(f"{FEWER},grid.only=syn_b3")
    output = run(f"{FEWER},grid.only=[syn_b3,imagenet10]")
    assert "In all: 2 of 4 cells to run" in output and "Cell 1 of 2: imagenet10" in output

    parent = project.runs("tags.study = 'paper'")[0]
    children = project.runs(f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert len({run.data.tags["fingerprint.weights"] for run in children}) == 2
    assert {run.data.params["training.batch_size"] for run in children} == {"16"}

    report = project.report("paper")
    figures = {path.stem for path in (report / "figures").glob("*.png")}
    assert {
        *(f"synthetic_{name}" for name in ("samples", "f1", "adcs", "confusion_vgg16_circular")),
        *(f"imagenet10_{name}" for name in ("ood_samples", "adcs", "dynamics", "dfms_top_1")),
    } <= figures
    table = pd.read_csv(report / "tables" / "imagenet10_rates_top_1.csv")
    assert table.shape == (2 * 2, 2 + 10)
    cell = fs.load(project.report("paper.imagenet10.resnet18.sin.0"))
    rates = cell.rates.query("search == 'dfm' and control == 'none' and filter == 'kept'")
    row = table.set_index(["model", "rate"]).loc["resnet18 + sin", "FPR"]
    assert row.tolist() == pytest.approx(rates["fpr"].tolist(), abs=1e-5)
    assert cell.transfer.groupby("group")["class"].nunique().to_dict() == {"shape": 7, "texture": 3}
    assert (report / "tables" / "imagenet10_rates_top_1.tex").read_text().startswith(r"\begin")
