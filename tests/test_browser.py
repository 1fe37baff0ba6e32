"""The report, as a browser shows it."""

import json
import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import freq_shortcuts as fs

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


def opened(browser, page):
    """The page's images must load, and it may ask for nothing but itself."""
    browser.get_log("performance")
    browser.get(page.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}
    assert not browser.get_log("browser")  # which would hold a request that the policy blocked
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert len(widths) >= 2 and min(widths) > 100
    assert not browser.find_elements("css selector", "b, script")
    return [cell.text for cell in browser.find_elements("css selector", "td:first-child")]


def test_an_audit_shows_names_as_text_and_needs_no_network(browser, known_result, tmp_path):
    cells = opened(browser, known_result.save(tmp_path))
    assert cells[0] == NAMES[0] and set(cells[:3]) == set(NAMES)
    assert len(browser.find_elements("css selector", "h3 ~ img")) >= 3


def test_a_comparison_does_too(browser, known_result, tmp_path):
    compared = fs.compare({"<script>": known_result, "_other": known_result})
    assert set(opened(browser, compared.save(tmp_path))[:3]) == set(NAMES)


def test_a_thousand_classes_fit_on_a_short_page(browser, known_result, tmp_path):
    rows = [0, *[1] * 999]
    names = [f"class {n}" for n in range(1000)]
    verdicts = known_result.verdicts.iloc[rows].reset_index(drop=True)
    verdicts = verdicts.assign(label=range(1000), display_name=names, **{"class": names})
    many = replace(
        known_result,
        verdicts=verdicts,
        rates=pd.concat(known_result.rates.query("label == 0").assign(label=n) for n in range(20)),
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
