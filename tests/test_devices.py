"""Everything that runs on a GPU also runs on a simulated one, which is as strict as MPS."""

import subprocess
import sys

import pytest
import torch
from torch.nn.functional import adaptive_avg_pool2d

from freq_shortcuts.edits import signatures
from freq_shortcuts.edits.filters import thumbnails
from freq_shortcuts.spectrum.cosines import opponent
from tests.known import seeded
from tests.project import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("selection", ["not slow", "slow"], ids=["the parts", "whole runs"])
def test_on_the_simulated_gpu(selection):
    """torch can't forget a device, so the checks get a process of their own."""
    command = [sys.executable, "-m", "pytest", "tests/on_simulated_gpu.py", "-q", "-m", selection]
    command += ["-p", "no:cacheprovider"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("size", [(8, 8), (32, 32), (22, 37)])
def test_thumbnails_and_their_quantiles_are_torchs_own(size):
    images = torch.rand(2, 3, *size, generator=seeded())
    pooled = adaptive_avg_pool2d(images, 16)
    torch.testing.assert_close(thumbnails(images, 16), pooled)
    shares = torch.tensor([0.01, 0.25, 0.5, 0.75, 0.99])
    quantiles = opponent(pooled).flatten(2).quantile(shares, 2).transpose(0, 1).flatten(1)
    torch.testing.assert_close(signatures.tone(images)[:, :15], quantiles)
