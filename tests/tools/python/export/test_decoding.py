"""A loop that stops early, greedy choices with hints, and checks."""

import numpy as np
import pytest
import torch
from torch import nn

import actuon
from actuon import _compiler
from actuon.export.decoding import greedy, repeat_until, unless
from actuon.export.hints import hinted
from actuon.export.loops import repeat
from actuon.export.lowering import compile_trace
from actuon.export.near_ties import makes_choices
from actuon.export.trace import capture
from tests.tools.python.export.helpers import play_on_cuda

WIDTH, MOST_RUNS = 8, 40


class Module(nn.Module):
    def __init__(self, function):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.layer = nn.Linear(WIDTH, WIDTH)
        self.requires_grad_(False)
        self.function = function

    def forward(self, x):
        return self.function(self.layer, x)


def vector(runs):
    """Its first value is how many runs the loops below want."""
    return torch.cat([torch.tensor([[float(runs)]]), torch.linspace(-1, 1, WIDTH - 1)[None]], 1)


def counted(x, change, *initial):
    """Changes the variables as often as `x` wants."""

    def run(count, *variables):
        goes_on = count < x[0, 0]
        pairs = zip(change(*variables), variables, strict=True)
        following = [torch.where(goes_on, new, old) for new, old in pairs]
        return [count + 1, *following], count + 1 >= x[0, 0]

    return repeat_until(run, [torch.tensor(0), *initial], MOST_RUNS)[1:]


def one_layer_throughout(layer, x):
    (last,) = counted(x, lambda y: [layer(y).tanh() + x.cos()], layer(x))
    return layer(last) + x.cos()


def swapping(layer, x):
    def run(count, first, second, total):
        total = torch.where(count < x[0, 0], total + first, total)
        return [count + 1, second, first, total], count + 1 >= x[0, 0]

    return repeat_until(run, [torch.tensor(0), x, layer(x), torch.zeros(1, WIDTH)], MOST_RUNS)[-1]


def joining_an_outer_value(layer, x):
    outer = x[:, :3].sin()
    (last,) = counted(x, lambda y: [layer(torch.cat([outer, y[:, 3:].tanh()], 1))], x)
    return torch.cat([last[:, :5], outer], 1)


LOOPS = [one_layer_throughout, swapping, joining_an_outer_value]


def write(function, path, dtype="fp32", **settings):
    trace = capture(Module(function), [vector(1)])
    compiled = compile_trace(trace, ["x"], dtype)
    joints = [_compiler.Joint()] * trace.result.meta["val"].shape[1]
    compiled.write(str(path), policy="test", joints=joints, actions_per_chunk=1, **settings)
    return trace, compiled


@pytest.mark.parametrize("function", LOOPS)
def test_the_bundle_and_the_yardstick_give_what_the_plain_loop_gives(function, output):
    trace, _ = write(function, output)
    with actuon.Policy(output, backend="cpu") as policy:
        for x in map(vector, (3, 1, MOST_RUNS + 5, 2)):
            expected = Module(function)(x)
            torch.testing.assert_close(trace.evaluate_in_float64([x]).float(), expected)
            chunk = policy.predict_chunk({"x": x.numpy()})
            np.testing.assert_allclose(chunk, expected, rtol=1e-5, atol=1e-5)


def test_the_gpu_looks_at_the_flag_after_every_sixteen_runs(output, vgpu_environment, tmp_path):
    write(one_layer_throughout, output)
    inputs = list(map(vector, (1, 16, 17, 99)))
    result = play_on_cuda(output, [[{"x": x.numpy()} for x in inputs]], vgpu_environment, tmp_path)
    assert result["graph_launches"] == [2 + runs for runs in (16, 16, 32, MOST_RUNS)]
    expected = torch.cat([Module(one_layer_throughout)(x) for x in inputs])
    np.testing.assert_allclose(result["actions"], expected, rtol=1e-5, atol=1e-5)


def test_what_no_variable_reaches_is_computed_before_the_loop(output):
    _, compiled = write(one_layer_throughout, output)
    cosines = {n for n, each in enumerate(compiled.sources) if each.operator == "aten.cos.default"}
    assert {step.method for step in compiled.steps if cosines & set(step.sources)} == {"chunk"}


def test_an_overflow_in_a_later_run_is_found(output):
    def growing(layer, x):
        return counted(x, lambda y: [layer(y.abs() * 100)], x)[0]

    _, compiled = write(growing, output, "fp16")
    compiled.check_overflow([[vector(1).numpy().tobytes()]], 1, 60)
    with pytest.raises(_compiler.Error, match="overflows fp16"):
        compiled.check_overflow([[vector(6).numpy().tobytes()]], 1, 60)


def leaking(layer, x):
    inner = []
    (last,) = counted(x, lambda y: [inner.append(y.exp()) or layer(y)], x)
    return last + inner[0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (leaking, "only its variables to be read after it"),
        (lambda _, x: counted(x, lambda y: [y + torch.randn(1)], x)[0], "no random draw"),
        (lambda _, x: counted(x, lambda y: [repeat(torch.add, y, x)], x)[0], "within a loop"),
        (lambda layer, x: swapping(layer, swapping(layer, x)), "expected one in a chunk"),
        (lambda _, x: repeat_until(lambda y: ([y[0]], y[0, 0] > 0), [x], 2)[0], "variable 0"),
        (lambda _, x: repeat_until(lambda y: ([y], y > 0), [x], 2)[0], "one truth value"),
    ],
)
def test_a_loop_that_a_bundle_cannot_run_is_refused(function, cause, output):
    with pytest.raises(actuon.Error, match=cause):
        write(function, output)


def test_a_choice_without_hints_within_the_loop_is_refused():
    trace = capture(Module(lambda _, x: counted(x, lambda y: [y + y.argmax()], x)[0]), [vector(1)])
    with pytest.raises(actuon.Error, match="greedy"):
        makes_choices(trace)


def choosing(_, x):
    return greedy(x, torch.tensor(1), 2).float()[None]


@pytest.mark.parametrize(("slack", "passes"), [(0.6, True), (0.4, False)])
def test_a_test_case_takes_its_hint_only_within_the_slack(output, slack, passes):
    x = vector(1.5).numpy()
    call = _compiler.TestCall("step", [0], np.float32([7]), hints=[0, 7, 0, slack])
    write(choosing, output, blobs=[x.tobytes()], cases=[_compiler.TestCase("tie", 1e-5, [call])])
    with actuon.Policy(output, backend="cpu") as policy:
        if passes:
            policy.verify()
        else:
            with pytest.raises(actuon.Error, match="expected 7, got 0"):
                policy.verify()
        assert policy.predict_chunk({"x": x}) == 0


def test_the_slack_follows_the_rounding():
    trace = capture(Module(lambda layer, x: choosing(None, layer(x))), [vector(1)])
    exact, rough = (hinted(trace, [vector(1)], each) for each in (torch.float32, torch.bfloat16))
    assert exact.hints[:3] == rough.hints[:3] == [0, exact.chunk.item(), 0]
    assert 0 < exact.hints[3] < 1e-5 < 1e-3 < rough.hints[3] < 0.1


def test_the_earliest_check_that_fails_gives_the_reason(output):
    def checking(_, x):
        return unless(x > 3, "it is over 3", unless(x.sqrt()[0, 0] > 2, "it is over 4", x))

    write(checking, output)
    with actuon.Policy(output, backend="cpu") as policy:
        for first, reason in ((5, "it is over 4"), (4, "it is over 3"), (-1, "gave NaN")):
            with pytest.raises(actuon.Error, match=f"{reason}; there is no action until a reset"):
                policy.predict_chunk({"x": vector(first).numpy()})
            policy.reset()
        assert (policy.predict_chunk({"x": vector(2).numpy()}) == vector(2).numpy()).all()
