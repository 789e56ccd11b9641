"""A fine-tuned checkpoint, whose config.json still has the base model's input features."""

import pytest

import actuon
from actuon.export import cli
from actuon.export.draws import recording
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from tests.tools.python.export.helpers import LIMIT, PREPROCESSOR, STATE, editing_json
from tests.tools.python.export.recordings import TASKS, record
from tests.tools.python.export.text_policies import TextLeRobot

TOP, WRIST = "observation.images.top", "observation.images.wrist"
CAMERAS = [f"observation.images.camera{number}" for number in (1, 2, 3)]


def fine_tune(case, folder):
    make_checkpoint(case, folder)
    features = {name: {"type": "VISUAL", "shape": [3, 16, 16]} for name in CAMERAS}
    with editing_json(folder / "config.json") as config:
        config["input_features"] = {STATE: {"type": "STATE", "shape": [8]}, **features}
    with editing_json(folder / PREPROCESSOR) as pipeline:
        steps = {step["registry_name"]: step["config"] for step in pipeline["steps"]}
        steps["rename_observations_processor"]["rename_map"] = {TOP: CAMERAS[0], WRIST: CAMERAS[1]}
        steps["normalizer_processor"]["features"] = (
            config["input_features"] | config["output_features"]
        )
    return folder


@pytest.mark.parametrize("name", ["smolvla", "pi05"])
def test_a_bundle_takes_the_robots_state_and_frames(name, tmp_path, output, capsys):
    case = CASES[f"{name}-reduced"]
    checkpoint = fine_tune(case, tmp_path / "checkpoint")
    flags = [f"--policy.path={checkpoint}", f"--output={output}", f"--without-camera={CAMERAS[2]}"]
    for camera, (height, width) in case.cameras.items():
        flags.append(f"--camera=observation.images.{camera}={width}x{height}")
    assert cli.main(flags) == 0
    assert "Warning" not in capsys.readouterr().out

    lerobot, seen = TextLeRobot(checkpoint, tmp_path / "lerobot"), make_observation(case, 5)
    lerobot.task = "fold it"
    with recording() as noise:
        expected = lerobot.predict_chunk(seen)
    with actuon.Policy(output, backend="cpu") as policy:
        policy.reset(task=lerobot.task)
        assert lerobot.distance(policy.predict_chunk(seen, noise), expected) <= LIMIT
        with pytest.raises(actuon.Error, match="exported for this size with --camera"):
            policy.step(seen | {TOP: seen[WRIST]})
        with pytest.raises(actuon.Error, match="exported with --without-camera"):
            policy.step({STATE: seen[STATE], TOP: seen[TOP]})


def test_export_doubts_each_camera_that_no_flag_names(tmp_path):
    checkpoint = fine_tune(CASES["smolvla-reduced"], tmp_path)
    wrist, third = Original(checkpoint, cameras={TOP: "64x48"}).signature.warnings
    assert f"--camera {WRIST}=" in wrist
    assert f"--without-camera {CAMERAS[2]}" in third


def test_the_dataset_gives_the_cameras_and_the_tasks(tmp_path):
    case = CASES["smolvla-reduced"]
    checkpoint = fine_tune(case, tmp_path / "checkpoint")
    dataset = record(case, tmp_path / "dataset", checkpoint)
    original = Original(checkpoint, dataset=dataset)
    assert {each.name: each.shape for each in original.inputs} == {
        name: value.shape for name, value in make_observation(case, 0).items()
    }
    assert original.signature.warnings == []
    assert original.prompting.sample_tasks == TASKS

    lines = []
    Original(checkpoint, dataset=dataset, task="fold the towl", report=lines.append)
    assert f"none of the dataset's, of which the nearest is {TASKS[0]!r}" in lines[-1]
