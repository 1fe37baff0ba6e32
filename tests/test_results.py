import re

import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import freq_shortcuts as fs
from freq_shortcuts.report.exhibit import Exhibit, latex
from freq_shortcuts.report.page import Report
from freq_shortcuts.tracking.metrics import metric_names
from freq_shortcuts.utils.folders import result_files, result_folder
from tests.known import seeded


@pytest.fixture(scope="module")
def saved(known_result, tmp_path_factory):
    return known_result.save(tmp_path_factory.mktemp("result")).parent


def test_a_saved_result_loads_whole(known_result, saved):
    loaded = fs.load(saved)
    for name in (
        "verdicts",
        "rates",
        "frequencies",
        "trials",
        "transfer",
        "confusion",
        "unfiltered_rates",
    ):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(known_result, name))
    for name in ("masks", "marks", "spectra", "adcs", "examples", "class_examples"):
        torch.testing.assert_close(getattr(loaded, name), getattr(known_result, name))
    assert torch.equal(loaded.scores.values, known_result.scores.values)
    assert loaded.about == known_result.about


def test_the_page_is_self_contained_and_names_stay_text(saved):
    page = (saved / "report.html").read_text(encoding="utf-8")
    assert "<b>x</b>" not in page and "&lt;b&gt;x&lt;/b&gt;" in page and "naïve, (50%)" in page
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert len(links) > 5 and all(link.startswith(("data:", "#")) for link in links)
    assert pd.read_csv(saved / "verdicts.csv")["class"][1] == "'=1+1"


def test_every_figure_has_a_pdf_and_its_numbers(saved):
    figures = list((saved / "figures").glob("*.png"))
    assert {f.stem for f in figures} == {
        "overview",
        "class_0",
        "confusion",
        "dfms",
        "adcs",
        "tuning",
    }
    assert all(f.with_suffix(end).stat().st_size for f in figures for end in (".pdf", ".csv"))


def test_a_page_of_many_classes_holds_smaller_copies_of_their_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("freq_shortcuts.report.page._MOST_LOSSLESS", 1)
    figure, noise = Figure(figsize=(2, 2)), torch.rand(32, 32, generator=seeded()).numpy()
    figure.add_subplot().imshow(noise, interpolation="bicubic")
    exhibits = [Exhibit(f"e{n}", "", "", pd.DataFrame(), figure, n) for n in (None, 0, 1)]
    whole, *compact = Report(None, exhibits)._write_exhibits(tmp_path).values()
    assert whole.startswith("data:image/png")
    assert all(c.startswith("data:image/webp") and len(c) < len(whole) / 3 for c in compact)
    assert len({path.read_bytes() for path in tmp_path.glob("figures/*.png")}) == 1


def test_names_stay_text_in_latex_and_metrics():
    assert r"50\% \& \$a\_ \\" in latex(pd.DataFrame({"class": ["50% & $a_"]}))
    names = ["a (1)", "a [1]", "A (1)", "../x", "=,+@%"]
    safe = metric_names(names)
    assert len({name.casefold() for name in safe.values()}) == len(names)
    assert all(re.fullmatch(r"\w[\w .-]*", name) for name in safe.values())


def write(folder, *names, fail=False):
    with result_folder(folder) as scratch:
        for name in names:
            (scratch / name).write_text(",".join(names))
        if fail:
            raise KeyboardInterrupt


def test_a_result_replaces_the_earlier_one_only_when_whole(tmp_path):
    write(tmp_path, "a", "b")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "a", fail=True)
    assert [path.read_text() for path in result_files(tmp_path)] == ["a,b", "a,b"]
    write(tmp_path, "a")
    assert {path.name for path in tmp_path.iterdir()} == {"a", "notes.txt", "manifest.json"}


def test_a_users_file_is_never_overwritten(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(fs.InputError, match="would overwrite: a"):
        write(tmp_path, "a")
    assert (tmp_path / "a").read_text() == "mine"
    with pytest.raises(fs.InputError, match="no finished result"):
        fs.load(tmp_path)
