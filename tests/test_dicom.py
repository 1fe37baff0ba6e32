"""DICOM files, against the standard's formulas and against the same scans in other formats."""

from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
import torch
from PIL import Image
from pydicom import uid

import freq_shortcuts as fs
from freq_shortcuts.images.decoding import read_picture
from tests.known import scenes
from tests.test_traces import QUICK, blurred, roughness

SCAN = np.random.default_rng(0).integers(4096, size=(32, 32), dtype=np.uint16)
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def write(path, stored, meaning="MONOCHROME2", syntax=None, **header):
    file = pydicom.Dataset()
    file.SOPClassUID = uid.SecondaryCaptureImageStorage
    file.set_pixel_data(stored, meaning, 12)
    file.update(header)
    if syntax:
        file.compress(syntax)
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


WINDOW = {
    "RescaleSlope": 2,
    "RescaleIntercept": -1024,
    "WindowCenter": [40, 9],
    "WindowWidth": [400, 9],
}
WINDOWED = np.clip((2.0 * SCAN - 1024 - 39.5) / 399 + 0.5, 0, 1)


@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (SCAN, {}, SCAN / 4095),
        (SCAN, {"syntax": uid.RLELossless}, SCAN / 4095),
        (SCAN.astype(np.int16) - 2048, {}, SCAN / 4095),
        (SCAN, {"RescaleSlope": -1, "RescaleIntercept": 7}, 1 - SCAN / 4095),
        (SCAN, WINDOW, WINDOWED),
        (SCAN, WINDOW | {"meaning": "MONOCHROME1"}, 1 - WINDOWED),
    ],
)
def test_a_scan_is_read_as_a_viewer_shows_it(tmp_path, stored, options, shown):
    picture = read_picture(write(tmp_path / "IM0001", stored, **options))
    np.testing.assert_allclose(picture, shown, atol=1e-6)


def test_pydicoms_samples_open_or_are_refused():
    pictures, refused = {}, {}
    for path in SAMPLES.glob("*.dcm"):
        try:
            pictures[path.stem] = np.asarray(read_picture(path))
        except ValueError as error:
            refused[path.stem] = str(error)
    for name in ("RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"):
        np.testing.assert_array_equal(pictures[f"MR_small_{name}"], pictures["MR_small"])
    plain, lossy = (pictures[f"SC_rgb_{name}"].astype(int) for name in ("rle", "jpeg_dcmtk"))
    assert np.abs(plain - lossy).mean() < 3 and pictures["examples_palette"].shape[2] == 3
    assert "no picture" in refused["rtplan"] and "15 frames" in refused["rtdose"]


def test_the_header_gives_groups_and_columns_and_a_faulty_file_is_named(tmp_path):
    for n in range(8):
        write(
            tmp_path / "ab"[n // 4] / f"{n}.dcm",
            SCAN,
            PatientID=f"p{n // 2}",
            Manufacturer="XY"[n // 4],
        )
    images = fs.open_images(tmp_path)
    assert images.groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert images.columns.to_dict("list") == {"device": list("XXXXYYYY")}
    (tmp_path / "a" / "cut.dcm").write_bytes((tmp_path / "a" / "0.dcm").read_bytes()[:-99])
    with pytest.raises(fs.InputError, match="cut.dcm"):
        fs.open_images(tmp_path).prepared(fs.Preprocessing(size=8, mean=0, std=1))


class Smoothness(torch.nn.Module):
    def forward(self, x):
        return -4 * (roughness(x)[:, None] + 6.5)


@pytest.mark.slow
def test_the_same_scans_give_the_same_findings_in_every_format(tmp_path):
    images, labels = scenes(2, 40)
    images[labels == 1] = blurred(images[labels == 1])
    scans = (4095 * images[:, 0]).round().numpy().astype(np.uint16)
    for number, (scan, label) in enumerate(zip(scans, labels.tolist(), strict=True)):
        write(tmp_path / "dcm" / "ab"[label] / f"{number:02}.dcm", scan)
        for kind in ("png", "tif"):
            (folder := tmp_path / kind / "ab"[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(scan).save(folder / f"{number:02}.{kind}")
    options = {"paper": False, "settings": QUICK}
    steps = {"size": 32, "mean": 0, "std": 1, "white": 4095}
    first, *others = (
        fs.audit(Smoothness(), tmp_path / kind, preprocessing=steps, **options)
        for kind in ("dcm", "png", "tif")
    )
    tensors = torch.from_numpy(scans.astype(np.float32))[:, None] / 4095
    direct = fs.audit(Smoothness(), tensors, labels, class_names="ab", **options)
    assert list(first.verdicts["verdict"]) == ["shortcut"] * 2
    for other in others:
        pd.testing.assert_frame_equal(other.findings, first.findings, atol=1e-4)
    columns = ["class", "edit", "lost", "drawn_in"]
    pd.testing.assert_frame_equal(direct.findings[columns], first.findings[columns], atol=0.06)
