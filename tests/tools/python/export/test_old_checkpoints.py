"""Checkpoints from before LeRobot saved its processors, as they are and after its migration."""

import math

import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.processor import migrate_policy_normalization as migration
from safetensors.torch import load_file, save_file

import actuon
from actuon.export import export_policy
from actuon.export.draws import recording, supplying
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from tests.tools.python.export.checkpoint_edits import (
    WEIGHTS,
    distance_from_old,
    loaded,
    old_checkpoint,
    refusal_of,
    report_of,
)
from tests.tools.python.export.helpers import (
    ENVIRONMENT,
    LIMIT,
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    editing_json,
    editing_tensors,
)
from tests.tools.python.export.text_policies import TextLeRobot

LEFT_WRIST = "observation.images.left_wrist"
STATE_BUFFER = "normalize_inputs.buffer_observation_state"


@pytest.fixture
def act(tmp_path):
    return old_checkpoint("act", tmp_path)


def remove_processors(checkpoint):
    for file in checkpoint.glob("policy_p*"):
        file.unlink()


def migrate(checkpoint):
    """The steps of LeRobot's script that write the statistics."""
    weights = {name: each.clone() for name, each in load_file(checkpoint / WEIGHTS).items()}
    statistics = migration.extract_normalization_stats(weights)
    config = PreTrainedConfig.from_pretrained(checkpoint)
    for pipeline in make_pre_post_processors(config, dataset_stats=statistics):
        pipeline.save_pretrained(checkpoint)
    save_file(migration.remove_normalization_layers(weights), checkpoint / WEIGHTS)
    return statistics


@pytest.mark.parametrize("policy_type", ["act", "diffusion", "vqbet", "tdmpc"])
def test_a_bundle_gives_the_actions_of_the_release_that_wrote_the_checkpoint(
    policy_type, tmp_path, output
):
    lines = []
    export_policy(old_checkpoint(policy_type, tmp_path), output, progress=lines.append)
    assert distance_from_old(output, policy_type) <= LIMIT
    assert any("from the statistics among the weights" in line for line in lines)
    assert not any("Warning" in line for line in lines)


def test_names_that_the_migration_mangled_find_their_features(act, output):
    assert {"observation.images.left.wrist", "observation.environment.state"} <= set(migrate(act))
    lines = []
    export_policy(act, output, progress=lines.append)
    assert distance_from_old(output, "act") <= LIMIT
    assert any(f"{LEFT_WRIST}: using the statistics that LeRobot's migration" in x for x in lines)


def test_an_environment_state_that_the_migration_retyped_is_refused(act):
    with editing_json(act / "config.json") as config:
        retyped = migration.convert_features_to_policy_features(config["input_features"])
        config["input_features"][ENVIRONMENT]["type"] = retyped[ENVIRONMENT].type.value
    migrate(act)
    assert "export the checkpoint from before the migration" in refusal_of(act)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_two_features_with_one_buffers_name_are_refused(act, is_migrated):
    twin = "observation.images.left.wrist"
    with editing_json(act / "config.json") as config:
        config["input_features"][twin] = config["input_features"][LEFT_WRIST]
    if is_migrated:
        migrate(act)
    assert f"{LEFT_WRIST} and {twin}: expected statistics for each" in refusal_of(act)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_buffers_left_at_infinity_are_missing_statistics(act, is_migrated):
    with editing_tensors(act / WEIGHTS) as weights:
        for key in ("mean", "std"):
            weights[f"{STATE_BUFFER}.{key}"].fill_(math.inf)
    if is_migrated:
        migrate(act)
    message = refusal_of(act)
    assert f"{STATE}: MEAN_STD normalisation needs the statistic 'mean'" in message
    assert "left at infinity" in message


def test_a_missing_buffer_is_named(act):
    with editing_tensors(act / WEIGHTS) as weights:
        for key in ("mean", "std"):
            del weights[f"normalize_inputs.buffer_observation_images_left_wrist.{key}"]
    assert f"{LEFT_WRIST}: MEAN_STD normalisation needs" in refusal_of(act)


def test_the_targets_buffers_do_not_stand_in_for_the_outputs(act):
    with editing_tensors(act / WEIGHTS) as weights:
        for key in ("mean", "std"):
            del weights[f"unnormalize_outputs.buffer_action.{key}"]
    assert "action: MEAN_STD normalisation needs" in refusal_of(act)


@pytest.mark.parametrize("module", ["normalize_targets", "normalize_inputs"])
def test_buffers_of_one_feature_that_disagree_are_refused(act, module):
    with editing_tensors(act / WEIGHTS) as weights:
        weights[f"{module}.buffer_action.std"] = (
            2 * weights["unnormalize_outputs.buffer_action.std"]
        )
    assert "buffer_action.std: expected the same values" in refusal_of(act)


def test_a_buffer_of_an_unknown_form_is_not_passed_over(act):
    with editing_tensors(act / WEIGHTS) as weights:
        weights["normalize_inputs.scale"] = torch.ones(3)
    assert "normalize_inputs.scale: expected a statistic named as" in refusal_of(act)


def test_buffers_that_the_configuration_does_not_use_are_doubted(act):
    with editing_json(act / "config.json") as config:
        config["normalization_mapping"]["VISUAL"] = "IDENTITY"
    assert f"Warning: {LEFT_WRIST} stays unscaled" in report_of(act)


def test_a_checkpoint_with_neither_processors_nor_buffers_is_refused(checkpoint):
    remove_processors(checkpoint)
    assert f"has no statistics: expected {PREPROCESSOR} and {POSTPROCESSOR}" in refusal_of(
        checkpoint
    )


def test_a_policy_that_scales_nothing_needs_neither(checkpoint):
    remove_processors(checkpoint)
    with editing_json(checkpoint / "config.json") as config:
        config["normalization_mapping"] = {}
    _, _, postprocessor, _ = loaded(checkpoint)
    assert postprocessor(torch.tensor([[1.0, 2, 3]])).tolist() == [[1, 2, 3]]


def test_a_prefix_chooses_among_the_buffers_of_several_datasets(act):
    with editing_tensors(act / WEIGHTS) as weights:
        mean = weights["unnormalize_outputs.buffer_action.mean"]
        for name in [name for name in weights if ".buffer_" in name]:
            values = weights.pop(name)
            weights[name.replace(".buffer_", ".so100_buffer_")] = values
            weights[name.replace(".buffer_", ".so100-blue_buffer_")] = values + 1
    assert "got those of so100, so100-blue" in refusal_of(act)
    for prefix, offset in {"so100": 0, "so100-blue": 1}.items():
        _, _, postprocessor, _ = loaded(act, statistics_prefix=prefix)
        assert torch.equal(postprocessor(torch.zeros(1, 3))[0], mean + offset)


def test_an_old_smolvla_gets_its_text_steps_and_its_datasets_buffers(tmp_path):
    case, checkpoint = CASES["smolvla-reduced"], tmp_path / "smolvla"
    make_checkpoint(case, checkpoint)
    lerobot, seen = TextLeRobot(checkpoint, tmp_path / "lerobot"), make_observation(case, 3)
    statistics = lerobot.preprocessor.steps[-1].state_dict()
    remove_processors(checkpoint)
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        for key in ("mean", "std"):
            state, action = statistics[f"{STATE}.{key}"], statistics[f"action.{key}"]
            weights[f"normalize_inputs.so100_buffer_observation_state.{key}"] = state
            weights[f"unnormalize_outputs.so100_buffer_action.{key}"] = action

    original = Original(checkpoint)
    original.task = lerobot.task = "fold it"
    with torch.no_grad():
        with recording() as noise:
            expected = lerobot.step(seen)
        with supplying(noise):
            assert lerobot.distance(original.step(seen), expected) <= LIMIT

    with editing_json(checkpoint / "config.json") as config:
        config["adapt_to_pi_aloha"] = True
    with pytest.raises(actuon.Error, match="adapt_to_pi_aloha: expected false"):
        Original(checkpoint)
