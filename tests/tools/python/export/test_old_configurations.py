"""A config.json, or a processor's, means what it meant to the LeRobot that wrote it."""

import json

import pytest
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, NormalizationMode

import actuon
from actuon.export import export_policy, processors, recipes
from actuon.export.configuration import load_config, policy_type_of
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES
from tests.tools.python.export.checkpoint_edits import (
    distance_from_old,
    loaded,
    old_checkpoint,
    refusal_of,
)
from tests.tools.python.export.helpers import (
    LIMIT,
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    editing_json,
)

# A field of each release that a file from the one before it lacks.
OF_0_4_4 = {"pretrained_path": None, "use_peft": False, "resize_shape": None}
OF_0_6 = {"pretrained_path": None, "use_peft": False, "pretrained_revision": None}


@pytest.fixture
def read(tmp_path):
    def configuration_and_report(**fields):
        (tmp_path / "config.json").write_text(json.dumps(fields))
        find_recipe(policy_type_of(tmp_path))
        lines = []
        return load_config(tmp_path, lines.append), "\n".join(lines)

    return configuration_and_report


@pytest.fixture
def refusal(read):
    def message(**fields):
        with pytest.raises(actuon.Error) as raised:
            read(**fields)
        return str(raised.value)

    return message


def to_layout_of_2024(checkpoint):
    path = checkpoint / "config.json"
    config = json.loads(path.read_text())
    modes = config.pop("normalization_mapping")
    for side in ("input", "output"):
        features = config.pop(f"{side}_features")
        config[f"{side}_shapes"] = {name: each["shape"] for name, each in features.items()}
        config[f"{side}_normalization_modes"] = {
            name: modes[each["type"]].lower()
            for name, each in features.items()
            if modes[each["type"]] != "IDENTITY"
        }
    later = ("type", "device", "use_amp", "push_to_hub", "use_separate_rgb_encoder_per_camera")
    kept = {key: value for key, value in config.items() if key not in later}
    path.write_text(json.dumps(kept, sort_keys=True))
    return checkpoint


@pytest.mark.parametrize("policy_type", recipes.policy_types())
def test_todays_configuration_is_read_as_lerobot_reads_it_and_without_a_word(policy_type, tmp_path):
    case = CASES["reduced" if policy_type == "act" else f"{policy_type}-reduced"]
    case.make_config().save_pretrained(tmp_path)
    lines = []
    assert load_config(tmp_path, lines.append) == PreTrainedConfig.from_pretrained(tmp_path)
    assert lines == []


@pytest.mark.parametrize(
    ("dating", "expected"),
    [
        ({}, ((84, 84), 16, 8, True, False)),
        (OF_0_4_4, (None, 16, 8, True, False)),
        (OF_0_4_4 | OF_0_6, (None, 64, 32, False, False)),
    ],
    ids=["0.3", "0.4.4", "0.6"],
)
def test_a_field_that_diffusion_lacks_has_the_default_of_the_files_time(read, dating, expected):
    config, report = read(type="diffusion", **dating)
    assert expected == (
        config.crop_shape,
        config.horizon,
        config.n_action_steps,
        config.use_group_norm,
        config.use_separate_rgb_encoder_per_camera,
    )
    assert "lacks use_separate_rgb_encoder_per_camera: taking false" in report


@pytest.mark.parametrize(("dating", "expected"), [({}, True), (OF_0_6, False)])
def test_vqbet_had_group_norm_by_default(read, dating, expected):
    assert read(type="vqbet", **dating)[0].use_group_norm is expected


def test_a_diffusion_checkpoint_that_leaves_out_its_defaults_gives_its_actions(tmp_path, output):
    checkpoint = old_checkpoint("diffusion", tmp_path)
    with editing_json(checkpoint / "config.json") as config:
        for field in ("horizon", "use_group_norm", "use_separate_rgb_encoder_per_camera"):
            del config[field]
        config["device"] = "cuda"
    export_policy(checkpoint, output)
    assert distance_from_old(output, "diffusion") <= LIMIT


@pytest.mark.parametrize(
    ("policy_type", "field", "value"),
    [
        ("vqbet", "mlp_hidden_dim", 1024),
        ("act", "temporal_ensemble_momentum", None),
        ("gaussian_actor", "critic_lr", 0.1),
        ("pi0", "attention_implementation", "flex"),
        ("pi0", "adapt_to_pi_aloha", False),
    ],
)
def test_a_dropped_field_without_effect_is_passed_over_and_reported(
    read, policy_type, field, value
):
    config, report = read(type=policy_type, **{field: value})
    assert config == read(type=policy_type)[0]
    assert f"config.json has {field}: passed over" in report


@pytest.mark.parametrize(
    ("policy_type", "field", "value", "cure"),
    [
        ("act", "temporal_ensemble_momentum", 0.99, "set temporal_ensemble_coeff"),
        ("pi0", "resize_imgs_with_padding", [224, 224], "Fine-tune"),
        ("pi0", "adapt_to_pi_aloha", True, "Fine-tune"),
    ],
)
def test_a_dropped_field_whose_effect_is_lost_is_refused(refusal, policy_type, field, value, cure):
    message = refusal(type=policy_type, **{field: value})
    assert f"{field} in config.json" in message
    assert f"got {json.dumps(value)}" in message
    assert cure in message


def test_a_renamed_field_keeps_its_value(read, refusal):
    assert read(type="pi0", num_steps=4)[0].num_inference_steps == 4
    assert "Remove one of them" in refusal(type="pi0", num_steps=4, num_inference_steps=5)


def test_a_pi05_that_may_predate_a_change_of_its_prompt_is_doubted(read):
    assert "Warning: LeRobot 0.4 padded the state" in read(type="pi05", use_peft=False)[1]
    assert read(type="pi05", use_relative_actions=False)[1] == ""


def test_sac_is_refused_with_its_successors_name(refusal):
    assert "train it again as gaussian_actor" in refusal(type="sac")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"type": "act", "chunksize": 5}, "chunksize (the nearest is chunk_size)"),
        ({"type": "act", "mlp_hidden_dim": 5}, "got mlp_hidden_dim"),
        ({"type": "pi05", "use_visual_memory": True, "zz": 1}, ", zz (the nearest is"),
        ({"type": "smolvla", "rtc_config": {"enable": True}}, "enable (the nearest is enabled)"),
    ],
)
def test_an_unknown_field_is_refused_with_the_nearest_name(refusal, fields, expected):
    assert expected in refusal(**fields)


def test_a_file_without_a_type_says_to_add_it(refusal):
    assert 'add its type, such as "type": "act"' in refusal(chunk_size=5)


def test_an_act_of_2024_gives_its_actions_though_its_cameras_were_sorted(tmp_path, output):
    checkpoint = old_checkpoint("act", tmp_path)
    with editing_json(checkpoint / "config.json") as config:
        config["input_features"] = dict(reversed(config["input_features"].items()))
    export_policy(to_layout_of_2024(checkpoint), output)
    assert distance_from_old(output, "act") <= LIMIT


@pytest.mark.parametrize("policy_type", ["vqbet", "tdmpc"])
def test_the_layout_of_2024_gives_the_same_features_and_modes(policy_type, tmp_path):
    checkpoint = old_checkpoint(policy_type, tmp_path)
    expected = loaded(checkpoint)[0]
    config = loaded(to_layout_of_2024(checkpoint))[0]
    assert (config.type, config.input_features) == (policy_type, expected.input_features)
    assert config.normalization_mapping.items() <= expected.normalization_mapping.items()
    assert config.normalization_mapping[FeatureType.ACTION] is NormalizationMode.MIN_MAX


def test_a_diffusion_of_2024_must_be_told_the_order_of_its_cameras(tmp_path):
    checkpoint = old_checkpoint("diffusion", tmp_path)
    features = json.loads((checkpoint / "config.json").read_text())["input_features"]
    assert "Add input_features" in refusal_of(to_layout_of_2024(checkpoint))
    with editing_json(checkpoint / "config.json") as config:
        config["input_features"] = features
    assert list(loaded(checkpoint)[0].input_features) == list(features)


def test_two_modes_for_one_type_of_feature_are_refused(tmp_path):
    checkpoint = to_layout_of_2024(old_checkpoint("act", tmp_path))
    with editing_json(checkpoint / "config.json") as config:
        config["input_normalization_modes"]["observation.images.top"] = "min_max"
    assert "MIN_MAX for observation.images.top" in refusal_of(checkpoint)


def test_relative_actions_are_known_by_the_name_that_they_had_in_0_5_1(checkpoint):
    settings = {"enabled": True, "exclude_joints": ["grip"], "action_names": ["a", "b", "grip"]}
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"].insert(
            3, {"registry_name": "delta_actions_processor", "config": settings}
        )
    with editing_json(checkpoint / POSTPROCESSOR) as pipeline:
        step = {"registry_name": "absolute_actions_processor", "config": {"enabled": True}}
        pipeline["steps"].insert(1, step)
    assert processors.relative_joints(loaded(checkpoint)[2], 3) == [True, True, False]


def test_an_unknown_field_of_a_processor_step_is_refused_with_the_nearest_name(checkpoint):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][3]["config"]["normalize_keys"] = [STATE]
    message = refusal_of(checkpoint)
    assert f"{PREPROCESSOR}, step 3, normalizer_processor" in message
    assert "normalize_keys (the nearest is normalize_observation_keys)" in message
