"""What the pages and a notebook show: examples, the paper's table, and comparisons."""

import re
from dataclasses import replace

import pandas as pd
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.paper.masks import unfiltered_rates
from freq_shortcuts.report.comparison_exhibits import comparison_report
from freq_shortcuts.report.comparison_summary import accuracy_table, deployment_table
from freq_shortcuts.report.exhibit import latex
from freq_shortcuts.report.paper_table import paper_table, table_of_several
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.report.words import WITHOUT_THE_SHORTCUT
from freq_shortcuts.results import LabelResults
from tests import two_sites
from tests.test_released import RELEASED

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def green():
    return two_sites.audit(two_sites.Robust(), None, reference_model=None, settings={})


@pytest.fixture(scope="module")
def approximate(known_result):
    return replace(known_result, scores=replace(known_result.scores, method="gradient"))


def examples_on(page):
    section = page.read_text("utf-8").partition('id="examples"')[2].partition("<h2")[0]
    return section.count("<img")


def test_a_green_report_shows_each_class_and_the_confusion_matrix(green, tmp_path):
    assert green.passes
    assert examples_on(green.save(tmp_path)) == 8
    counts = pd.read_csv(tmp_path / "figures" / "confusion.csv")
    assert counts.to_numpy().tolist() == [["left", "left", 40], ["right", "right", 40]]
    assert not green.without_pictures().class_examples


def test_an_earlier_result_shows_the_one_image_that_it_has_of_a_class(green, tmp_path):
    earlier = replace(green, class_examples={}, confusion=pd.DataFrame())
    assert examples_on(earlier.save(tmp_path)) == 2


@pytest.fixture(scope="module")
def found():
    """An inspection of images of which the last is a copy of the first, in another class."""
    images, labels = two_sites.photos((6, 6), 0)
    images[-1] = images[0]
    return fs.inspect(images, labels, class_names=["<b>x</b>", "right"])


def test_an_inspection_shows_each_class_and_its_copies_unless_it_has_no_pictures(found, tmp_path):
    images, _ = two_sites.photos((6, 6), 0)
    ((copy, original),) = found.copy_pictures
    assert torch.equal(copy, original)
    assert torch.corrcoef(torch.stack([copy.flatten(), images[0].flatten()]))[0, 1] > 0.99
    page = found.save(tmp_path)
    assert examples_on(page) == 8
    assert 'alt="The copy"' in page.read_text("utf-8")
    assert "1 image repeats" in page.read_text("utf-8")
    assert "<img" not in found.save(tmp_path, pictures=False).read_text("utf-8")


def test_unfiltered_rates_count_the_models_predictions():
    labels = torch.arange(2).repeat_interleave(10)
    predicted = torch.tensor([0] * 8 + [1] * 2 + [0] * 1 + [1] * 9)
    images = replace(ImageSet.of(torch.zeros(20, 1, 8, 8), labels), logits=torch.eye(2)[predicted])
    rates = unfiltered_rates(images, seed=0)
    assert rates[["tpr", "fpr"]].to_numpy().tolist() == [[0.8, 0.1], [0.9, 0.2]]


def test_the_papers_table_is_from_one_sample_whose_size_it_gives(known_result):
    kept = known_result.rates.query("control == 'none' and filter == 'kept'")
    rates = pd.concat([kept, known_result.unfiltered_rates])
    sizes = rates[["label", "n_images", "n_others"]].drop_duplicates()
    assert sizes["label"].tolist() == [0, 1, 2]
    table = paper_table(known_result)
    assert table["images"].tolist() == ["25 / 25"] * 3
    assert table["unfiltered"][0] == "1.00 / 0.00"
    assert "unfiltered" not in paper_table(replace(known_result, unfiltered_rates=pd.DataFrame()))


def test_approximate_scores_are_marked_in_figures_and_latex(known_result, approximate):
    for draw in (fs.plot.dfms, fs.plot.filtered):
        assert draw(known_result).get_suptitle() == ""
        title = draw({"a": known_result, "b": approximate}).get_suptitle()
        assert title == "Approximate scores: b (gradient)"
    assert "approximate" not in latex(paper_table(known_result))
    assert r"top 5\% (approximate)" in latex(paper_table(approximate))


def test_a_comparison_has_the_papers_table_for_each_model(known_result, approximate):
    compared = fs.compare({"a": known_result, "b": approximate})
    name = known_result.class_names[0]
    cells = table_of_several(compared.dfm_rates, [name]).set_index(["model", "filter", "rate"])[
        name
    ]
    assert cells["a", "", "images"] == "25 / 25"
    assert cells["a", "unfiltered", "FPR"] == "0.00"
    tpr = known_result.rates.query("label == 0 and top == 0.05")["tpr"].iloc[0]
    assert cells["a", "top 5%", "TPR"].startswith(f"{tpr:.2f}")
    assert cells["b", "top 5% (approximate)", "TPR"] == cells["a", "top 5%", "TPR"]
    exhibits = {exhibit.name: exhibit for exhibit in comparison_report(compared).exhibits}
    assert "b (gradient)" in exhibits["dfms"].figure.get_suptitle()
    assert "dfm_rates" in exhibits


@pytest.mark.slow
def test_a_comparison_shows_the_deployment_images_the_gain_and_every_change():
    images, labels = two_sites.photos((30, 30), 1, blur=True)
    results = {}
    for name, model, step in (("old", two_sites.Fragile(), 1), ("new", two_sites.Robust(), 2)):
        shifted = torch.utils.data.TensorDataset(images[::step], labels[::step])
        how = {"shifted_images": shifted, "paper": False, "settings": two_sites.QUICK}
        results[name] = fs.audit(model, *two_sites.photos((12, 12), 0), **how)
    compared = fs.compare(results)
    assert "deployment images (old: 60, new: 30)" in compared.caveats()[0]
    table = deployment_table(compared)
    assert table["Outcome"].tolist() == ["fails", "holds"]
    assert table["Gain"][1].startswith(f"{100 * compared.proof.gain.value:+.0f} points (")
    accuracy = accuracy_table(compared)
    assert set(accuracy["Images"]) == {"test images"}  # no second figure for the deployment images
    assert accuracy["Change"][::2].tolist() == ["baseline"]
    assert accuracy["Change"][1::2].str.contains("points").all()


def test_a_page_explains_the_accuracy_without_the_shortcut_only_where_it_shows_it(
    known_result, green, tmp_path
):
    deployed = fs.load(RELEASED / "format_5" / "before")
    pages = {
        "shortcut": known_result,
        "green": green,
        "deployed": deployed,
        "compared": fs.compare({"old": known_result, "new": known_result}),
        "compared in deployment": fs.compare({"old": deployed, "new": deployed}),
    }
    explained = []
    for name, result in pages.items():
        result.save(tmp_path / name)
        page = (tmp_path / name / "report.html").read_text("utf-8")
        assert ("“Without the shortcut” means" in page) == (f"{WITHOUT_THE_SHORTCUT}:" in page)
        explained.append("“Without the shortcut” means" in page)
    assert any(explained) and not all(explained)


def test_an_audit_within_a_mitigation_does_not_advise_one(known_result):
    assert "freq-shortcuts mitigate" in str(audit_summary(known_result).steps)
    assert "freq-shortcuts mitigate" not in str(audit_summary(known_result, in_mitigation=True))


def test_every_result_is_html_in_a_notebook_and_names_stay_text(known_result, found):
    name = known_result.class_names[0]
    results = [
        known_result,
        fs.compare({"before": known_result, name: known_result}),
        found,
        LabelResults({name: known_result}, labels=(name,)),
    ]
    for result in results:
        html = result._repr_html_()
        assert "<table>" in html and "&lt;b&gt;x&lt;/b&gt;" in html
        assert not re.search(r"<b>|<script|<style|href=|src=\"(?!data:)", html)
    assert "ship this model yet" in known_result._repr_html_()
