"""What a mended copy keeps of the originals, and what it must not."""

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageCms

import freq_shortcuts as fs
from freq_shortcuts.images.mending import LIST, mend
from freq_shortcuts.report.inspection_summary import inspection_summary
from tests.test_independence import STEPS
from tests.test_second_source import by_subject, cells, written
from tests.test_traces import QUICK

RAMP = np.linspace(0, 1, 24 * 24).reshape(24, 24)


def folders(root, **writers):
    for name, write in writers.items():
        (root / name).mkdir(parents=True)
        for number in range(3):
            write(root / name / str(number))
    return {"": fs.open_images(root)}


def png(values):
    return lambda path: path.with_suffix(".png").write_bytes(imagecodecs.png_encode(values))


def first_of(folder):
    return min(folder.iterdir())


@pytest.mark.parametrize("bands", [(), (3,)])
def test_twelve_bit_scans_keep_their_values(tmp_path, bands):
    scan = np.multiply.outer(4095 * RAMP, np.ones(bands)).astype(np.uint16)
    larger = scan.repeat(2, 0).repeat(2, 1)
    mend(folders(tmp_path / "scans", a=png(scan), b=png(larger)), tmp_path / "out")
    a, b = (imagecodecs.imread(first_of(tmp_path / "out" / name)) for name in "ab")
    np.testing.assert_array_equal(a, scan)
    np.testing.assert_allclose(b, scan, atol=30)


def test_twelve_bit_scans_become_as_bright_as_the_eight_bit_ones_beside_them(tmp_path):
    scan = (4095 * RAMP).astype(np.uint16)
    scan[-1, -1] = 65535  # a marker
    given = folders(tmp_path / "scans", a=png(scan), b=png((255 * RAMP).round().astype(np.uint8)))
    mend(given, tmp_path / "out")
    a, b = (np.asarray(Image.open(first_of(tmp_path / "out" / name)), int) for name in "ab")
    np.testing.assert_allclose(a, b, atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_no_profile_or_comment_of_one_class_is_kept(tmp_path, suffix):
    picture = Image.fromarray((255 * RAMP).astype(np.uint8)).convert("RGB")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()

    def saving(**options):
        return lambda path: picture.save(path.with_suffix(suffix), **options)

    given = folders(tmp_path / "in", a=saving(icc_profile=profile, comment="Site A"), b=saving())
    mend(given, tmp_path / "out")
    a, b = (first_of(tmp_path / "out" / name).read_bytes() for name in "ab")
    assert a == b


def test_the_list_keeps_the_users_columns_and_runs_no_formula(tmp_path):
    path = written(tmp_path / "in", *cells((0, 3, 0, 3)))
    table = pd.read_csv(path).assign(patient=list("pqrstu"), group="placebo", note="=1+1")
    table["finding"] = ["+ve"] * 3 + ["-ve"] * 3
    table.to_csv(path, index=False)
    given = fs.open_images(path, group_column="patient", label_column="finding")
    _, column = mend({"": given}, tmp_path / "out")
    cells_written = pd.read_csv(tmp_path / "out" / LIST).to_numpy().flatten()
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells_written)
    again = fs.open_images(tmp_path / "out" / LIST, group_column=column)
    assert (again.class_names, again.group_names) == (given.class_names, given.group_names)
    kept = again.columns[["group", "note", "original_label"]].iloc[0]
    assert kept.tolist() == ["placebo", "=1+1", "left"]


@pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
def test_files_that_show_a_source_are_a_doubt_that_mending_does_not_erase(tmp_path):
    def audit(images, **more):
        return fs.audit(
            by_subject, images, preprocessing=STEPS, paper=False, settings=QUICK, **more
        )

    def listed(name, counts, seed):
        given = cells(counts, seed, look=lambda x: x)
        return written(tmp_path / name, *given, quality=100, subsampling=0)

    raw = listed("raw", (24, 0, 0, 24), 0)
    doubted = audit(raw)
    assert set(doubted.verdicts["reason"]) == {"files"} and doubted.status == "unsure"
    assert "file format (100% are JPEG, and 0% of the others are)" in doubted._repr_markdown_()
    assert not audit(raw, shifted_images=listed("same", (10, 0, 0, 10), 1)).passes
    assert audit(raw, shifted_images=listed("crossed", (0, 10, 10, 0), 1)).passes

    mend({"": fs.open_images(raw)}, tmp_path / "mended")
    found = fs.inspect(tmp_path / "mended" / LIST)
    assert set(found.verdicts["verdict"]) == {"inconclusive"}
    assert not any(step.startswith("Train") for step in inspection_summary(found).steps)
    assert set(audit(tmp_path / "mended" / LIST).verdicts["reason"]) == {"files"}
