"""`actuon.export` on plain modules, against the modules themselves."""

import copy
import gc
import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import actuon
from tests.tools.python.modules.networks import (
    HIDDEN,
    ActorCritic,
    Function,
    Normaliser,
    WithArguments,
    WithBuffers,
    actor,
    assert_follows,
)

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning"),
]


def test_a_locomotion_network_runs_in_the_program(example, program, tmp_path):
    network = nn.Sequential(Normaliser(), actor()).eval()
    joints = ["hip", "thigh", "calf", "foot"]
    output = tmp_path / "walk.actuon"
    bundle = actuon.export(
        network,
        example,
        output,
        input_names=["observation.state"],
        joint_names=joints,
        frame_rate=50,
        robot_type="quadruped",
    )
    assert list(tmp_path.iterdir()) == [output] == [bundle.path]
    assert_follows(output, network)
    with actuon.Policy(output, backend="reference") as policy:
        assert policy.inputs["observation.state"].shape == (10,)
        assert [joint.name for joint in policy.joints] == joints
        assert (policy.frame_rate, policy.robot_type) == (50, "quadruped")
        assert policy.verify().cases == 2
    subprocess.run([program, "verify", output, "--backend", "cpu"], check=True)
    assert json.loads(subprocess.check_output([program, "inspect", output, "--json"]))["policy"]


def test_with_no_path_the_bundle_can_be_opened_and_saved(example, tmp_path):
    network = actor()
    bundle = actuon.export(network, example)
    saved = bundle.save(tmp_path / "saved.actuon")
    policy = actuon.Policy(bundle, backend="cpu")
    del bundle
    gc.collect()
    assert policy.verify(close=True).max_error < 2e-5
    assert_follows(saved, network)
    with pytest.raises(actuon.Error, match="cannot write .*absent"):
        saved.save(tmp_path / "absent/saved.actuon")


class TwoInputs(nn.Module):
    def forward(self, state, command, gain=1.0):
        return gain * (state[..., :3] - 2 * command)


class TakesADict(nn.Module):
    def forward(self, batch):
        return 3 * (batch["state"][..., :3] - 2 * batch["command"])


STATE, COMMAND = torch.ones(1, 5), torch.ones(1, 3)


@pytest.mark.parametrize(
    ("module", "examples"),
    [
        (TwoInputs(), (STATE, COMMAND, 3.0)),
        (TwoInputs(), (STATE[0].numpy(), COMMAND[0].numpy(), 3)),
        (TwoInputs(), {"gain": 3.0, "command": COMMAND, "state": STATE}),
        (TakesADict(), {"command": COMMAND, "state": STATE}),
        (TakesADict(), ({"command": COMMAND, "state": STATE},)),
    ],
)
def test_inputs_are_named_as_the_module_names_them(module, examples):
    observation = {"state": np.float32([1, 2, 3, 4, 5]), "command": np.float32([5, 7, 11])}
    with actuon.Policy(actuon.export(module, examples), backend="cpu") as policy:
        assert policy.step(observation).tolist() == [-27, -36, -57]


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_frame_is_taken_with_its_channels_last(channels_first):
    layers = nn.Sequential(
        nn.Conv2d(3, 4, 3, padding="same"),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
        nn.Linear(4 * 6 * 8, 2),
    )
    layers(torch.randn(5, 3, 6, 8))
    axes = (0, 1, 2, 3) if channels_first else (0, 3, 1, 2)
    network = Function(lambda self, x: self.layers(x.permute(axes) / 255), layers=layers).eval()
    frame = torch.randint(256, (6, 8, 3), dtype=torch.uint8)
    given = (frame.permute(2, 0, 1) if channels_first else frame)[None]
    with actuon.Policy(actuon.export(network, torch.zeros_like(given)), backend="cpu") as policy:
        assert policy.inputs["x"].pixel_format == "rgb8"
        action = policy.step({"x": frame.numpy()})
    np.testing.assert_allclose(action, network(given)[0].detach(), atol=2e-6)


def test_a_chunk_is_played_one_action_a_tick(example):
    network = nn.Sequential(nn.Linear(10, 12), nn.Unflatten(1, (4, 3)))
    inputs = torch.randn(3, 1, 10)
    chunks = network(inputs[:, 0]).detach()
    with actuon.Policy(actuon.export(network, example, actions_per_chunk=2), "cpu") as policy:
        actions = [policy.step({"input": x[0].numpy()}) for x in inputs]
        assert policy.chunk_length == 4
    np.testing.assert_allclose(actions, [chunks[0, 0], chunks[0, 1], chunks[2, 0]], atol=2e-6)


def through_a_file(module, folder):
    module.save(folder / "policy.pt")
    return torch.jit.load(folder / "policy.pt")


@pytest.mark.parametrize("scripted", [False, True])
def test_buffers_are_carried_from_tick_to_tick(scripted, example, tmp_path):
    network = WithBuffers()
    given = through_a_file(torch.jit.script(network), tmp_path) if scripted else network
    bundle = actuon.export(given, example, carried=["hidden_state", "cell_state"])
    assert not given.hidden_state.any()
    assert_follows(bundle, network)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_an_attribute_that_starts_as_none_is_carried(kind, example):
    network = ActorCritic(kind)
    bundle = actuon.export(network.act_inference, example, carried=["memory.hidden_states"])
    assert network.memory.hidden_states is None
    assert_follows(bundle, network.act_inference)


def test_arguments_are_carried(example):
    network = WithArguments()
    state = [torch.zeros(1, HIDDEN)] * 2

    def step(x):
        action, state[:] = network(x, state)
        return action

    examples = (example, (torch.randn(1, HIDDEN), torch.randn(1, HIDDEN)))
    assert_follows(actuon.export(network, examples, carried=["state"]), step)


def test_a_history_of_observations_is_carried(example):
    def stack(self, x):
        self.history = torch.cat([self.history[:, 10:], x], dim=1)
        return self.actor(self.history)

    network = Function(stack, actor=actor(30), history=torch.zeros(1, 30))
    assert_follows(actuon.export(network, example, carried=["history"]), network)


@pytest.mark.parametrize("convert", [lambda m, x: torch.jit.script(m), torch.jit.trace])
def test_a_torchscript_file_exports(convert, example, tmp_path):
    network = nn.Sequential(Normaliser(), actor()).eval()
    loaded = through_a_file(convert(network, example), tmp_path)
    assert_follows(actuon.export(loaded, example), network)


def test_what_a_module_keeps_only_for_others_is_no_memory(example):
    def act(self, x):
        self.distribution = torch.distributions.Normal(self.actor(x), 1, validate_args=False)
        self.last_action = self.distribution.mean
        return self.last_action

    network = Function(act, actor=actor())
    network(example)
    assert network.last_action.grad_fn is not None
    assert_follows(actuon.export(network, example), network)


def test_a_module_that_samples_takes_its_draws_from_the_runtime(example):
    network = Function(lambda self, x: x + 2 * torch.randn_like(x))
    noise = np.arange(10, dtype=np.float32)[None]
    with actuon.Policy(actuon.export(network, example), backend="cpu") as policy:
        action = policy.step({"x": np.ones(10, np.float32)}, [noise])
    np.testing.assert_array_equal(action, 1 + 2 * noise[0])


def test_a_module_with_a_narrow_domain_is_tested_within_it():
    network = Function(lambda self, x: x.log())
    with actuon.Policy(actuon.export(network, torch.tensor([0.01, 5])), "cpu") as policy:
        np.testing.assert_allclose(policy.step({"x": np.float32([1, np.e])}), [0, 1], atol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [("fp16", 1e-3), ("bf16", 4e-3)])
def test_sixteen_bits(dtype, tolerance, example):
    network = ActorCritic(nn.GRU)
    carried = ["memory.hidden_states"]
    bundle = actuon.export(network.act_inference, example, carried=carried, dtype=dtype)
    assert_follows(bundle, network.act_inference, tolerance=tolerance)
    assert actuon.Policy(bundle, "reference").verify(close=True).max_error > 2e-5


def activations(self, x):
    layers = [nn.LeakyReLU(0.2), nn.SELU(), nn.CELU(0.7), nn.ELU(0.5), nn.ReLU6(), nn.Hardtanh()]
    layers += [nn.Softplus(), nn.Softplus(2, 3), nn.Softsign(), nn.Hardswish(), nn.Hardsigmoid()]
    layers += [nn.GLU(), nn.LogSoftmax(-1), nn.Softmax(-1), self.prelu, self.norm]
    results = [layer(4 * x) for layer in layers]
    results += [x.clip(-1, 1), x.clamp_min(0), x.sign(), x.abs().log1p(), x.flip(1), x.repeat(1, 2)]
    results += [functional.normalize(x, p=p) for p in (1, 2, torch.inf)]
    return torch.cat([*results, torch.einsum("bi,ij->bj", x, self.weight)], dim=1)


def pools(self, x):
    lines = x[:, 0]
    results = [functional.avg_pool2d(x, 2), functional.avg_pool2d(x, 3, 2, 1, False, False)]
    results += [functional.adaptive_avg_pool2d(x, size) for size in (1, (2, 3))]
    results += [functional.max_pool1d(lines, 3, 2, 1), functional.avg_pool1d(lines, 2)]
    results += [functional.adaptive_avg_pool1d(lines, 2), self.convolution(lines)]
    return torch.cat([result.flatten(1) for result in results], dim=1)


def sequences(self, x):
    results = self.encoder(x), self.lstm(x)[0], self.cell(x[:, 0]), self.norm(x[:, 0])
    return torch.cat([result.flatten(1) for result in results], dim=1)


LAYERS = {
    activations: lambda: {"prelu": nn.PReLU(), "norm": nn.RMSNorm(10), "weight": torch.rand(10, 3)},
    pools: lambda: {"convolution": nn.Conv1d(5, 2, 3, padding="same", dilation=2)},
    sequences: lambda: {
        "encoder": nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        "lstm": nn.LSTM(8, 4, batch_first=True, bidirectional=True),
        "cell": nn.GRUCell(8, 4),
        "norm": nn.BatchNorm1d(8),
    },
}


@pytest.mark.parametrize(
    ("function", "shape"), [(activations, (1, 10)), (pools, (1, 2, 5, 7)), (sequences, (1, 3, 8))]
)
def test_common_layers(function, shape):
    network = Function(function, **LAYERS[function]()).eval()
    assert_follows(actuon.export(network, torch.randn(shape)), network, shape, tolerance=1e-5)


def test_the_callers_module_inputs_modes_and_random_numbers_are_left_alone(example):
    network = WithBuffers()
    network.actor[0].requires_grad_(False)
    before, random_state = copy.deepcopy(network), torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        bundle = actuon.export(network, example, carried=["hidden_state", "cell_state"])
        assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not example.any()
    assert all(part.training for part in network.modules())
    assert [each.requires_grad for each in network.actor.parameters()] == [False] * 2 + [True] * 4
    torch.testing.assert_close(network.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert_follows(bundle, network)


def run_python(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.check_output(command, text=True, timeout=600).split()


@pytest.mark.parametrize(
    "imports",
    [
        "import actuon; from actuon.export import export_policy",
        "from actuon.export import export_policy; import actuon",
        "import actuon.export.cli; from actuon.export.policy import export_policy",
    ],
)
def test_export_is_both_a_function_and_a_package_and_imports_no_pytorch(imports):
    script = f"""
    import inspect, sys
    {imports}
    from actuon import export
    print(callable(export), export is actuon.export, actuon.export.export_policy is export_policy)
    print("torch" in sys.modules, *list(inspect.signature(export).parameters)[:2])
    """
    assert run_python(script) == ["True", "True", "True", "False", "module", "example_inputs"]


def test_only_pytorch_is_needed_and_the_temporary_file_goes_with_the_process():
    script = """
    import sys
    for name in "lerobot safetensors tokenizers torchvision tqdm transformers".split():
        sys.modules[name] = None
    import actuon, torch
    bundle = actuon.export(torch.nn.Linear(3, 2), torch.zeros(1, 3))
    print(actuon.Policy(bundle, "cpu").verify().cases, bundle.path.parent)
    """
    cases, folder = run_python(script)
    assert cases == "2"
    assert not Path(folder).exists()
