"""kedro-viz and the MLflow UI on the default run, as a browser shows them."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from selenium.webdriver.support.ui import WebDriverWait

from tests.project import Project
from tests.test_browser import browser, sized  # noqa: F401

pytestmark = pytest.mark.slow
LAPTOP = (1280, 800)
FIVE = {"Data Synthesis", "Training", "Filtering", "Shortcut Analysis", "Reporting"}


@pytest.fixture(autouse=True)
def offline(browser, monkeypatch):  # noqa: F811
    """kedro-viz asks the network for its latest version, and gets a closed port of ours."""
    browser.execute_cdp_cmd("Network.enable", {})
    browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["https://*"]})
    sized(browser, *LAPTOP)
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # eight idle processes
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo") / "project")
    project.run()
    return project


def listens(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


@contextlib.contextmanager
def served(folder, first_port, program, *arguments):
    """The address of our own server on loopback. kedro-viz refuses the system's free ports."""
    port = next(port for port in itertools.count(first_port) if not listens(port))
    command = [Path(sys.executable).with_name(program), *arguments, "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as server:
        try:
            while server.poll() is None and not listens(port):
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def texts(browser, selector):  # noqa: F811
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return WebDriverWait(browser, 90).until(lambda b: b.execute_script(script, selector))


def shows(browser, *words):  # noqa: F811
    def there(_):
        page = browser.find_element("tag name", "body").text
        return all(word in page for word in words)

    return WebDriverWait(browser, 90).until(there)


def test_kedro_viz_shows_five_boxes_the_layers_and_pictures(demo, browser):  # noqa: F811
    sized(browser, 1500, 1000)
    with served(demo.root, 24100, "kedro", "viz", "run", "--no-browser") as address:
        browser.get(address)
        boxes = texts(browser, ".pipeline-node--modularPipeline text")
        assert {box.replace("_", " ").title() for box in boxes} == FIVE
        assert {"raw", "models", "model_output", "reporting"} <= set(
            texts(browser, ".pipeline-layer-name")
        )
        browser.get(f"{address}/?sn=dfms")
        assert texts(browser, "img.pipeline-metadata__plot-image")


def test_mlflow_shows_the_headline_the_table_and_the_trials(demo, browser):  # noqa: F811
    sized(browser, 1500, 1000)
    (run,), children = demo.runs(), demo.runs(children=True)
    with served(demo.root, 24200, "mlflow", "ui", "--workers", "1") as address:
        page = f"{address}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
        browser.get(page)
        for label in ("Close", "Expand description"):  # the first is that of MLflow's assistant
            texts(browser, button := f"button[aria-label='{label}']")
            browser.find_element("css selector", button).click()
        assert shows(browser, run.data.tags["headline"], "expected_accuracy", "FPR rise", "C3")
        browser.get(f"{page}/artifacts/verdicts.json")
        assert shows(browser, "verdict", "cause", "C0")
        browser.get(page.replace(run.info.run_id, children[0].info.run_id))
        assert shows(browser, children[0].info.run_name, "false_alarms", run.info.run_name)
