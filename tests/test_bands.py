"""Files of 16-bit colour or of many bands reach the model with all their values."""

import numpy as np
import png
import pytest
import tifffile
import torch
from PIL import Image, ImageOps
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.arguments import model_of
from freq_shortcuts.images.confounds import file_traits
from freq_shortcuts.images.decoding import read_whole
from freq_shortcuts.models.binding import bind_model_to_images, prepared
from tests.test_as_trained import QUICK, Nearest

UNSCALED = {"size": (8, 10), "mean": 0, "std": 1}


def tiles(bands, count=2, top=4096):
    return np.random.default_rng(0).integers(top, size=(count, 8, 10, bands), dtype=np.uint16)


def write_tiles(root, values, save, ending="tif"):
    for n, tile in enumerate(values):
        folder = root / "ab"[2 * n // len(values)]
        folder.mkdir(exist_ok=True)
        save(folder / f"{n}.{ending}", tile)
    return root


def as_bands(path, tile, **how):
    tifffile.imwrite(path, tile, photometric="minisblack", planarconfig="contig", **how)


def as_planes(path, tile):
    tifffile.imwrite(path, tile.transpose(2, 0, 1), photometric="minisblack", planarconfig=2)


def as_png(path, tile):
    png.from_array(tile.reshape(len(tile), -1), "RGB;16").save(path)


def as_ppm(path, tile):
    path.write_bytes(b"P6 10 8 65535\n" + tile.astype(">u2").tobytes())


def inputs(source, channels, **steps):
    preprocessing = fs.Preprocessing(
        size=(8, 10), mean=(0,) * channels, std=(1,) * channels, **steps
    )
    return fs.open_images(source).prepared(preprocessing).inputs().permute(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("bands", "save", "ending"),
    [
        (3, tifffile.imwrite, "tif"),
        (3, lambda path, tile: tifffile.imwrite(path, tile, compression="lzw"), "tif"),
        (3, as_png, "png"),
        (3, as_ppm, "ppm"),
        (2, as_bands, "tif"),
        (3, as_bands, "tif"),
        (4, tifffile.imwrite, "tif"),  # which marks the fourth band as alpha
        (13, lambda path, tile: as_bands(path, tile, byteorder=">", compression="zlib"), "tif"),
        (13, as_planes, "tif"),
        (5, tifffile.imwrite, "tif"),
        (5, lambda path, tile: tifffile.imwrite(path, tile.transpose(2, 0, 1)), "tif"),
        (5, lambda path, tile: as_bands(path, tile.astype(np.int16)), "tif"),
    ],
)
def test_every_value_is_divided_by_white(tmp_path, bands, save, ending):
    values = tiles(bands)
    write_tiles(tmp_path, values, save, ending)
    np.testing.assert_allclose(inputs(tmp_path, bands, white=4095), values / 4095, atol=1e-6)


@pytest.mark.parametrize("bands", [3, 6])
def test_an_array_keeps_its_depth_and_its_bands(tmp_path, bands):
    np.savez(tmp_path / "set.npz", images=tiles(bands).transpose(0, 3, 1, 2), labels=[0, 1])
    found = inputs(tmp_path / "set.npz", bands, white=4095)
    np.testing.assert_allclose(found, tiles(bands) / 4095, atol=1e-6)


def test_deep_colour_is_resized_and_made_grey_as_8_bits_are(tmp_path):
    values = tiles(3, top=256)
    for name, depth in (("shallow", values.astype(np.uint8)), ("deep", values * 257)):
        (tmp_path / name).mkdir()
        write_tiles(tmp_path / name, depth, tifffile.imwrite)
    steps = fs.Preprocessing(size=4, crop=0.7, mean=(0,), std=(1,))
    shallow, deep = (fs.open_images(tmp_path / name) for name in ("shallow", "deep"))
    found = deep.prepared(steps).inputs()
    torch.testing.assert_close(found, shallow.prepared(steps).inputs(), atol=1.5 / 255, rtol=0)
    assert set(file_traits(deep)["depth"]) == {"16-bit colour"}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_colour_is_turned_as_pillow_turns_a_picture(tmp_path, orientation):
    tile = tiles(3, top=256)[0]
    tifffile.imwrite(tmp_path / "1.tif", tile, extratags=[(274, "H", 1, orientation, True)])
    picture = Image.fromarray(tile.astype(np.uint8))
    picture.getexif()[274] = orientation
    assert np.array_equal(read_whole(tmp_path / "1.tif").values, ImageOps.exif_transpose(picture))


def test_the_models_answers_decide_the_white_of_colour_files(tmp_path):
    def loader(path):
        return torch.tensor(tifffile.imread(path) / 4095).float().permute(2, 0, 1)

    images = fs.open_images(write_tiles(tmp_path, tiles(3), tifffile.imwrite))
    model = fs.Classifier(Nearest(tmp_path, loader), fs.Preprocessing(**UNSCALED), "net")
    assert bind_model_to_images(model, images).binding.reading.white == 4095


def satellite_task(root, scale=1):
    """Band 5 is bright in class a, and band 6 in class b."""
    values = tiles(13, count=8, top=1000)
    values[:4, ..., 5] += 2000
    values[4:, ..., 6] += 2000
    return write_tiles(root, values * scale, as_bands)


def two_bands(channels, first):
    model = nn.Sequential(nn.Conv2d(channels, 2, 1, bias=False), nn.AdaptiveAvgPool2d(1))
    nn.init.zeros_(model[0].weight).data[[0, 1], [first, first + 1]] = 100
    return model


@pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
def test_a_model_of_13_bands_is_audited_on_their_files(tmp_path):
    result = fs.audit(two_bands(13, 5), satellite_task(tmp_path), preprocessing=UNSCALED, **QUICK)
    assert result.about["accuracy"] == 1


def answers(model, folder, preprocessing):
    source = fs.open_images(folder)
    model = model_of(model, source, False, preprocessing)
    return model(prepared(model, source).inputs()).flatten(1).argmax(1).tolist()


def test_the_advice_for_a_model_of_other_bands_works(tmp_path):
    def three_bands(values):
        return torch.from_numpy(values[..., 4:7] / 4095).permute(2, 0, 1)

    satellite_task(tmp_path)
    for model in (nn.Sequential(nn.Conv2d(1, 2, (8, 10))), two_bands(3, 1)):
        with pytest.raises(fs.InputError, match="bands is 13.*Set channels .* to 13.*transform"):
            fs.audit(model, tmp_path, preprocessing=UNSCALED)
    steps = {"channels": 13, "transform": three_bands}
    assert answers(two_bands(3, 1), tmp_path, steps) == [0] * 4 + [1] * 4


def test_the_advice_for_floats_of_an_unknown_scale_works(tmp_path):
    satellite_task(tmp_path, np.float32(0.5))
    with pytest.raises(fs.InputError, match=r"0\.tif.*outside 0 to 1.*Give a transform"):
        fs.audit(two_bands(13, 5), tmp_path, preprocessing=UNSCALED)
    steps = {"transform": lambda values: torch.from_numpy(values / 2000).permute(2, 0, 1)}
    assert answers(two_bands(13, 5), tmp_path, steps) == [0] * 4 + [1] * 4


@pytest.mark.parametrize("length", [6, 100, -20])
def test_a_damaged_file_of_bands_is_named(tmp_path, length):
    write_tiles(tmp_path, tiles(5), lambda path, tile: as_bands(path, tile, compression="zlib"))
    file = tmp_path / "a" / "0.tif"
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(fs.InputError, match=r"(?s)can't be read.*0\.tif"):
        inputs(tmp_path, 5)
