"""Speed-ups that keep the answers, resuming, and clusters."""

import os
import signal
import threading
import time

import pandas as pd
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models import jobs
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.winograd import Winograd
from freq_shortcuts.paper import exact
from tests.known import detector_task, seeded, small_net


@given(st.integers(1, 9), st.integers(3, 17), st.integers(3, 17), st.booleans())
def test_winograd_equals_the_convolution(count, height, width, bias):
    torch.manual_seed(0)
    layer = nn.Conv2d(5, 7, 3, padding=1, bias=bias).requires_grad_(False)
    images = torch.randn(count, 5, height, width, generator=seeded())
    found = Winograd(layer)(images)
    torch.testing.assert_close(found.double(), layer.double()(images.double()), atol=1e-5, rtol=0)


def test_a_speed_up_that_fails_is_left_out_and_named(capsys):
    class Branching(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = small_net()

        def forward(self, x):
            return self.net(x if x.isfinite().all() else 0 * x)

    images = torch.randn(3, 3, 8, 8, generator=seeded())
    found = Evaluator(Branching(), images, "abc").clean(images)
    torch.testing.assert_close(found.float(), small_net()(images))
    assert "doesn't allow folding batch norm" in capsys.readouterr().err
    fs.frequency_scores(Branching(), images, [0, 1, 2], "gradient", accelerate=False)
    assert "doesn't allow" not in capsys.readouterr().err


def test_the_cost_of_checking_the_scores_is_announced(capsys):
    result = fs.audit(*detector_task(per_class=20), method="gradient", check_frequencies=40)
    assert f"Checking the scores: up to {40 * 30:,} evaluations" in capsys.readouterr().err
    assert result.scores.agreement.shape == (3, 3)


@pytest.mark.parametrize("below", ["", "jobs"])
def test_a_file_is_refused_as_the_cache(tmp_path, below):
    (tmp_path / "best.pt").touch()
    with pytest.raises(fs.InputError, match="is a file. Give a folder"):
        fs.audit(*detector_task(), cache=tmp_path / "best.pt" / below)


def test_a_killed_sweep_repeats_only_the_job_that_it_was_in(tmp_path, monkeypatch, capsys):
    model, images, labels = detector_task(per_class=4)
    expected = fs.frequency_scores(model, images, labels, "exact")
    monkeypatch.setattr(exact, "_MOST_CELLS_A_JOB", 130)
    counted, started = jobs.counted, []

    def dying(*arguments):
        if started.append(1) or len(started) == 6:
            raise KeyboardInterrupt
        return counted(*arguments)

    monkeypatch.setattr(jobs, "counted", dying)
    with pytest.raises(KeyboardInterrupt):
        fs.frequency_scores(model, images, labels, "exact", cache=tmp_path)
    assert "Reusing" not in capsys.readouterr().err
    resumed = fs.frequency_scores(model, images, labels, "exact", cache=tmp_path)
    assert capsys.readouterr().err.count("Reusing the stored jobs") == 1
    assert len(started) == len(images) + 1
    torch.testing.assert_close(resumed.values, expected.values, atol=1e-6, rtol=0)


def test_an_audit_never_holds_all_of_a_large_class(monkeypatch):
    model, images, labels = detector_task(per_class=600)
    inputs, sizes = ImageSet.inputs, []

    def watched(*arguments):
        sizes.append(len(found := inputs(*arguments)))
        return found

    monkeypatch.setattr(ImageSet, "inputs", watched)
    monkeypatch.setattr("freq_shortcuts.images.image_set._VALUES_A_BATCH", 50 * 16 * 16)
    monkeypatch.setattr("freq_shortcuts.auditing.gaps._PIXELS_AT_ONCE", 50 * 16 * 16)
    result = fs.audit(model, images, labels, method="gradient", images_per_class=600, device="cpu")
    assert max(sizes) <= 200 and result.about["images"] == 1800
    assert result.verdicts["verdict"].tolist() == ["shortcut", "none", "none"]


def assert_same(found, expected):
    torch.testing.assert_close(found.masks, expected.masks)
    assert torch.equal(found.marks, expected.marks)
    pd.testing.assert_frame_equal(found.verdicts, expected.verdicts)
    pd.testing.assert_frame_equal(found.rates, expected.rates)


@pytest.mark.slow
def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(tmp_path):
    from distributed import Client, LocalCluster

    detector, images, labels = detector_task(per_class=20)
    home = os.getpid()

    class Logged(nn.Module):
        """Notes each arrival in a process. Its first long batch there waits to be killed."""

        def __setstate__(self, state):
            super().__setstate__(state)
            (tmp_path / f"arrived-{os.getpid()}").touch()

        def forward(self, x):
            if os.getpid() != home and len(x) > 100 and not (tmp_path / "killed").exists():
                (tmp_path / f"busy-{os.getpid()}").touch()
                time.sleep(1)
            return detector(x)

    def kill():
        while not (busy := list(tmp_path.glob("busy-*"))) and not done.is_set():
            time.sleep(0.02)
        if busy:
            os.kill(int(busy[0].name.split("-")[1]), signal.SIGKILL)
            (tmp_path / "killed").touch()

    expected, done = fs.audit(Logged(), images, labels), threading.Event()
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **quiet) as cluster, Client(cluster) as client:
        threading.Thread(target=kill).start()
        try:
            found = fs.audit(Logged(), images, labels, cluster=cluster.scheduler_address)
        finally:
            done.set()
        left = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("arrived-*"))) >= 3
    assert not any("freq_shortcuts" in name for names in left.values() for name in names)
    assert_same(found, expected)


@pytest.mark.parametrize(
    "value", [0, "0", -1, 1.5, True, "", "two", "tcp://host", "tpc://host:1", "a:1x", "a:70000"]
)
def test_a_malformed_cluster_is_refused(value):
    with pytest.raises(fs.InputError, match="^Setting 'cluster' can't be .*: give a number"):
        ComputeSettings.parse({"cluster": value})


@pytest.mark.parametrize("value", [2, "2", "tcp://a-1.b:8786", "host:1", "tls://[::1]:8786"])
def test_a_cluster_is_a_number_or_an_address(value):
    assert ComputeSettings.parse({"cluster": value}).cluster == (2 if value == "2" else value)


def test_the_loss_of_all_workers_and_then_of_the_scheduler_is_told(monkeypatch):
    from distributed import LocalCluster

    run, said = jobs.JobRunner.run, []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}

    def deserted(*arguments):
        cluster.scale(0)
        while cluster.scheduler.workers:
            time.sleep(0.02)
        return run(*arguments)

    def listen(message):
        said.append(message)
        if "no worker left" in message:
            cluster.close()

    monkeypatch.setattr(jobs.JobRunner, "run", deserted)
    monkeypatch.setattr("freq_shortcuts.models.cluster.say", listen)
    monkeypatch.setattr("freq_shortcuts.models.cluster._SECONDS_BETWEEN_CHECKS", 0.1)
    monkeypatch.setattr("freq_shortcuts.models.cluster._SECONDS_TO_CONNECT", 3)
    with (
        LocalCluster(n_workers=1, processes=False, **local) as cluster,
        pytest.raises(fs.InputError, match="scheduler of compute.cluster stopped answering"),
    ):
        fs.frequency_scores(*detector_task(per_class=4), cluster=cluster.scheduler_address)
    assert said[0] == "Working on a cluster of 1 worker." and "no worker left" in said[1]


@pytest.mark.slow
def test_a_number_starts_quiet_workers_on_loopback_and_stops_them(monkeypatch, caplog):
    task, run, seen = detector_task(per_class=20), jobs.JobRunner.run, set()
    options = {"method": "screened", "budget": 300}
    expected = fs.audit(*task, **options)

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        ports = (c for p in processes if p.status() != "zombie" for c in p.net_connections())
        return {port.laddr for port in ports if port.status == "LISTEN"}

    def watched(*arguments):
        seen.update(() if seen else listening())
        return run(*arguments)

    monkeypatch.setattr(jobs.JobRunner, "run", watched)
    assert_same(fs.audit(*task, cluster=2, **options), expected)
    assert {address.ip for address in seen} == {"127.0.0.1"} and not seen & listening()
    assert not [record for record in caplog.records if record.name.startswith("distributed")]
