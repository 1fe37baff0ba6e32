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


@pytest.fixture(scope="module")
def quick_and_whole():
    """Two results, each with the number of images that its model was given."""
    model, images, labels = task(blurred, roughness)
    found = []
    for exhaustive in (False, True):
        given = []
        counting = lambda x, given=given: given.append(len(x)) or model(x)  # noqa: E731
        found.append((audit(counting, images, labels, exhaustive=exhaustive), sum(given)))
    return found


def test_stopping_early_asks_the_model_less_and_changes_no_verdict(quick_and_whole):
    (quick, few), (whole, many) = quick_and_whole
    columns = ["verdict", "cause", "severity"]
    assert quick.verdicts[columns].equals(whole.verdicts[columns]) and few < 0.7 * many
    assert whole.verdicts["complete"].all()
    assert quick.verdicts["complete"].tolist() == [True, False, False]


@pytest.mark.parametrize("low", [{"near": 1e-3}, {"far": 1e-3}])
def test_a_replay_that_the_observations_cannot_settle_is_inconclusive(quick_and_whole, low):
    (quick, _), (whole, _) = quick_and_whole
    assert "stopped_early" in set(fs.judge(quick, low)["reason"])
    assert "stopped_early" not in set(fs.judge(whole, low)["reason"])


def test_bfloat16_is_used_only_where_it_is_asked_for_and_agrees(monkeypatch):
    monkeypatch.setattr(acceleration, "has_bfloat16", lambda _: True)
    monkeypatch.setattr(acceleration, "_ROUGH_FLOPS", 0)
    model, images = small_net(), torch.randn(4, 3, 8, 8)
    evaluator = Evaluator(model, images, "abc")
    exact, rough = (evaluator.edited(images, torch.clone, flag) for flag in (False, True))
    torch.testing.assert_close(exact.float(), model(images), atol=1e-5, rtol=0)
    assert 1e-5 < (exact - rough).abs().max() < 0.05

    class Delicate(nn.Module):
        def forward(self, x):
            return 10 * ((x + 1000) - 1000).mean((2, 3))

    assert Evaluator(Delicate(), images, "abc").rough is None


def test_on_cuda_tf32_is_off_kernels_are_deterministic_and_cudnn_flags_still_work():
    backends = torch.backends

    def state():
        precisions = [p.fp32_precision for p in (backends.cudnn.conv, backends.cuda.matmul)]
        return (
            precisions,
            backends.cudnn.deterministic,
            torch.are_deterministic_algorithms_enabled(),
        )

    before = state()
    with exact_arithmetic(torch.device("cuda")):
        assert "tf32" not in state()[0] and state()[1:] == (True, True)
        with backends.cudnn.flags(enabled=False):
            assert not backends.cudnn.enabled
        assert not backends.cuda.mem_efficient_sdp_enabled()
    assert state() == before and backends.cuda.mem_efficient_sdp_enabled()
    with backends.cudnn.flags(enabled=False):
        assert not backends.cudnn.enabled


def test_the_backward_pass_is_exact_too(monkeypatch):
    inside, seen = [], []

    @contextmanager
    def watched(_):
        inside.append(True)
        yield
        inside.pop()

    def model(x):
        if x.requires_grad:
            x.register_hook(lambda _: seen.append(bool(inside)))
        return x.mean((2, 3))

    monkeypatch.setattr("freq_shortcuts.models.evaluator.exact_arithmetic", watched)
    Evaluator(model, images := torch.randn(2, 3, 4, 4), "abc").gradients(images, 0)
    assert seen == [True]


class MakesATensor(nn.Module):
    def forward(self, x):
        return x.mean((2, 3)) + torch.arange(3, device=x.device)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["exported", "traced"])
def test_a_program_makes_its_tensors_on_the_device_that_it_is_moved_to(tmp_path, kind):
    path, example = tmp_path / "model.pt2", torch.zeros(2, 3, 8, 8)
    if kind == "exported":
        torch.export.save(torch.export.export(MakesATensor(), (example,)), path)
    else:
        torch.jit.trace(MakesATensor(), example).save(path)
    module = fs.load_model(
        path, preprocessing={"size": 8, "mean": 0, "std": 1, "channels": 3}
    ).module
    assert module.to("meta")(example.to("meta")).is_meta


@pytest.mark.filterwarnings("ignore")
def test_a_trace_forgets_the_cudnn_flags_that_it_was_made_with(tmp_path):
    path, example = tmp_path / "model.pt", torch.randn(2, 3, 8, 8)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
        torch.jit.trace(small_net(), example).save(path)
    steps = {"size": 8, "mean": 0, "std": 1, "channels": 3}
    module = fs.load_model(path, preprocessing=steps).module
    graph = module.run.inlined_graph
    (node,) = graph.findAllNodes("aten::_convolution")
    names = [argument.name for argument in torch.ops.aten._convolution.default._schema.arguments]
    flags = dict(zip(names, (value.toIValue() for value in node.inputs()), strict=True))
    assert [flags[n] for n in ("benchmark", "deterministic", "allow_tf32")] == [False, True, False]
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
    """The seconds of a fresh run, which pass only when a test adds to them."""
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
    assert capsys.readouterr() == ("", "") and not progress.console.quiet


def test_a_long_loop_gives_freed_memory_back_now_and_then(monkeypatch, clock):
    times = []
    monkeypatch.setattr(progress, "release_freed_memory", lambda: times.append(clock[0]))
    with progress.tracked("Testing", range(50)) as items:
        for _ in items:
            clock[0] += 1
    assert times == [20, 40]


def test_a_loop_that_fails_leaves_the_display():
    with pytest.raises(KeyError), progress.tracked("Testing", "ab") as items:
        {}[next(items)]
    assert not progress._SHOWN.bars.tasks
