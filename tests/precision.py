"""The ways in which a caller sets torch's float32 precision."""

from contextlib import contextmanager

import torch
from torch import backends

PRECISION_SETTINGS = {
    "default": lambda: None,
    "allow_tf32": lambda: setattr(backends.cuda.matmul, "allow_tf32", True),
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "tf32": lambda: setattr(backends, "fp32_precision", "tf32"),
    "ieee": lambda: setattr(backends, "fp32_precision", "ieee"),
}
OPERATIONS = {
    "cuda": (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul),
    "cpu": (backends.mkldnn.conv, backends.mkldnn.matmul),
}


@contextmanager
def precision_set(name):
    PRECISION_SETTINGS[name]()
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")
        for part in (backends, backends.cuda.matmul, backends.mkldnn.matmul):
            part.fp32_precision = "none"
        backends.cudnn.allow_tf32 = True


def precision_flags():
    """What each getter gives. torch's older ones raise under some of the newer settings."""

    def answer(getter):
        try:
            return getter()
        except RuntimeError:
            return "raises"

    older = (
        torch.get_float32_matmul_precision,
        lambda: backends.cudnn.allow_tf32,
        lambda: backends.cuda.matmul.allow_tf32,
    )
    newer = [part.fp32_precision for parts in OPERATIONS.values() for part in parts]
    return [*map(answer, older), *newer, backends.fp32_precision]
