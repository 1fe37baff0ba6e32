"""kedro-viz and the MLflow UI tell the truth about several runs, as a browser shows them."""
# ruff: noqa: F811

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest
from selenium.webdriver.support.ui import WebDriverWait

import freq_shortcuts as fs
from tests import two_sites
from tests.project import ROOT, TINY, Project
from tests.test_browser import browser, sized  # noqa: F401
from tests.test_interfaces import LAPTOP, offline, served, shows, texts  # noqa: F401
from tests.test_previews import picture_of, reason_of

pytestmark = pytest.mark.slow
DEPLOYMENT = {
    "reference_model",
    "shifted_predictions",
    "reference_features",
    "shift_estimate",
    "shift_by_part",
    "shift",
}
FILTERING = {"filtered_sets", "confusion", "filtered_rates", "relative_confusion"}
PAPER = {"adcs", "dfms", "dfm_rates"}
NEVER_STORED = {"chosen_images", "checkpoint", "command", "first_report"}
# What the panel of the selected dataset shows: a table, or the content of a PNG file.
SHOWN_PREVIEW = """
const panel = document.querySelector('.pipeline-metadata');
if (panel?.querySelector('.pipeline-metadata__title')?.textContent !== arguments[0]) return null;
const picture = panel.querySelector('img.pipeline-metadata__plot-image');
if (picture) return picture.naturalWidth ? picture.src.split(',')[1] : null;
const rows = [...panel.querySelectorAll('tr')].map(r => [...r.cells].map(c => c.textContent));
return rows.length ? {columns: rows[0], data: rows.slice(1)} : null;
"""
CLICK_NODE = """
document.querySelector(`.pipeline-node[data-id="${arguments[0]}"]`)
    .dispatchEvent(new MouseEvent('click', {bubbles: true}));
"""


@pytest.fixture(scope="module")
def own_inputs(tmp_path_factory):
    """The parameters of an audit of a user's model, with unlabelled images from two sites."""
    folder = tmp_path_factory.mktemp("images")
    two_sites.save(folder / "test", *two_sites.TEST)
    two_sites.deployment(folder / "field/north", (15, 15))
    two_sites.deployment(folder / "field/south", (15, 15), seed=2)
    return (
        f"study=field,images={folder}/test,shifted_images={folder}/field,"
        "model=tests.two_sites:Fragile,preprocessing={size: 32, channels: 3, mean: 0, std: 1},"
        "reference_model=tests.two_sites:Tiny,reference_size=32,"
        "audit.paper=false,audit.illustrated=0"
    )


@pytest.fixture(scope="module")
def studies(tmp_path_factory, empty_store, own_inputs):
    """A project in which `demo` has run, and then `field`, each in a process of its own."""
    project = Project(tmp_path_factory.mktemp("studies") / "project")
    shutil.copy(empty_store, project.root)
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    kedro_run = [Path(sys.executable).with_name("kedro"), "run", "--params"]
    for arguments in ([TINY], [own_inputs, "--pipeline", "shortcut_analysis"]):
        subprocess.run([*kedro_run, *arguments], cwd=project.root, env=environment, check=True)
    return project


def kedro_viz(project, *flags):
    return served(project.root, 24300, "kedro", "viz", "run", "--no-browser", *flags)


def answer(address, path):
    with urlopen(f"{address}/api/{path}") as response:
        return json.load(response)


def previews_shown(browser, address):
    """Click every dataset of every pipeline, and return its preview and its count of rows."""
    previews = {}
    counts = {}
    for pipeline in answer(address, "main")["pipelines"]:
        nodes = answer(address, f"pipelines/{pipeline['id']}")["nodes"]
        unseen = [node for node in nodes if node["type"] == "data" and node["name"] not in previews]
        if unseen:
            browser.get(f"{address}/?pid={pipeline['id']}&expandAllPipelines=true")
        for node in unseen:
            name = node["name"]
            texts(browser, f".pipeline-node[data-id='{node['id']}']")
            browser.execute_script(CLICK_NODE, node["id"])
            previews[name] = WebDriverWait(browser, 60, 0.05).until(
                lambda _, name=name: browser.execute_script(SHOWN_PREVIEW, name),
                f"{name} shows nothing",
            )
            counts[name] = texts(browser, "[data-test=metadata-stats-value-rows]")[0]
    return previews, counts


def reasons_in(previews):
    """Return the reasons by dataset. Each must be made of whole sentences."""
    reasons = {name: reason for name in previews if (reason := reason_of(previews[name]))}
    for name, reason in reasons.items():
        assert re.fullmatch(r"[A-Z].{20,}\.", reason), name
        assert "can't be read" not in reason, name
        assert "had nothing to put" not in reason, name
    return reasons


def column(table, name):
    return [row[table["columns"].index(name)] for row in table["data"]]


def check_tables_and_statuses(browser, address, project, study, previews, counts):
    """The verdicts and the row counts must be the study's, and no node may look skipped."""
    verdicts = fs.load(project.report(study)).verdicts
    for name in ("verdicts", "verdict_result", "audit_result"):
        shown = zip(column(previews[name], "class"), column(previews[name], "verdict"), strict=True)
        assert dict(shown) == verdicts.set_index("class")["verdict"].to_dict()
    for name in ("verdicts", "observations", "trials"):
        stored = pd.read_parquet(project.root / f"data/07_model_output/{study}/{name}.parquet")
        assert int(counts[name].replace(",", "")) == len(stored)
    browser.get(f"{address}/workflow")
    statuses = texts(browser, ".pipeline-node--task .pipeline-node__details-status-group")
    nodes = answer(address, "main")["nodes"]
    assert len(statuses) == sum(node["type"] == "task" for node in nodes)
    assert {status.lower() for status in statuses} == {"status:success"}


def test_kedro_viz_opens_the_last_study_and_each_dataset_shows_it_or_says_why_not(studies, browser):
    with kedro_viz(studies) as address:
        previews, counts = previews_shown(browser, address)
        check_tables_and_statuses(browser, address, studies, "field", previews, counts)
    reasons = reasons_in(previews)
    assert PAPER | FILTERING | NEVER_STORED | {"training_history"} <= set(reasons)
    assert not (DEPLOYMENT | {"own_images", "own_model", "images", "report"}) & set(reasons)
    assert all("audit.paper is false" in reasons[name] for name in PAPER)
    assert column(previews["own_images"], "images") == ["80", "60"]
    assert column(previews["reference_features"], "images") == ["80", "60"]
    assert column(previews["shift_by_part"], "part") == ["north", "south"]
    assert column(previews["shift_estimate"], "class") == two_sites.NAMES
    assert set(picture_of(previews["images"]).info["Description"].split()) == {"left", "right"}


def test_kedro_viz_opens_an_earlier_study_by_name_with_its_own_counts(studies, browser):
    with kedro_viz(studies, "--params", "study=demo", "--pipeline", "__default__") as address:
        previews, counts = previews_shown(browser, address)
        check_tables_and_statuses(browser, address, studies, "demo", previews, counts)
    reasons = reasons_in(previews)
    not_given = {"own_images", "own_model", "ood_images", "baseline"}
    assert set(reasons) - {"differences"} == DEPLOYMENT | NEVER_STORED | not_given
    assert all(reasons[name].startswith("No deployment images") for name in DEPLOYMENT)
    assert {"B13", "low_pass"} <= set(
        picture_of(previews["filtered_sets"]).info["Description"].split()
    )
    for sentence in column(previews["differences"], "difference"):
        assert re.fullmatch(r"[A-Z].*\.", sentence)


def test_the_thresholds_on_an_mlflow_run_are_those_that_it_used(project, own_inputs, browser):
    budgets = [f"audit.tuning.trials=60,audit.tuning.false_alarms={share}" for share in (0.01, 0.4)]
    replay = (f"{budgets[1]},audit.thresholds.far=9", "--from-nodes", "judge")
    used = []
    links = []
    for changes, *flags in ([budgets[0]], [budgets[1]], replay):
        output = project.run("shortcut_analysis", f"{own_inputs},{changes}", *flags)
        used.append(fs.load(project.report("field")).about["thresholds"])
        links.append(re.search(r"http://127.0.0.1:5000(\S+)", output)[1])
    assert used[0] != used[1] != used[2]
    runs = project.runs()[::-1]

    with served(project.root, 24400, "mlflow", "ui", "--workers", "1") as address:
        for run, link, thresholds in zip(runs, links, used, strict=True):
            browser.get(address + link)
            assert shows(browser, run.info.run_name, "Model registry")
            if run is runs[0]:
                texts(browser, button := "button[aria-label='Close']")  # of MLflow's assistant
                browser.find_element("css selector", button).click()
            assert shows(browser, run.data.tags["headline"], "thresholds/verdict/false_alarms")
            assert thresholds_shown(browser) == {name: [thresholds[name]] for name in thresholds}
        details = browser.find_element("xpath", "//*[text()='About this run']").rect
        assert details["x"] < LAPTOP[0] - 400

        ids = json.dumps([run.info.run_id for run in runs])
        browser.get(f'{address}/#/compare-runs?runs={ids}&experiments=["1"]')
        assert shows(browser, "Comparing 3 Runs", "audit.thresholds.far")
        compared = thresholds_shown(browser)
    for name in used[0]:
        values = [thresholds[name] for thresholds in used]
        assert compared.get(name, values[:1] * 3) == values  # MLflow may hide equal ones


def thresholds_shown(browser):
    """Return the values in each row of the page's tables that is a threshold, by its name."""
    script = """return [...document.querySelectorAll('tr, [role=row]')]
        .map(row => [...row.children].map(cell => cell.textContent.trim()))"""
    prefix = "audit.thresholds."
    return {
        name.removeprefix(prefix): [float(value) for value in values]
        for name, *values in filter(None, browser.execute_script(script))
        if name.startswith(prefix)
    }
