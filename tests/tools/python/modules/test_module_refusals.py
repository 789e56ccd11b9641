"""What `actuon.export` refuses. Each message names the cause, and an older bundle stays."""

import math

import pytest
import torch
from torch import nn

import actuon
from actuon.export.operators import OPERATORS
from tests.tools.python.modules.networks import (
    HIDDEN,
    ActorCritic,
    Function,
    Normaliser,
    WithArguments,
    WithBuffers,
    actor,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")

X = torch.ones(1, 10)
STATE = (torch.zeros(1, HIDDEN), torch.zeros(1, HIDDEN))


@pytest.fixture
def refuses(tmp_path):
    def check(message, module, examples=X, **options):
        output = tmp_path / "policy.actuon"
        output.write_text("older")
        with pytest.raises(actuon.Error, match=message):
            actuon.export(module, examples, output, **options)
        assert list(tmp_path.iterdir()) == [output]
        assert output.read_text() == "older"
        assert not torch.overrides.has_torch_function([X]), "a tracer's mode is still active"

    return check


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.Dropout(1e-6), r"0 \(Dropout\) is in training mode"),
        (nn.BatchNorm1d(10), r"0 \(BatchNorm1d\) is in training mode"),
        (Normaliser(), "training mode, in which it changes 0.mean"),
        (Function(lambda self, x: x * (2 if self.training else 1)), "training mode.*other actions"),
    ],
)
def test_training_mode_is_refused_where_it_matters(refuses, layer, message):
    network = nn.Sequential(layer, actor()).eval()
    layer.train()
    refuses(message + r".*module\.eval\(\)", network)


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(10)])
def test_training_mode_is_refused_in_torchscript(refuses, layer):
    refuses("(?s)training mode.*eval", torch.jit.script(nn.Sequential(layer, actor())))


def branch(self, x):
    return x if x.sum() > 0 else -x


class Branch(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def count_ticks(self, x):
    self.ticks += 1
    return x * (self.ticks // 1000 + 1)


def keep_the_first(self, x):
    if not hasattr(self, "first"):
        self.first = x
    return x - self.first


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branch, "control flow that depends on the data, at .*py:.*x.sum.. > 0.*torch.where"),
        (lambda self, x: x * x.sum().item(), "test_module_refusals.py"),
        (lambda self, x: (x, x[0]), r"expected one tensor, got \[float32 \[1, 10\], float32 \[10"),
        (lambda self, x: None, r"expected one tensor, got \[NoneType\]"),
        (lambda self, x: x.double(), "result: expected float32, got float64"),
        (lambda self, x: x.double().sin().float(), "test_module_refusals.py.*gives float64"),
        (lambda self, x: x.argmax(), "result: expected float32, got int64"),
        (lambda self, x: x.view(2, 1, 5), r"expected \[joints\] or .* got \[2, 1, 5\]"),
        (lambda self, x: x.mul_(2), "input x: .* changed in place"),
        (lambda self, x: x / 0, "NaN or infinite actions"),
        (lambda self, x: x @ x, r"Function.forward fails on x \[1, 10\]: RuntimeError"),
        (lambda self, x: x.sort()[0], "aten.sort.* not supported.*test_module_refusals.py"),
        (count_ticks, "changes ticks, which its next call reads"),
        (keep_the_first, "changes first, which its next call reads"),
    ],
)
def test_what_a_bundle_cannot_do_is_named(refuses, function, message):
    refuses(message, Function(function, ticks=0))


def test_control_flow_is_refused_in_torchscript(refuses):
    refuses("Branch has control flow that depends on the data", torch.jit.script(Branch()))


def test_memory_that_is_not_declared_is_refused_with_its_names(refuses):
    names = r"carried=\['hidden_state', 'cell_state'\]"
    refuses(names, WithBuffers())
    refuses(names, WithBuffers(), carried=["hidden_state"])
    refuses("changes (hidden|cell)_state, (hidden|cell)_state", torch.jit.script(WithBuffers()))
    refuses(r"carried=\['memory.hidden_states'\]", ActorCritic(nn.GRU).act_inference)
    refuses("expected one tensor.*carried=", WithArguments(), (X, STATE))


def test_memory_that_cannot_be_carried_is_refused(refuses):
    used = WithBuffers()
    used(X)
    refuses("hidden_state: expected zeros.*Reset", used, carried=["hidden_state", "cell_state"])
    refuses("'hidden_state', 'cell_state'.; got 'hidden'", WithBuffers(), carried=["hidden"])
    counter = Function(count_ticks, ticks=0)
    refuses("carried ticks: expected float32 tensors, got int", counter, carried=["ticks"])
    refuses("expected the action and then the next", WithArguments(), (X, STATE), carried=["obs"])


def test_memory_that_does_not_start_from_zeros_fails_the_check(refuses):
    def smooth(self, x):
        self.last = x if self.last is None else (self.last + x) / 2
        return self.last

    refuses("the module is .* from the traced graph", Function(smooth, last=None), carried=["last"])


def test_a_wrong_operator_fails_the_check(refuses, monkeypatch):
    def nearly_elu(builder, shape, value, *_):
        return builder.binary("multiply", builder.unary("elu", value), 1.001)

    monkeypatch.setitem(OPERATORS, torch.ops.aten.elu.default, nearly_elu)
    tiny_actions = Function(lambda self, x: 1e-6 * self.actor(x), actor=actor())
    refuses("failed its check.*rounding does not explain it", tiny_actions)
    refuses("failed its check.*rounding to fp16 explains at most", actor(), dtype="fp16")


def test_broken_weights_are_named(refuses):
    refuses(r"0.weight: expected float32, got float64.*float\(\)", actor().double())
    refuses("weight: .*without values", nn.LazyLinear(3))
    network = actor()
    network[2].bias.data[3] = math.nan
    refuses("2.bias: expected finite", network)


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (X.double(), {}, "input input: expected float32.*got float64"),
        (X.long(), {}, "got int64"),
        (X * math.nan, {}, "expected finite"),
        (X.byte(), {}, "expected uint8 to be one RGB frame"),
        (torch.ones(64, 10), {}, "expected a batch of 1, got one of 64"),
        ((X, X), {}, r"expected the arguments \['input'\]"),
        ({"obs": X}, {}, r"arguments are \['input'\], so it was given \['obs'\] as one dict"),
        (None, {}, "expected at least one tensor"),
        (X, {"input_names": ["a", "b"]}, r"one for each of \['input'\]"),
        (X, {"joint_names": ["hip"]}, "joint_names: expected 4, .* got 1"),
        (X, {"joint_names": ["hip"] * 4}, "names that differ"),
        (X, {"carried": "state"}, "expected a list of names"),
        (X, {"frame_rate": math.nan}, "frame_rate: expected a positive"),
        (X, {"actions_per_chunk": 2}, "expected up to 1"),
        (X, {"dtype": "fp64"}, "dtype: expected"),
    ],
)
def test_a_wrong_call_is_named(refuses, examples, options, message):
    refuses(message, actor(), examples, **options)


def test_only_a_module_is_taken(refuses):
    refuses("expected a torch.nn.Module or a method of one, got function", lambda x: x)
    refuses("export_policy takes a checkpoint", "outputs/pretrained_model")


def test_an_old_pytorch_is_named(refuses, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.5.0a0+872d972e41.nv24.08")
    refuses("needs PyTorch 2.11 or later, and this is 2.5.0", actor())
