"""What cannot be reproduced stops the export, is named, and leaves no file."""

import inspect
import math

import pytest
import torch
from lerobot.policies.act.modeling_act import ACTEncoder
from lerobot.processor import ProcessorStepRegistry

import actuon
from actuon.export import export_policy
from tests.tools.python.export.helpers import (
    ACTION_STATISTICS,
    INPUT_STATISTICS,
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    editing_json,
    editing_tensors,
)

HEAD = "model.action_head.weight"


@pytest.fixture
def refusal(checkpoint, output):
    def export(**options):
        with pytest.raises(actuon.Error) as raised:
            export_policy(checkpoint, output, **options)
        assert list(output.parent.iterdir()) == []
        return str(raised.value)

    return export


@pytest.mark.parametrize(
    ("name", "weight", "cause"),
    [
        (HEAD, None, "lacks weights"),
        ("model.spare", torch.ones(1), "has no place for"),
        (HEAD, torch.ones(4, 36), "expected shape [3, 36], got [4, 36]"),
        (HEAD, torch.ones(3, 36).fill_diagonal_(math.nan), "NaN"),
        (HEAD, torch.ones(3, 36).fill_diagonal_(math.inf), "infinity"),
    ],
    ids=["missing", "extra", "misshapen", "NaN", "infinite"],
)
def test_a_faulty_weight_is_named(checkpoint, refusal, name, weight, cause):
    with editing_tensors(checkpoint / "model.safetensors") as weights:
        weights.pop(name, None)
        if weight is not None:
            weights[name] = weight
    message = refusal()
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    "file", ["config.json", "model.safetensors", PREPROCESSOR, POSTPROCESSOR, INPUT_STATISTICS]
)
def test_a_missing_file_is_named(checkpoint, refusal, file):
    (checkpoint / file).unlink()
    assert file in refusal()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", PREPROCESSOR])
def test_a_truncated_file_is_named(checkpoint, refusal, file):
    (checkpoint / file).write_bytes((checkpoint / file).read_bytes()[:-20])
    assert file in refusal()


@pytest.mark.parametrize(
    ("file", "removed", "expected"),
    [
        (INPUT_STATISTICS, f"{STATE}.", f"{STATE}: MEAN_STD normalisation needs the statistic"),
        (INPUT_STATISTICS, f"{STATE}.std", "needs the statistic 'std'"),
        (ACTION_STATISTICS, "action.", "action: MEAN_STD normalisation needs the statistic"),
    ],
)
def test_missing_statistics_are_not_skipped(checkpoint, refusal, file, removed, expected):
    with editing_tensors(checkpoint / file) as statistics:
        for key in [key for key in statistics if key.startswith(removed)]:
            del statistics[key]
    assert expected in refusal()


def test_statistics_that_are_not_finite_are_named(checkpoint, refusal):
    with editing_tensors(checkpoint / INPUT_STATISTICS) as statistics:
        statistics[f"{STATE}.std"][1] = math.inf
    assert f"{STATE}: expected a finite statistic 'std'" in refusal()


def test_a_feature_that_the_normaliser_does_not_list_is_named(checkpoint, refusal):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        del pipeline["steps"][3]["config"]["features"][STATE]
    assert f"{STATE} needs MEAN_STD normalisation" in refusal()


@pytest.mark.parametrize(
    ("file", "index", "name"), [(PREPROCESSOR, 3, STATE), (POSTPROCESSOR, 0, "action")]
)
def test_a_pipeline_without_its_normaliser_is_refused(checkpoint, refusal, file, index, name):
    with editing_json(checkpoint / file) as pipeline:
        del pipeline["steps"][index]
    assert f"{name} needs MEAN_STD normalisation" in refusal()


@pytest.mark.parametrize("file", [PREPROCESSOR, POSTPROCESSOR])
def test_an_unsupported_processor_step_is_named_with_its_module_and_line(checkpoint, refusal, file):
    with editing_json(checkpoint / file) as pipeline:
        pipeline["steps"].insert(1, {"registry_name": "image_crop_resize_processor", "config": {}})
    _, line = inspect.getsourcelines(ProcessorStepRegistry.get("image_crop_resize_processor"))
    message = refusal()
    assert f"{file}, step 1: the processor step image_crop_resize_processor" in message
    assert "lerobot.processor.hil_processor.ImageCropResizeProcessorStep" in message
    assert f"lerobot/processor/hil_processor.py:{line}" in message


def test_a_step_of_the_users_own_is_named(checkpoint, refusal):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"].append({"class": "my_robot.filters.Smooth", "config": {}})
    assert "the processor step my_robot.filters.Smooth" in refusal()


def test_a_processor_that_casts_to_16_bits_is_refused(checkpoint, refusal):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][2]["config"]["float_dtype"] = "bfloat16"
    assert "device_processor casts to bfloat16" in refusal()


@pytest.mark.parametrize(
    "rename_map",
    [{"observation.a": STATE, "observation.b": STATE}, {STATE: "observation.a"}],
    ids=["two features", "none"],
)
def test_a_rename_map_must_give_each_feature_once(checkpoint, refusal, rename_map):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][0]["config"]["rename_map"] = rename_map
    assert f"expected one feature to become {STATE}" in refusal()


def test_an_unsupported_operator_is_named_with_its_module_and_line(refusal, monkeypatch):
    def forward(self, tokens, pos_embed):
        return tokens.cumprod(0)

    monkeypatch.setattr(ACTEncoder, "forward", forward)
    message = refusal()
    assert "aten.cumprod.default" in message
    assert "policy.model.encoder at" in message
    assert f"test_refusals.py:{forward.__code__.co_firstlineno + 1}" in message


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("type", "no_such_policy", "'no_such_policy'"),
        ("feedforward_activation", "glu", "'glu', which LeRobot cannot run"),
        ("n_action_steps", 6, "n_action_steps"),
        ("output_features", {}, "expected 'action'"),
    ],
)
def test_a_faulty_configuration_is_named(checkpoint, refusal, key, value, expected):
    with editing_json(checkpoint / "config.json") as config:
        config[key] = value
    assert expected in refusal()


def test_a_camera_that_is_not_rgb_is_named(checkpoint, refusal):
    with editing_json(checkpoint / "config.json") as config:
        config["normalization_mapping"]["VISUAL"] = "IDENTITY"
        config["input_features"]["observation.images.depth"] = {
            "type": "VISUAL",
            "shape": [1, 32, 32],
        }
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][3]["config"]["norm_map"]["VISUAL"] = "IDENTITY"
    assert "observation.images.depth: expected an RGB camera" in refusal()


def test_a_policy_that_overflows_in_lerobot_is_refused(checkpoint, refusal):
    with editing_tensors(checkpoint / "model.safetensors") as weights:
        weights[HEAD].fill_(3e38)
    assert "LeRobot gives NaN or infinite actions" in refusal()


def test_a_task_is_refused_by_a_policy_that_reads_no_text(refusal):
    assert "task: expected none, as act reads no text" in refusal(task="pick up the cube")


def test_another_dtype_is_refused(refusal):
    assert "dtype: expected 'fp32', 'fp16' or 'bf16', got 'int4'" in refusal(dtype="int4")
