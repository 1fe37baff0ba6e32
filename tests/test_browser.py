"""The report, as a browser shows it."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
import pytest
import torch
from PIL import Image
from selenium.webdriver.support.wait import WebDriverWait

import freq_shortcuts as fs
from tests import two_sites
from tests.test_inspection import listed
from tests.test_second_source import command
from tests.test_traces import roughness

NAMES = ["<b>x</b>", "=1+1", "naïve, (50%) $a_$"]
QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking".split()


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*QUIET, "disable-component-update", "disable-sync", *as_root):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def opened(browser, page, least=2):
    """The page's images must load, and it may ask for nothing but itself."""
    browser.get_log("performance")
    browser.get(page.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}
    assert not browser.get_log("browser")  # which would hold a request that the policy blocked
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert len(widths) >= least and min(widths, default=16) >= 16
    assert not browser.find_elements("css selector", "b, i, script")
    return [cell.text for cell in browser.find_elements("css selector", "td:first-child")]


def test_an_audit_shows_names_as_text_and_needs_no_network(browser, known_result, tmp_path):
    cells = opened(browser, known_result.save(tmp_path))
    assert cells[0] == NAMES[0] and set(cells[:3]) == set(NAMES)
    assert len(browser.find_elements("css selector", "h3 ~ .chart img")) >= 3


def test_only_a_shortcut_shows_a_severity_since_0_would_read_as_cured(
    browser, known_result, tmp_path
):
    opened(browser, known_result.save(tmp_path))
    rows = browser.find_elements("xpath", "//table[.//th='Severity']//tr[td]")
    cells = [[cell.text for cell in row.find_elements("tag name", "td")] for row in rows]
    assert {(row[1], bool(row[3])) for row in cells} == {("shortcut", True), ("none", False)}


def sized(browser, width, height):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


def smallest_label(browser, folder):
    """The height on the screen, in px, of text of 7 points in the figure that is shrunk most."""
    overview = browser.find_element("css selector", "#overview ~ .chart img")
    with Image.open(folder / "figures" / "overview.png") as figure:
        dots_an_inch = figure.info["dpi"][0]
    charts = [overview, *browser.find_elements("css selector", "body > .chart img")]
    scale = min(chart.size["width"] / chart.get_property("naturalWidth") for chart in charts)
    return 7 / 72 * dots_an_inch * scale


@pytest.fixture(scope="module")
def scanners(tmp_path_factory):
    """The audit and the inspection of a list whose column `<i>Scanner</i>` explains a blur."""
    images = listed(tmp_path_factory.mktemp("scanners"), 50)

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.stack([-3 * (roughness(x) + 7), x.mean((1, 2, 3))], 1)

    chosen = fs.open_images(images, classes=["cat", "left"])
    steps = {"size": 32, "mean": (0, 0, 0), "std": (1, 1, 1)}
    result = fs.audit(Model(), chosen, preprocessing=steps, class_map=[0, 1], paper=False)
    return result, fs.inspect(images)


def test_the_first_screen_says_whether_to_ship_why_the_cost_and_what_to_do(
    browser, scanners, tmp_path
):
    sized(browser, 1280, 720)
    assert "<i>scanner</i>" in opened(browser, scanners[0].save(tmp_path))
    summary = browser.find_element("id", "summary")
    parts = (
        "Don't ship",
        "a blur of about",
        "Estimated accuracy without",
        "Balance <i>scanner</i>",
    )
    assert all(part in summary.text for part in parts), summary.text
    assert summary.rect["y"] + summary.rect["height"] < 720
    assert len(summary.find_elements("tag name", "img")) == 3
    assert [h.text for h in browser.find_elements("css selector", "body > h2")][-1] == "Method"
    sized(browser, 375, 700)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    assert smallest_label(browser, tmp_path) >= 9
    assert not browser.find_element("id", "tuning").is_displayed()
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize("number", [0, 1])
def test_pictures_and_file_names_can_be_left_out(browser, scanners, tmp_path, number):
    found = scanners[number]
    if number:
        assert "<i>scanner</i>" in opened(browser, found.save(tmp_path))
        assert "secret" in browser.find_element("css selector", ".gallery").text
    opened(browser, found.save(tmp_path, pictures=False), least=0)
    assert not browser.find_elements("tag name", "figure")
    assert not any(b"secret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_a_comparison_does_too(browser, known_result, tmp_path):
    compared = fs.compare({"<script>": known_result, "_other": known_result})
    assert set(opened(browser, compared.save(tmp_path))[:3]) == set(NAMES)


@pytest.mark.slow
def test_a_thousand_classes_fit_on_a_short_page(browser, known_result, tmp_path):
    rows = [0, *[1] * 999]
    names = [f"class {n}" for n in range(1000)]
    verdicts = known_result.verdicts.iloc[rows].reset_index(drop=True)
    verdicts = verdicts.assign(label=range(1000), display_name=names, **{"class": names})
    many = replace(
        known_result,
        verdicts=verdicts,
        rates=pd.concat(
            known_result.rates.query("label == 0").assign(label=n) for n in range(1000)
        ),
        masks={"dfm": {top: m[rows] for top, m in known_result.masks["dfm"].items()}},
        adcs=known_result.adcs[rows],
        examples={0: known_result.examples[0]},
    )
    page = many.save(tmp_path)
    opened_rows = browser.get(page.as_uri()) or browser.find_elements(
        "css selector", "#verdicts tr"
    )
    assert len(opened_rows) == 51 and page.stat().st_size < 2e6
    assert "950 more classes: 950 none" in browser.find_element("tag name", "summary").text


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_images_are_labelled_on_the_page_and_the_same_command_reads_the_list(
    browser, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(two_sites, "NAMES", ["=left</script>", 'right, "ü"'])
    names = two_sites.NAMES
    test = dict(zip(two_sites.save("test", two_sites.TEST[0]), two_sites.TEST[1], strict=True))
    two_sites.listed("test.csv", test, test)
    truth = two_sites.deployment("the field/naïve, north") | two_sites.deployment(
        "the field/south", (15, 15), seed=2
    )
    given = "audit", "--images", "test.csv", "--model", "tests.two_sites:Fragile", *two_sites.FLAGS
    assert command(*given, "--shifted-images", "the field", "--out", "out").exit_code == 0
    asked = pd.read_csv("out/to_label.csv")["path"].tolist()
    page = tmp_path / "out" / "label.html"
    assert not any(word in page.read_text("utf-8") for word in ("predicted", "chance_wrong"))

    browser.get(page.as_uri())
    assert not browser.find_elements("css selector", "[aria-pressed=true]")
    for path in asked[:8]:
        browser.find_elements("css selector", "#classes button")[truth[path]].click()
    browser.refresh()
    assert "image 9 of 20. You have labelled 8" in browser.find_element("id", "progress").text
    keys = "s" + "".join(str(truth[path] + 1) for path in asked[9:])
    browser.find_element("tag name", "body").send_keys(keys)
    assert "labelled 19 and skipped 1" in browser.find_element("id", "progress").text
    (downloads := tmp_path / "Downloads").mkdir()
    behaviour = {"behavior": "allow", "downloadPath": str(downloads)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    browser.find_element("id", "save").click()
    saved = downloads / "labels.csv"
    WebDriverWait(browser, 30).until(lambda _: saved.exists())
    assert not browser.get_log("browser")

    again = command(*given, "--shifted-images", saved, "--out", "out")
    assert again.exit_code == 0, again.output
    shift = fs.load("out").shift
    labelled = shift.images[~shift.images["model_labelled"]].set_index("path")["class"]
    assert labelled.to_dict() == {path: names[truth[path]] for path in asked if path != asked[8]}
    assert (shift.n_rated, shift.outcome) == (130, "fails")
    assert shift.by_part["part"].tolist() == ["naïve, north", "south"]
    assert not set(shift.to_label["path"]) & set(asked)


def follow_links(browser, entry):
    """Clicks every link from the `entry` page on. Returns the files that each page links to."""
    targets = {}
    waiting = [entry]
    while waiting:
        page = waiting.pop()
        if page in targets:
            continue
        targets[page] = set()
        browser.get(page.as_uri())
        for number in range(len(browser.find_elements("tag name", "a"))):
            link = browser.find_elements("tag name", "a")[number]
            address = urlparse(link.get_property("href"))
            target = Path(url2pathname(address.path))
            assert address.scheme == "file" and target.is_file(), (page, address)
            if address.fragment:
                assert target == page and browser.find_elements("id", address.fragment)
                continue
            targets[page].add(target)
            if target.suffix == ".html":
                link.click()
                assert browser.current_url == target.as_uri()
                assert browser.find_element("tag name", "h1").text
                waiting.append(target)
                browser.back()
    return targets


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
def test_every_link_between_the_demos_pages_works(browser, project):
    cheap = "study=the demo #1,mitigation.classes=disc,mitigation.remedy=scatter,training.epochs=2"
    project.run("inspection", cheap, "--env", "demo")
    output = project.run("mitigation", cheap, "--env", "demo")
    endings = (".comparison", "", ".after", ".inspection")
    pages = [project.report(f"the demo #1{ending}") / "report.html" for ending in endings]
    entry = pages[0]
    assert output.splitlines()[-1].startswith("Start here")
    assert output.rstrip().endswith(str(entry))

    targets = follow_links(browser, entry)
    (model,) = targets[entry] - set(pages)
    assert model.parent == project.root / "data" / "06_models" / "the demo #1.after"
    assert {page: targets[page] - {model} for page in pages} == {
        page: set(pages) - {page} for page in pages
    }
    browser.get(entry.as_uri())
    assert str(model.relative_to(project.root)) in browser.find_element("id", "new_model").text
    assert len(fs.load(pages[1].parent).verdicts) == 4
    project.run("inspection", cheap, "--env", "demo")  # which may still replace its page


@pytest.mark.usefixtures("no_figures")
@pytest.mark.slow
@pytest.mark.parametrize("pictures", [True, False])
def test_every_link_works_in_a_folder_of_the_users_after_it_has_moved(
    browser, tmp_path, monkeypatch, pictures
):
    monkeypatch.chdir(tmp_path)
    two_sites.save("train", *two_sites.photos((40, 40), 5))
    two_sites.save("test", *two_sites.TEST)
    two_sites.deployment("field")
    given = "--train-images train --images test --shifted-images field --out secret".split()
    given += ["--model", "tests.two_sites:Fragile", "--mode", "refit", *two_sites.FLAGS]
    ran = command("mitigate", *given, *([] if pictures else ["--no-pictures"]))
    assert ran.output.rstrip().endswith(str(Path("secret/comparison/report.html").absolute()))
    out = Path("secret").rename(tmp_path / "moved")
    entry, before, after = (out / part / "report.html" for part in ("comparison", "", "after"))
    labelling = {out / "after" / "label.html"} if pictures else set()

    targets = follow_links(browser, entry)
    assert targets[entry] == {before, after, out / "after" / "weights.safetensors", *labelling}
    assert {entry, after} <= targets[before] and {entry, before} <= targets[after]
    for file in (before, out / "summary.md"):
        assert "freq-shortcuts mitigate`" not in file.read_text("utf-8").replace("</code>", "`")
    assert "Run `freq-shortcuts mitigate`" not in ran.output
    assert ("secret" in entry.read_text("utf-8")) == pictures
    browser.get(entry.as_uri())
    assert "different numbers of deployment images" in browser.find_element("id", "summary").text
