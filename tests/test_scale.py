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
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.winograd import Winograd
from freq_shortcuts.search import exact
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


def test_a_killed_sweep_repeats_only_the_job_that_it_was_in(tmp_path, monkeypatch):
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
    resumed = fs.frequency_scores(model, images, labels, "exact", cache=tmp_path)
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
    result = fs.audit(model, images, labels, method="gradient", settings={"images_per_class": 600})
    assert max(sizes) <= 200 and result.verdicts["n_images"].tolist() == [300] * 3
    assert result.verdicts["verdict"].tolist() == ["shortcut", "none", "none"]


def assert_same(found, expected):
    torch.testing.assert_close(found.masks, expected.masks)
    assert torch.equal(found.tested_masks, expected.tested_masks)
    pd.testing.assert_frame_equal(found.verdicts, expected.verdicts)
    pd.testing.assert_frame_equal(found.rates, expected.rates)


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


def test_a_number_starts_local_workers_on_loopback_and_stops_them(monkeypatch):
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
