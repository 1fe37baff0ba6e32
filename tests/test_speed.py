"""What makes an audit quick leaves its verdicts as they are. Times are in `benchmarks/`."""

from contextlib import contextmanager

import pytest
import torch
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.models import acceleration
from freq_shortcuts.models.devices import exact_arithmetic
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.loading.programs import onnx_providers
from freq_shortcuts.utils import progress
from tests.known import detector_task, small_net
from tests.test_traces import audit, blurred, roughness, task

PREPROCESSING = {"size": 8, "mean": 0, "std": 1, "channels": 3}


def counted_audit(model, images, labels, exhaustive):
    """Return an audit's result, and the number of images that its model was given."""
    batch_sizes = []

    def counting_model(x):
        batch_sizes.append(len(x))
        return model(x)

    result = audit(counting_model, images, labels, exhaustive=exhaustive)
    return result, sum(batch_sizes)


@pytest.fixture(scope="module")
def quick_and_whole():
    """Return the `counted_audit` that stops early, and the exhaustive one."""
    model, images, labels = task(blurred, roughness)
    return [counted_audit(model, images, labels, exhaustive) for exhaustive in (False, True)]


def test_stopping_early_asks_the_model_less_and_changes_no_verdict(quick_and_whole):
    (quick, quick_cost), (whole, whole_cost) = quick_and_whole
    columns = ["verdict", "cause", "severity"]
    assert quick.verdicts[columns].equals(whole.verdicts[columns])
    assert quick_cost < 0.7 * whole_cost
    assert whole.verdicts["complete"].all()
    assert quick.verdicts["complete"].tolist() == [True, False, False]


@pytest.mark.parametrize("low", [{"near": 1e-3}, {"far": 1e-3}])
def test_a_replay_that_the_observations_cannot_settle_is_inconclusive(quick_and_whole, low):
    (quick, _), (whole, _) = quick_and_whole
    assert "stopped_early" in set(fs.judge(quick, low)["reason"])
    assert "stopped_early" not in set(fs.judge(whole, low)["reason"])


def test_the_accelerated_copy_gives_the_models_logits():
    model = small_net()
    images = torch.randn(4, 3, 8, 8)
    logits = Evaluator(model, images, "abc").edited(images, torch.clone)
    torch.testing.assert_close(logits.float(), model(images), atol=1e-5, rtol=0)


def test_on_cuda_tf32_is_off_kernels_are_deterministic_and_cudnn_flags_still_work():
    backends = torch.backends

    def state():
        return {
            "precisions": [backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision],
            "deterministic_cudnn": backends.cudnn.deterministic,
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
        }

    before = state()
    with exact_arithmetic(torch.device("cuda")):
        inside = state()
        assert "tf32" not in inside["precisions"]
        assert inside["deterministic_cudnn"]
        assert inside["deterministic_algorithms"]
        with backends.cudnn.flags(enabled=False):
            assert not backends.cudnn.enabled
        assert not backends.cuda.mem_efficient_sdp_enabled()
    assert state() == before
    assert backends.cuda.mem_efficient_sdp_enabled()
    with backends.cudnn.flags(enabled=False):
        assert not backends.cudnn.enabled


def test_the_backward_pass_is_exact_too(monkeypatch):
    open_blocks = []
    exact_in_backward = []

    @contextmanager
    def watched(_):
        open_blocks.append(True)
        yield
        open_blocks.pop()

    def model(x):
        if x.requires_grad:
            x.register_hook(lambda _: exact_in_backward.append(bool(open_blocks)))
        return x.mean((2, 3))

    monkeypatch.setattr("freq_shortcuts.models.evaluator.exact_arithmetic", watched)
    images = torch.randn(2, 3, 4, 4)
    Evaluator(model, images, "abc").gradients(images, 0)
    assert exact_in_backward == [True]


class MakesATensor(nn.Module):
    """A model whose forward pass makes a tensor, so that a trace of it records a device."""

    def forward(self, x):
        return x.mean((2, 3)) + torch.arange(3, device=x.device)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["exported", "traced"])
def test_a_program_makes_its_tensors_on_the_device_that_it_is_moved_to(tmp_path, kind):
    path = tmp_path / "model.pt2"
    example = torch.zeros(2, 3, 8, 8)
    if kind == "exported":
        torch.export.save(torch.export.export(MakesATensor(), (example,)), path)
    else:
        torch.jit.trace(MakesATensor(), example).save(path)
    module = fs.load_model(path, preprocessing=PREPROCESSING).module
    assert module.to("meta")(example.to("meta")).is_meta


@pytest.mark.filterwarnings("ignore")
def test_a_trace_forgets_the_cudnn_flags_that_it_was_made_with(tmp_path):
    path = tmp_path / "model.pt"
    example = torch.randn(2, 3, 8, 8)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
        torch.jit.trace(small_net(), example).save(path)
    module = fs.load_model(path, preprocessing=PREPROCESSING).module
    graph = module.run.inlined_graph
    (node,) = graph.findAllNodes("aten::_convolution")
    names = [argument.name for argument in torch.ops.aten._convolution.default._schema.arguments]
    flags = dict(zip(names, (value.toIValue() for value in node.inputs()), strict=True))
    assert flags["benchmark"] is False
    assert flags["deterministic"] is True
    assert flags["allow_tf32"] is False
    torch.testing.assert_close(module(example), small_net()(example))


def test_onnx_runs_on_the_device_that_is_asked_for():
    both = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    assert onnx_providers(torch.device("cpu"), both) == both[1:]
    name, options = onnx_providers(torch.device("cuda:1"), both)[0]
    assert (name, options["device_id"], options["use_tf32"]) == (both[0], 1, 0)


def test_float64_on_mps_is_refused_in_plain_words(monkeypatch):
    monkeypatch.setattr(acceleration, "pick_device", lambda _: torch.device("mps"))
    with pytest.raises(fs.InputError, match="float64, which the device mps lacks"):
        acceleration.runnable(small_net().double(), torch.zeros(2, 3, 8, 8), "mps")


@pytest.fixture
def clock(monkeypatch):
    """Start a fresh run, and return `[seconds]`, which pass only when a test adds to them."""
    seconds = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: seconds[0])
    monkeypatch.setattr(progress, "_SHOWN", progress._Display())
    return seconds


def test_a_log_gets_a_line_every_few_seconds(monkeypatch, capsys, clock):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 7)
    with progress.tracked("Testing", range(20)) as items:
        for _ in items:
            clock[0] += 1
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["Testing: 35%", "Testing: 70%"]


def test_a_quiet_audit_prints_nothing(capsys):
    fs.audit(*detector_task(per_class=20), paper=False, quiet=True)
    assert capsys.readouterr() == ("", "")
    assert not progress.console.quiet


def test_a_long_loop_gives_freed_memory_back_now_and_then(monkeypatch, clock):
    times = []
    monkeypatch.setattr(progress, "release_freed_memory", lambda: times.append(clock[0]))
    with progress.tracked("Testing", range(50)) as items:
        for _ in items:
            clock[0] += 1
    assert times == [20, 40]


def test_a_loop_that_fails_leaves_the_display():
    with pytest.raises(KeyError), progress.tracked("Testing", "ab") as items:
        raise KeyError(next(items))
    assert not progress._SHOWN.bars.tasks
