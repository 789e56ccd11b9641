"""What export refuses of a policy that reads text, and the cures that it names."""

import functools
import shutil

import pytest
import torch

import actuon
from actuon.export import cli, export_policy, prompting
from actuon.export.original import Original
from actuon.export.recipe import Recipe
from actuon.export.standard_cases import CASES, make_checkpoint, vocabularies
from tests.tools.python.export.helpers import POSTPROCESSOR, PREPROCESSOR, editing_json

TOP, WRIST = "observation.images.top", "observation.images.wrist"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    def make(policy_type):
        folder = tmp_path_factory.mktemp(policy_type)
        make_checkpoint(CASES[f"{policy_type}-reduced"], folder)
        return folder

    return functools.cache(make)


@pytest.fixture
def copy_of(made, tmp_path):
    return lambda policy_type: shutil.copytree(made(policy_type), tmp_path / "checkpoint")


def step_named(pipeline, name):
    return next(step for step in pipeline["steps"] if step["registry_name"] == name)


@pytest.mark.parametrize(
    ("policy_type", "options", "cause"),
    [
        ("smolvla", {"task": "cube " * 30}, "task: expected 1 to 24 tokens, .* got 32"),
        ("pi05", {"task": "cube " * 30}, "56"),
        ("pi0", {"task": "caf\udce9"}, r"expected UTF-8 .* got '\\udce9' at 3"),
        ("pi0", {"without_cameras": ["top"]}, f"expected one of {TOP}, {WRIST}; got top"),
        ("pi0", {"without_cameras": [TOP, WRIST]}, "cameras: expected at least one"),
        ("pi0", {"without_cameras": TOP}, "expected a list of names"),
        ("multi_task_dit", {"without_cameras": [TOP]}, "cannot run multi_task_dit with a camera"),
        ("pi0", {"cameras": {"top": "64x48"}}, f"expected one of {TOP}, {WRIST}; got top"),
        ("pi0", {"cameras": {TOP: "64x0"}}, "expected a size such as '640x480'.* got '64x0'"),
        ("pi0", {"cameras": [TOP]}, "expected a mapping of names to sizes"),
        ("pi0", {"tokenizer": "nowhere"}, "expected nowhere to hold tokenizer.json"),
    ],
)
def test_a_faulty_option_is_named(made, output, policy_type, options, cause):
    with pytest.raises(actuon.Error, match=cause):
        export_policy(made(policy_type), output, **options)
    assert not any(output.parent.iterdir())


@pytest.mark.parametrize(
    ("policy_type", "settings", "cause"),
    [
        ("smolvla", {"use_cache": False}, "use_cache: expected true"),
        ("smolvla", {"num_steps": 0}, "num_steps: expected at least 1, got 0"),
        ("pi0", {"rtc_config": {"execution_horizon": 0}}, "execution_horizon: expected at least 1"),
        ("multi_task_dit", {"num_inference_steps": 101}, "num_inference_steps: expected 1 to"),
    ],
)
def test_a_setting_that_cannot_be_reproduced_is_named(
    copy_of, output, policy_type, settings, cause
):
    checkpoint = copy_of(policy_type)
    with editing_json(checkpoint / "config.json") as config:
        config.update(settings)
    with pytest.raises(actuon.Error, match=cause):
        export_policy(checkpoint, output)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"padding_side": "left"}, "expected padding on the right, got 'left'"),
        ({"task_key": "goal"}, "expected the task_key 'task', got 'goal'"),
        ({"tokenizer_name": None}, "names no tokenizer; give its folder with --tokenizer"),
        ({"max_length": 1}, "task: .*1"),
    ],
)
def test_a_tokenizer_step_that_cannot_be_reproduced_is_named(copy_of, output, settings, cause):
    checkpoint = copy_of("pi0")
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        step_named(pipeline, "tokenizer_processor")["config"].update(settings)
    with pytest.raises(actuon.Error, match=cause):
        export_policy(checkpoint, output)


@pytest.mark.parametrize("policy_type", ["pi05", "multi_task_dit"])
def test_a_special_token_beyond_the_embedding_is_refused_with_its_task(made, tmp_path, policy_type):
    kind = vocabularies.gemma if policy_type == "pi05" else vocabularies.clip
    tokenizer = kind()
    tokenizer.add_tokens([f"<spare{number}>" for number in range(640)], special_tokens=True)
    tokenizer.save_pretrained(tmp_path)
    original = Original(made(policy_type), tokenizer=tmp_path)
    last, beyond = tokenizer.convert_ids_to_tokens([639, 640])
    tokens, _ = original.prompting.inputs_for(f"up {last}", original.sample(0))
    assert 639 in tokens
    with pytest.raises(actuon.Error, match=f'no embedding for, in "up {beyond}"'):
        original.prompting.inputs_for(f"up {beyond}", original.sample(0))


def test_a_tokenizer_whose_words_lie_beyond_the_embedding_is_refused(made, monkeypatch):
    monkeypatch.setattr(Recipe, "token_embedding", lambda *_: torch.nn.Embedding(300, 1))
    with pytest.raises(actuon.Error, match="expected tokens below 300, the rows of"):
        Original(made("pi0"))


def test_a_policy_that_reads_text_needs_its_tokenizer_step(copy_of, output):
    checkpoint = copy_of("pi0")
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"].remove(step_named(pipeline, "tokenizer_processor"))
    with pytest.raises(actuon.Error, match="expected tokenizer_processor .* got pi0_new_line"):
        export_policy(checkpoint, output)


def test_absolute_actions_need_the_step_that_keeps_the_state(copy_of, output):
    checkpoint = copy_of("pi0")
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"].remove(step_named(pipeline, "relative_actions_processor"))
    with editing_json(checkpoint / POSTPROCESSOR) as pipeline:
        step_named(pipeline, "absolute_actions_processor")["config"]["enabled"] = True
    with pytest.raises(actuon.Error, match="has no relative_actions_processor"):
        export_policy(checkpoint, output)


def test_relative_actions_are_refused_with_a_history(copy_of, output):
    checkpoint = copy_of("multi_task_dit")
    for file, kind in ((PREPROCESSOR, "relative"), (POSTPROCESSOR, "absolute")):
        with editing_json(checkpoint / file) as pipeline:
            step = {"registry_name": f"{kind}_actions_processor", "config": {"enabled": True}}
            pipeline["steps"].append(step)
    with pytest.raises(actuon.Error, match="relative actions: expected one state"):
        export_policy(checkpoint, output)


def test_a_prompt_that_differs_from_lerobots_stops_the_export(made, monkeypatch):
    monkeypatch.setattr(prompting, "NEWLINE_STEPS", ())
    with pytest.raises(actuon.Error, match="expected LeRobot's tokens"):
        Original(made("pi0"))


def test_a_missing_configuration_says_where_to_put_it(copy_of, output):
    checkpoint = copy_of("multi_task_dit")
    (checkpoint / "stand-in-clip/config.json").unlink()
    with pytest.raises(actuon.Error, match=f"put a copy at {checkpoint}/stand-in-clip/config.json"):
        export_policy(checkpoint, output)


def test_a_tokenizer_that_cannot_be_had_comes_from_the_folder_that_the_flag_gives(
    copy_of, output, tmp_path, capsys
):
    checkpoint = copy_of("pi0")
    elsewhere = (checkpoint / "stand-in-paligemma").rename(tmp_path / "elsewhere")
    # An empty folder of that name keeps the search off the network.
    (checkpoint / "stand-in-paligemma").mkdir()
    call = ["--policy.path", str(checkpoint), "--output", str(output), "--without-camera", TOP]
    assert cli.main(call) == 1
    assert "with --tokenizer" in capsys.readouterr().err
    assert cli.main([*call, "--tokenizer", str(elsewhere)]) == 0
    with actuon.Policy(output, backend="cpu") as policy:
        assert TOP not in policy.inputs


def test_a_camera_is_left_out_by_the_robots_name_and_may_take_an_empty_ones_place(copy_of):
    front, side = "observation.images.front", "observation.images.side"
    checkpoint = copy_of("pi0")
    with editing_json(checkpoint / "config.json") as config:
        for index in range(2):
            name = f"observation.images.empty_camera_{index}"
            config["input_features"][name] = config["input_features"][TOP]
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        renames = {front: TOP, side: "observation.images.empty_camera_1"}
        step_named(pipeline, "rename_observations_processor")["config"]["rename_map"] = renames
    inputs = Original(checkpoint, without_cameras=[front]).inputs
    assert [feature.name for feature in inputs] == ["observation.state", WRIST, side]


def test_a_policy_that_reads_no_text_refuses_a_tokenizer(tiny_checkpoint, output):
    with pytest.raises(actuon.Error, match="tokenizer: expected none, as act reads no text"):
        export_policy(tiny_checkpoint, output, tokenizer=tiny_checkpoint)
