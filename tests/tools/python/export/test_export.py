"""What export accepts, what it records in a bundle, and how it guards the result."""

import importlib.metadata
import math

import numpy as np
import pytest
import torch
import torchvision
from safetensors.numpy import load_file

import actuon
from actuon.export import cases, export_policy, operators
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, Case, make_checkpoint, make_observation
from tests.tools.python.export.helpers import (
    ACTION_STATISTICS,
    ENVIRONMENT,
    INPUT_STATISTICS,
    LIMIT,
    PREPROCESSOR,
    STATE,
    TINY,
    LeRobot,
    editing_json,
    editing_tensors,
    small,
)


def open_on_cpu(bundle):
    return actuon.Policy(bundle, backend="cpu")


def test_the_signature_holds_what_the_checkpoint_knows_and_no_more(tiny_checkpoint, tiny_bundle):
    policy = open_on_cpu(tiny_bundle)
    statistics = load_file(tiny_checkpoint / ACTION_STATISTICS)
    assert policy.policy_type == "act"
    assert [(each.name, each.shape) for each in policy.inputs.values()] == [
        (STATE, (3,)),
        (ENVIRONMENT, (4,)),
    ]
    assert [joint.minimum for joint in policy.joints] == list(statistics["action.min"])
    assert [joint.maximum for joint in policy.joints] == list(statistics["action.max"])
    assert [joint.spread for joint in policy.joints] == list(statistics["action.std"])
    assert {(joint.name, joint.unit, joint.kind) for joint in policy.joints} == {(None,) * 3}
    assert (policy.robot_type, policy.frame_rate) == (None, None)
    assert policy.metadata["lerobot_version"] == importlib.metadata.version("lerobot")


def test_a_range_that_the_statistics_lack_is_unknown(checkpoint, output):
    with editing_tensors(checkpoint / ACTION_STATISTICS) as statistics:
        del statistics["action.min"], statistics["action.max"]
    export_policy(checkpoint, output)
    assert {(joint.minimum, joint.maximum) for joint in open_on_cpu(output).joints} == {
        (None, None)
    }


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_bundle_carries_two_chunks_and_an_episode_that_starts_a_second(tiny_bundle, backend):
    report = actuon.Policy(tiny_bundle, backend=backend).verify()
    assert (report.cases, report.calls) == (2, 2 + 6)
    assert report.max_error <= report.tolerance == pytest.approx(LIMIT)


def test_a_checkpoint_saved_on_cuda_gives_the_same_bytes(checkpoint, output, tiny_bundle):
    with editing_json(checkpoint / "config.json") as config:
        config["device"] = "cuda"
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][2]["config"]["device"] = "cuda"
    random_state = torch.get_rng_state()
    export_policy(checkpoint, output)
    assert output.read_bytes() == tiny_bundle.read_bytes()
    assert torch.equal(torch.get_rng_state(), random_state)


def test_imagenet_weights_are_not_downloaded(tmp_path, monkeypatch):
    make_checkpoint(Case({"top": (32, 32)}, settings=small()), tmp_path)
    with editing_json(tmp_path / "config.json") as config:
        config["pretrained_backbone_weights"] = "ResNet18_Weights.IMAGENET1K_V1"
    monkeypatch.setattr(
        torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: pytest.fail("download")
    )
    assert Original(tmp_path).inputs[1].shape == (32, 32, 3)


def test_inputs_take_the_robots_side_of_the_rename_map(checkpoint, output):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][0]["config"]["rename_map"] = {"observation.joints": STATE}
    export_policy(checkpoint, output)

    observation = make_observation(TINY, seed=5)
    observation["observation.joints"] = observation.pop(STATE)
    policy, lerobot = open_on_cpu(output), LeRobot(checkpoint)
    assert list(policy.inputs) == ["observation.joints", ENVIRONMENT]
    assert lerobot.distance(policy.step(observation), lerobot.step(observation)) <= LIMIT


def test_a_feature_that_the_policy_never_reads_is_left_out_aloud(checkpoint, output):
    with editing_json(checkpoint / "config.json") as config:
        config["input_features"]["observation.effort"] = {"type": "STATE", "shape": [3]}
    lines = []
    export_policy(checkpoint, output, progress=lines.append)
    assert list(open_on_cpu(output).inputs) == [STATE, ENVIRONMENT]
    assert any("observation.effort: left out" in line for line in lines)


def test_a_joint_without_spread_is_normalised_as_lerobot_does_also_off_its_mean(checkpoint, output):
    with editing_tensors(checkpoint / INPUT_STATISTICS) as statistics:
        for key in ("mean", "std", "min", "max"):
            statistics[f"{STATE}.{key}"][0] = 0
    export_policy(checkpoint, output)

    policy, lerobot = open_on_cpu(output), LeRobot(checkpoint)
    observation = make_observation(TINY, seed=5)
    chunks = []
    for angle in (0, 1e-8):
        observation[STATE][0] = angle
        chunks.append(policy.predict_chunk(observation))
        assert lerobot.distance(chunks[-1], lerobot.predict_chunk(observation)) <= LIMIT
    assert lerobot.distance(*chunks) > 10 * LIMIT


def test_where_float32_cannot_keep_to_the_limit_the_tolerance_follows_its_rounding(
    checkpoint, output
):
    # One unit in the last place of 1000 is 6e-5, and so 6e-4 of this spread.
    with editing_tensors(checkpoint / ACTION_STATISTICS) as statistics:
        statistics["action.mean"].fill_(1000)
        statistics["action.std"].fill_(0.1)
    export_policy(checkpoint, output)
    last_place = np.spacing(np.float32(1000)) / 0.1
    assert (
        last_place < actuon.Policy(output, backend="reference").verify().tolerance < 3 * last_place
    )


def test_an_error_within_the_tolerance_is_refused_unless_rounding_explains_it(
    checkpoint, output, monkeypatch
):
    def shifted_softmax(builder, shape, value, axis, _):
        return builder.binary("multiply", builder.softmax(value, axis), 1.001)

    monkeypatch.setitem(operators.OPERATORS, torch.ops.aten.softmax.int, shifted_softmax)
    monkeypatch.setattr(cases, "_TOLERANCE_PER_ROUNDING", 1e6)
    with pytest.raises(actuon.Error, match="rounding does not explain it"):
        export_policy(checkpoint, output)


def test_a_trace_that_differs_from_lerobot_is_not_excused_as_rounding(
    checkpoint, output, monkeypatch
):
    def relu(tensor):
        return tensor if torch.compiler.is_exporting() else tensor.clamp(min=0)

    monkeypatch.setattr(torch.nn.functional, "relu", relu)
    with pytest.raises(actuon.Error, match="from the traced graph in float64"):
        export_policy(checkpoint, output)


def test_a_bundle_that_fails_its_cases_leaves_the_old_file_whole(checkpoint, output, monkeypatch):
    aten = torch.ops.aten
    monkeypatch.setitem(
        operators.OPERATORS, aten.relu.default, operators.OPERATORS[aten.abs.default]
    )
    output.write_bytes(b"the old bundle")
    with pytest.raises(actuon.Error, match="failed its check"):
        export_policy(checkpoint, output)
    assert output.read_bytes() == b"the old bundle"
    assert list(output.parent.iterdir()) == [output]


def test_a_new_bundle_replaces_the_old_file_without_writing_into_it(checkpoint, output):
    output.write_bytes(b"the old bundle")
    with output.open("rb") as old:
        export_policy(checkpoint, output)
        assert old.read() == b"the old bundle"
    assert open_on_cpu(output).policy_type == "act"
    assert list(output.parent.iterdir()) == [output]


def test_an_output_that_cannot_be_written_is_refused_before_loading(tmp_path):
    with pytest.raises(actuon.Error, match="cannot write .*absent/act.actuon"):
        export_policy(tmp_path / "nothing", tmp_path / "absent/act.actuon")
    with pytest.raises(actuon.Error, match="found a folder"):
        export_policy(tmp_path / "nothing", tmp_path)


def test_a_seeded_checkpoint_is_repeatable_and_has_no_constant_tensor(tmp_path):
    for folder in ("first", "second"):
        make_checkpoint(CASES["reduced"], tmp_path / folder, seed=3)
    first, second = (
        load_file(tmp_path / each / "model.safetensors") for each in ("first", "second")
    )
    for name, tensor in first.items():
        assert np.array_equal(tensor, second[name]), name
        assert 0 < np.ptp(tensor) < math.inf, name
