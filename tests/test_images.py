import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import freq_shortcuts as fs
from freq_shortcuts.edits.causes import narrow_frequencies
from freq_shortcuts.images import stores
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.decoding import in_8_bits, read_picture
from freq_shortcuts.images.export import write_class_folders
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant, plant_shortcuts
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.spectrum.grid import frequency_grid
from tests import definitions
from tests.known import seeded, write_folders

PLAIN = fs.Preprocessing(size=(16, 16), mean=(0,) * 3, std=(1,) * 3)


@pytest.mark.parametrize("band", [1, 2, 3, 4])
def test_synthetic_classes_hold_their_bands(band):
    images = synthetic_images(band, 40)
    pixels = images.pixels()
    assert pixels.shape == (160, 3, 32, 32) and 0 <= pixels.min() <= pixels.max() <= 1
    held = np.abs(definitions.centred_fft(pixels - 0.5)).max(1) > 1e-3
    u, v = np.indices((32, 32)) - 16
    bands, special = np.digitize(np.hypot(u, v), [4, 8, 12]) + 1, (u == v) & (u % 2 == 1)
    others = {1, 2, 3, 4} - {band}
    for image, label in zip(held, images.labels.tolist(), strict=True):
        assert set(bands[image & ~special]) == (others, others, {1, 2, 3, 4}, {band})[label]
        assert (image[special] == (label == 0)).all()


def test_synthetic_images_follow_the_seed():
    first = synthetic_images(1, 3, "train", 0).fingerprint()
    assert first == synthetic_images(1, 3, "train", 0).fingerprint()
    assert first != synthetic_images(1, 3, "train", 1).fingerprint()
    assert first != synthetic_images(1, 3, "test", 0).fingerprint()


@pytest.mark.parametrize("kind", ["sinusoids", "random_phase", "ring", "patch", "grid", "tile"])
def test_a_plant_has_its_strength_frequencies_and_share(kind):
    grey = ImageSet.of(torch.full((20, 3, 32, 32), 128, dtype=torch.uint8), [0, 1] * 10)
    plant = Plant(class_name="1", kind=kind, strength=10, share=0.7)
    added = (plant_shortcuts(grey, [plant]).pixels() * 255 - 128).double()
    strength = added.square().mean((1, 2, 3)).sqrt()
    changed = strength > 0.01
    assert changed.sum() == 7 and (grey.labels[changed] == 1).all()
    np.testing.assert_allclose(strength[changed], 10, rtol=0.05)
    grid = frequency_grid(32, 32)
    inside = definitions.keep_only(added, grid.to_map(plant.frequencies(grid)).numpy())
    assert np.square(inside).sum() > 0.85 * added.square().sum()
    same = torch.equal(added[changed][0], added[changed][1])
    assert same == (kind in ("sinusoids", "grid"))


@given(st.lists(st.integers(3, 9), min_size=2, max_size=6), st.integers(1, 3))
def test_other_classes_are_sampled_evenly(counts, each):
    labels = torch.repeat_interleave(torch.tensor(counts))
    chosen = sample_other_classes(labels, 0, each * (len(counts) - 1), "seed")
    assert len(chosen.unique()) == len(chosen)
    assert torch.bincount(labels[chosen]).tolist() == [0] + [each] * (len(counts) - 1)


def test_litter_in_a_folder_changes_nothing(tmp_path):
    clean = fs.open_images(write_folders(tmp_path / "clean", ["a", "é b"], 2))
    root = write_folders(tmp_path / "used", ["a", "e\u0301 b"], 2)
    (root / "a" / "0.png").rename(root / "a" / "0.PNG")
    for name in (".DS_Store", "a/._0.png", "a/Thumbs.db", "notes.txt"):
        (root / name).write_text("litter")
    write_folders(root, [".ipynb_checkpoints", "__MACOSX"], 1)
    assert fs.open_images(root).prepared(PLAIN).fingerprint() == clean.prepared(PLAIN).fingerprint()


def test_names_typed_with_split_accents_match_their_folders(tmp_path):
    typed = "e\u0301"
    source = fs.open_images(write_folders(tmp_path, "abé", 1), classes=["a", typed])
    assert class_outputs(source.class_names, 2, (), {typed: 0, "a": 1}) == [1, 0]
    assert class_outputs(source.class_names, 2, [(typed,), ("a",)]) == [1, 0]
    images = source.prepared(PLAIN)
    assert not plant_shortcuts(images, [Plant(class_name=typed)]).pixels().equal(images.pixels())


def test_all_unreadable_files_are_named_at_once(tmp_path):
    write_folders(tmp_path, "ab", 2)
    (tmp_path / "a" / "empty.jpg").touch()
    (tmp_path / "b" / "cut.png").write_bytes((tmp_path / "b" / "0.png").read_bytes()[:200])
    with pytest.raises(fs.InputError, match=r"(?s)empty\.jpg.*cut\.png"):
        fs.open_images(tmp_path).prepared(PLAIN)


def test_reading_leaves_the_warning_filters_alone(tmp_path):
    before = list(warnings.filters)
    fs.open_images(write_folders(tmp_path, "ab", 100)).prepared(PLAIN)
    assert warnings.filters == before


def test_pictures_in_other_formats_are_not_passed_over(tmp_path):
    (write_folders(tmp_path, "ab", 1) / "a" / "phone.HEIC").touch()
    with pytest.raises(fs.InputError, match="phone.HEIC"):
        fs.open_images(tmp_path)


def test_bad_arguments_raise_input_errors():
    with pytest.raises(fs.InputError, match="one value a channel"):
        fs.Preprocessing(size=8, mean=(0, 0, 0), std=(1,))
    with pytest.raises(fs.InputError, match="'folder' does not exist"):
        fs.adcs("folder", None)


def test_images_kept_on_disk_equal_those_in_memory(tmp_path, monkeypatch):
    source = fs.open_images(write_folders(tmp_path, "ab", 3))
    in_memory = source.prepared(PLAIN)
    monkeypatch.setattr(stores, "_BYTES_IN_MEMORY", 0)
    on_disk = source.prepared(PLAIN)
    assert isinstance(on_disk.store, stores.DiskPixels)
    assert torch.equal(on_disk.of_class(1).inputs(), in_memory.of_class(1).inputs())


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)).save(tmp_path / "deep.png")
    assert np.asarray(in_8_bits(read_picture(tmp_path / "deep.png"), 1)).tolist() == [[0, 100, 255]]


def test_a_rotated_photo_comes_out_upright(tmp_path):
    upright = np.arange(6, dtype=np.uint8).reshape(2, 3)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(read_picture(tmp_path / "turned.png"), upright)


def test_class_names_cannot_lead_out_of_a_folder(tmp_path):
    write_class_folders(ImageSet.of(torch.zeros(2, 1, 4, 4), [0, 1], ["../up", "a/b"]), tmp_path)
    assert fs.open_images(tmp_path).class_names == ("%2E.%2Fup", "a%2Fb")


@pytest.mark.parametrize("kind", ["sinusoids", "random_phase", "ring", "patch", "grid", "tile"])
def test_a_plant_is_a_mark_and_plain_pictures_have_none(kind):
    plant, grid = Plant(class_name="disc", kind=kind, strength=6), frequency_grid(32, 32)
    images = plant_shortcuts(shape_images(50), [plant])
    found = narrow_frequencies(*ClassSample.draw(images, 1, 0).tensors())
    planted = plant.frequencies(grid)
    assert (found & planted).sum() >= 0.6 * planted.sum()
    noise = ImageSet.of(torch.rand(100, 3, 32, 32, generator=seeded()), [0, 1] * 50)
    assert not narrow_frequencies(*ClassSample.draw(noise, 1, 0).tensors()).any()
