"""Statistics that are misplaced, faulty or without spread."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from lerobot.configs.types import NormalizationMode
from safetensors.torch import load_file

import actuon
from actuon.export import cli, export_policy
from actuon.export.original import Original
from actuon.export.standard_cases import make_checkpoint, make_observation
from tests.tools.python.export.checkpoint_edits import (
    WEIGHTS,
    edit_statistics,
    loaded,
    old_checkpoint,
    refusal_of,
    report_of,
)
from tests.tools.python.export.helpers import (
    ACTION_STATISTICS,
    ENVIRONMENT,
    INPUT_STATISTICS,
    LIMIT,
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    TINY,
    LeRobot,
    assert_every_input_matters,
    editing_json,
    editing_tensors,
    small,
)

PAIRS = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}


def with_mode(mode, folder):
    modes = dict.fromkeys(("STATE", "ENV", "ACTION"), NormalizationMode(mode))
    make_checkpoint(dataclasses.replace(TINY, settings=small(normalization_mapping=modes)), folder)
    return folder


def store_under(checkpoint, offsets, keep=False):
    """Moves the statistics to each prefix of `offsets`, with that much added to them."""

    def move(tensors):
        for name in list(tensors):
            values = tensors[name] if keep else tensors.pop(name)
            tensors |= {f"{prefix}.{name}": values + each for prefix, each in offsets.items()}

    edit_statistics(checkpoint, move)


def assert_scales_by(pipelines, tiny_checkpoint, offset):
    saved = load_file(tiny_checkpoint / INPUT_STATISTICS)
    _, preprocessor, postprocessor, _ = pipelines
    assert not preprocessor({STATE: saved[f"{STATE}.mean"] + offset})[STATE].any()
    assert torch.equal(postprocessor(torch.zeros(1, 3))[0], saved["action.mean"] + offset)


def test_the_statistics_of_one_dataset_are_used_and_reported(checkpoint, tiny_checkpoint, output):
    store_under(checkpoint, {"so100.buffer": 0})
    lines, lerobot, seen = [], LeRobot(tiny_checkpoint), make_observation(TINY, 1)
    export_policy(checkpoint, output, progress=lines.append)
    assert "  statistics: using those of the dataset so100" in lines
    with actuon.Policy(output, backend="cpu") as policy:
        assert lerobot.distance(policy.predict_chunk(seen), lerobot.predict_chunk(seen)) <= LIMIT


def test_of_several_datasets_the_user_chooses_one(checkpoint, tiny_checkpoint):
    store_under(checkpoint, {"so100.buffer": 0, "so100-blue.buffer": 1, "so100-red.buffer": 2})
    message = refusal_of(checkpoint)
    assert "got those of so100, so100-blue, so100-red" in message
    assert "--statistics-prefix so100" in message
    for prefix, offset in {"so100": 0, "so100-red": 2, "so100-blue.buffer.": 1}.items():
        assert_scales_by(loaded(checkpoint, statistics_prefix=prefix), tiny_checkpoint, offset)
    message = refusal_of(checkpoint, statistics_prefix="so101")
    assert "expected one of so100, so100-blue, so100-red; got so101" in message


def test_the_flag_chooses_the_dataset_of_the_bundle(checkpoint, tiny_checkpoint, output, capsys):
    store_under(checkpoint, {"so100.buffer": 7, "so100-blue.buffer": 0})
    flags = [f"--policy.path={checkpoint}", f"--output={output}"]
    assert cli.main(flags) == 1
    assert "as in --statistics-prefix so100" in capsys.readouterr().err
    assert cli.main([*flags, "--statistics-prefix=so100-blue"]) == 0
    lerobot, seen = LeRobot(tiny_checkpoint), make_observation(TINY, 1)
    with actuon.Policy(output, backend="cpu") as policy:
        assert lerobot.distance(policy.predict_chunk(seen), lerobot.predict_chunk(seen)) <= LIMIT


def test_a_features_own_statistics_win_unless_a_prefix_is_given(checkpoint, tiny_checkpoint):
    store_under(checkpoint, {"a.buffer": 1, "b.buffer": 2}, keep=True)
    assert_scales_by(loaded(checkpoint), tiny_checkpoint, 0)
    assert_scales_by(loaded(checkpoint, statistics_prefix="b"), tiny_checkpoint, 2)


def test_what_may_be_another_feature_is_used_only_when_asked_for(checkpoint, tiny_checkpoint):
    store_under(checkpoint, {"teleop": 1})
    assert "has some for teleop.action" in refusal_of(checkpoint)
    assert_scales_by(loaded(checkpoint, statistics_prefix="teleop"), tiny_checkpoint, 1)


def test_two_datasets_are_not_mixed(checkpoint):
    def move(tensors):
        for name in list(tensors):
            tensors[f"{'a' if name.startswith('action') else 'b'}.buffer.{name}"] = tensors.pop(
                name
            )

    edit_statistics(checkpoint, move)
    assert "got those of a, b" in refusal_of(checkpoint)
    assert f"{STATE}: MEAN_STD normalisation needs" in refusal_of(checkpoint, statistics_prefix="a")


@pytest.mark.parametrize(
    ("prefix", "expected"), [("so100", "no statistics have a prefix"), ("", "got ''"), (3, "got 3")]
)
def test_a_prefix_that_means_nothing_is_refused(checkpoint, prefix, expected):
    assert expected in refusal_of(checkpoint, statistics_prefix=prefix)


@pytest.mark.parametrize("name", [STATE, "action"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (torch.ones(1), "shape [3], got [1]"),
        (torch.ones(()), "shape [3], got []"),
        (torch.ones(3, 1), "shape [3], got [3, 1]"),
        (torch.ones(4), "shape [3], got [4]"),
        (torch.tensor([1, math.nan, 1]), "got nan at index 1"),
        (torch.tensor([1.0, 1, -2]), "at least 0, got -2 at index 2"),
    ],
    ids=["one", "scalar", "column", "long", "NaN", "negative"],
)
def test_a_faulty_deviation_is_named(checkpoint, name, values, expected):
    edit_statistics(checkpoint, lambda tensors: tensors.update({f"{name}.std": values}))
    message = refusal_of(checkpoint)
    assert message.startswith(f"{name}: expected")
    assert "'std'" in message
    assert expected in message


def test_a_cameras_statistics_must_be_by_channel(tmp_path):
    checkpoint = old_checkpoint("act", tmp_path)
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        weights["normalize_inputs.buffer_observation_images_top.mean"] = torch.ones(1, 1, 20)
    assert "shape [3, 1, 1] or [3, 16, 20], got [1, 1, 20]" in refusal_of(checkpoint)


@pytest.mark.parametrize("mode", ["MIN_MAX", "QUANTILES", "QUANTILE10"])
def test_bounds_that_are_crossed_or_missing_are_named(mode, tmp_path):
    checkpoint, (lower, upper) = with_mode(mode, tmp_path), PAIRS[mode]
    edit_statistics(checkpoint, lambda tensors: tensors[f"action.{lower}"][1].fill_(500))
    assert f"action: expected '{lower}' to be at most '{upper}', got 500" in refusal_of(checkpoint)
    edit_statistics(checkpoint, lambda tensors: tensors.pop(f"{STATE}.{upper}"))
    message = refusal_of(checkpoint)
    assert f"{STATE}: {mode} normalisation needs the statistic '{upper}'" in message
    assert ("augment_dataset_quantile_stats.py" in message) == (mode != "MIN_MAX")


def test_faulty_statistics_that_scale_nothing_give_no_range(checkpoint):
    def spoil(tensors):
        tensors["action.min"][1] = 500
        tensors[f"{STATE}.max"][0] = math.nan

    edit_statistics(checkpoint, spoil)
    lines = []
    original = Original(checkpoint, report=lines.append)
    assert all(math.isnan(joint.minimum) for joint in original.joints)
    assert np.isfinite(original.sample(0)[STATE]).all()
    assert sum("passing over the unused min and max" in line for line in lines) == 2


@pytest.mark.parametrize("mode", PAIRS)
def test_still_joints_are_named_and_scaled_as_lerobot_does(mode, tmp_path, output):
    """Joint 0 has no spread in this mode alone, and joint 1 one of a few rounding errors."""
    checkpoint, (first, second) = with_mode(mode, tmp_path / "checkpoint"), PAIRS[mode]
    level = np.float32(45.3)

    def hold(tensors):
        for name in (STATE, "action"):
            for key in ("mean", "min", "max", "q01", "q10", "q90", "q99"):
                tensors[f"{name}.{key}"][1] = float(level)
            tensors[f"{name}.std"][1] = 0
            tensors[f"{name}.{second}"][1] += 3 * float(np.spacing(level))
            tensors[f"{name}.{second}"][0] = 0 if second == "std" else tensors[f"{name}.{first}"][0]

    edit_statistics(checkpoint, hold)
    lines = []
    export_policy(checkpoint, output, progress=lines.append)
    warnings = [line.split()[1] for line in lines if "has no spread" in line]
    assert warnings == [f"{STATE}[0]", f"{STATE}[1]", "action[0]", "action[1]"]

    lerobot, original = LeRobot(checkpoint), Original(checkpoint)
    lerobot.spread[:2] = 1
    # The export's own observations leave the other inputs their effect.
    seen = original.sample(1)
    assert_every_input_matters(lerobot, seen, original.sample(2))
    moved = seen | {STATE: seen[STATE] + np.float32([0.1, 0, 0])}
    assert lerobot.distance(lerobot.predict_chunk(moved), lerobot.predict_chunk(seen)) > 10 * LIMIT
    with actuon.Policy(output, backend="cpu") as policy:
        assert [joint.spread for joint in policy.joints[:2]] == [1, 1]
        assert policy.verify().tolerance < 2 * LIMIT
        for each in (seen, moved):
            assert (
                lerobot.distance(policy.predict_chunk(each), lerobot.predict_chunk(each)) <= LIMIT
            )


def test_the_warning_gives_the_factor_by_which_lerobot_multiplies_a_change(tmp_path):
    checkpoint = with_mode("MIN_MAX", tmp_path)
    with editing_tensors(checkpoint / INPUT_STATISTICS) as tensors:
        tensors[f"{ENVIRONMENT}.min"][2] = tensors[f"{ENVIRONMENT}.max"][2] = 0
    factor = LeRobot(checkpoint).preprocessor({ENVIRONMENT: torch.ones(4)})[ENVIRONMENT][0, 2]
    assert f"multiply any change of it by {factor:.0e}" in report_of(checkpoint)


@pytest.mark.parametrize(
    ("file", "index", "kind"), [(PREPROCESSOR, 3, "STATE"), (POSTPROCESSOR, 0, "ACTION")]
)
def test_a_processor_that_skips_what_the_configuration_asks_is_refused(
    checkpoint, file, index, kind
):
    with editing_json(checkpoint / file) as pipeline:
        del pipeline["steps"][index]["config"]["norm_map"][kind]
    assert "needs MEAN_STD normalisation by config.json" in refusal_of(checkpoint)


def test_between_two_modes_the_processors_wins_with_a_warning(checkpoint, tiny_checkpoint):
    with editing_json(checkpoint / "config.json") as config:
        config["normalization_mapping"]["STATE"] = "QUANTILES"
    pipelines = loaded(checkpoint)
    assert_scales_by(pipelines, tiny_checkpoint, 0)
    assert f"Warning: {STATE} has MEAN_STD normalisation" in pipelines[-1]


def test_the_postprocessor_must_undo_the_preprocessors_mode(checkpoint):
    with editing_json(checkpoint / POSTPROCESSOR) as pipeline:
        pipeline["steps"][0]["config"]["norm_map"]["ACTION"] = "MIN_MAX"
    assert "undo the preprocessor's MEAN_STD normalisation, got MIN_MAX" in refusal_of(checkpoint)


def test_action_statistics_that_differ_between_the_processors_are_doubted(checkpoint):
    assert report_of(checkpoint) == ""
    with editing_tensors(checkpoint / ACTION_STATISTICS) as tensors:
        tensors["action.mean"] += 1
    assert "Warning: the action's 'mean' is the postprocessor's" in report_of(checkpoint)
