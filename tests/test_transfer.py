import pytest
import torch
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.images.renditions import open_ood_images
from tests.known import write_folders

MAPPING = {"a": "tabby cat", "b": "horse"}


def layout(root, kind):
    for style in ("art", "toy"):
        if kind == "class/rendition":
            write_folders(root, [f"Tabby_Cat/{style}", f"horse/{style}"], 2)
        elif kind == "rendition/class":
            write_folders(root / style, ["tabby-cat", "horse"], 2)
        else:
            prefix = f"{style}_" if kind == "prefix" else str(ord(style[0]))
            write_folders(root, ["tabby cat", "horse"], 2, prefix=prefix)
    return root


@pytest.mark.parametrize("kind", ["class/rendition", "rendition/class", "prefix", "flat"])
def test_every_layout_is_read(kind, tmp_path):
    found = open_ood_images(layout(tmp_path, kind), MAPPING).matched(["a", "b"])
    styles = ["unnamed"] * 4 if kind == "flat" else ["art", "toy"] * 2
    pairs = sorted(zip(found.files.labels.tolist(), found.renditions, strict=True))
    assert pairs == sorted((label, style) for label in (0, 1) for style in styles)
    for path, label in zip(found.files.paths, found.files.labels, strict=True):
        assert ("horse" in str(path.relative_to(tmp_path))) == (label == 1)


def test_a_missing_counterpart_is_named(tmp_path):
    with pytest.raises(fs.InputError, match="no folder of images for zebra"):
        open_ood_images(layout(tmp_path, "flat"), MAPPING | {"b": "zebra"}).matched(["a", "b"])


def test_transfer_rates_by_rendition_and_group(tmp_path):
    redness = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2, bias=False))
    redness[2].weight.data = torch.tensor([[-1.0, 0, 0], [1.0, 0, 0]])
    preprocessing = fs.Preprocessing(size=(16, 16), mean=(0.5,) * 3, std=(0.25,) * 3)
    write_folders(tmp_path / "ood" / "faithful", ["x", "y"], 3)
    write_folders(tmp_path / "ood" / "swapped", ["y", "x"], 3)
    (tmp_path / "map.csv").write_text("Class;OOD class;Group\r\na;x;Shape\r\nb;y;texture\r\n")
    result = fs.audit(
        fs.Classifier(redness, preprocessing, "redness"),
        write_folders(tmp_path / "images", "ab", 4),
        ood_images=tmp_path / "ood",
        ood_class_map=tmp_path / "map.csv",
    )
    rates = result.transfer.groupby("rendition")[["tpr", "fpr"]].mean()
    assert rates.to_dict("index") == {
        "(all)": {"tpr": 0.5, "fpr": 0.5},
        "faithful": {"tpr": 1, "fpr": 0},
        "swapped": {"tpr": 0, "fpr": 1},
    }
    assert set(result.transfer["filter"]) == {"unfiltered", "dfm"}
    assert set(result.transfer["group"]) == {"shape", "texture"}
