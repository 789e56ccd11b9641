"""What `--dataset` takes from a LeRobot dataset, and the datasets that it doubts or refuses."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from lerobot.utils import constants
from tools.examples.demo import backbone

import actuon
from actuon.export import cli
from actuon.export.dataset import Dataset
from actuon.export.original import Original
from actuon.export.standard_cases import Case, make_checkpoint
from tests.tools.python.export.checkpoint_edits import edit_statistics
from tests.tools.python.export.helpers import LIMIT, STATE, LeRobot, editing_json, small
from tests.tools.python.export.mock_hub import no_network, serving
from tests.tools.python.export.recordings import FPS, ROBOT, joints_of, observations_of, record

CASE = Case({"top": (64, 96)}, joints=3, settings=small(vision_backbone=backbone.NAME))
TOP, ACTION = "observation.images.top", "action"
JOINTS = joints_of(CASE)
RECORDED = observations_of(CASE)
INFO, STATISTICS = "meta/info.json", "meta/stats.json"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A checkpoint whose actions are targets for the state, and its dataset."""
    backbone.register()
    folder = tmp_path_factory.mktemp("trained")
    make_checkpoint(CASE, folder / "checkpoint")

    def follow_state(tensors):
        for key in [key for key in tensors if key.startswith(STATE)]:
            tensors[key.replace(STATE, ACTION)] = tensors[key] + (0 if "std" in key else 1)

    edit_statistics(folder / "checkpoint", follow_state)
    record(CASE, folder / "dataset", folder / "checkpoint")
    return folder


@pytest.fixture
def dataset(trained, tmp_path):
    """A copy that the test may change."""
    return shutil.copytree(trained / "dataset", tmp_path / "dataset")


@pytest.fixture
def signature_with(trained):
    return lambda dataset, **options: (
        Original(trained / "checkpoint", dataset=dataset, **options).signature
    )


def change_statistics(dataset, name, change):
    with editing_json(dataset / STATISTICS) as statistics:
        for key in statistics[name].keys() - {"count"}:
            statistics[name][key] = change(np.array(statistics[name][key])).tolist()


def name_joints(dataset, names, features=(ACTION, STATE)):
    with editing_json(dataset / INFO) as info:
        for feature in features:
            info["features"][feature]["names"] = names


def tick_of(observation):
    [tick] = [at for at, each in enumerate(RECORDED) if (each[STATE] == observation[STATE]).all()]
    return tick


def assert_samples_are_recorded(signature, tolerance=0):
    samples = [signature.sample(seed) for seed in range(signature.recorded_count)]
    assert len({tick_of(each) for each in samples}) == len(samples) > 2
    for each in samples:
        assert np.abs(each[TOP] - RECORDED[tick_of(each)][TOP].astype(int)).mean() <= tolerance


def test_the_bundle_has_the_datasets_names_rate_and_frames(trained, output, capsys, monkeypatch):
    checkpoint = trained / "checkpoint"
    flags = [f"--policy.path={checkpoint}", f"--dataset={trained}/dataset", f"--output={output}"]
    with no_network(monkeypatch):
        assert cli.main(flags) == 0
    printed = capsys.readouterr().out
    assert "test observations: 2 of the dataset's\n" in printed
    assert "Warning" not in printed
    assert sum(each[TOP].tobytes() in output.read_bytes() for each in RECORDED) == 2

    with actuon.Policy(output, backend="cpu") as policy:
        assert (policy.robot_type, policy.frame_rate) == (ROBOT, FPS)
        assert [(each.name, each.kind) for each in policy.joints] == [
            (name, "position") for name in JOINTS
        ]
        assert policy.inputs[STATE].names == tuple(JOINTS)

    lerobot, order, seen = LeRobot(checkpoint), [2, 0, 1], RECORDED[7]
    with actuon.Policy(output, "cpu", joint_names=[JOINTS[at] for at in order]) as policy:
        chunk = policy.predict_chunk(seen | {STATE: seen[STATE][order]})
    assert lerobot.distance(chunk[:, np.argsort(order)], lerobot.predict_chunk(seen)) <= LIMIT


def test_each_episodes_frames_are_found_in_a_video(trained, signature_with, tmp_path):
    signature = signature_with(record(CASE, tmp_path / "set", trained / "checkpoint", video=True))
    assert signature.warnings == []
    # Any two frames differ by far more than the codec loses.
    assert np.abs(RECORDED[0][TOP] - RECORDED[1][TOP].astype(int)).mean() > 30
    assert_samples_are_recorded(signature, tolerance=10)


def test_format_2_is_read(signature_with, dataset):
    (dataset / "data/chunk-000/file-000.parquet").rename(
        dataset / "data/chunk-000/episode_000000.parquet"
    )
    with editing_json(dataset / INFO) as info:
        info["codebase_version"] = "v2.1"
        info["data_path"] = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    episode = {"episode_index": 0, "stats": json.loads((dataset / STATISTICS).read_text())}
    (dataset / STATISTICS).unlink()
    (dataset / "meta/episodes_stats.jsonl").write_text(json.dumps(episode) + "\n")
    (dataset / "meta/tasks.jsonl").write_text('{"task_index": 0, "task": "wave"}\n')
    signature = signature_with(dataset)
    assert signature.warnings == []
    assert [each.kind for each in signature.joints] == ["position"] * 3
    assert signature.dataset.tasks() == ["wave"]
    assert_samples_are_recorded(signature)


def test_a_hub_id_fetches_only_what_is_read(signature_with, dataset, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_LEROBOT_HOME", tmp_path / "lerobot")
    monkeypatch.setattr(constants, "HF_LEROBOT_HUB_CACHE", tmp_path / "lerobot/hub")
    (dataset / "data/chunk-000/file-001.parquet").write_text("more episodes")
    with serving(monkeypatch, tmp_path / "home") as hub:
        hub.publish("datasets/owner/cubes", dataset, "v3.0")
        assert_samples_are_recorded(signature_with("owner/cubes"))
        assert "data/chunk-000/file-001.parquet" not in hub.downloaded
        with pytest.raises(actuon.Error, match="owner/lost is no folder, here or in"):
            Dataset("owner/lost")

        # Where lerobot-record leaves it.
        shutil.copytree(dataset, tmp_path / "lerobot/owner/mine")
        requests = hub.requests
        assert Dataset("owner/mine").frame_rate == FPS
        assert hub.requests == requests


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda file: file.unlink(), "the dataset has no data/chunk-000/file-000.parquet"),
        (lambda file: file.write_text("cut short"), "cannot read the dataset's frames"),
    ],
)
def test_metadata_alone_gives_names_and_says_so(signature_with, dataset, damage, warning):
    damage(dataset / "data/chunk-000/file-000.parquet")
    signature = signature_with(dataset / "meta")
    [said] = signature.warnings
    assert warning in said
    assert signature.recorded_count == 0
    assert [each.name for each in signature.joints] == JOINTS


def test_a_camera_takes_the_datasets_name_and_size(trained, signature_with, tmp_path):
    larger, name = dataclasses.replace(CASE, cameras={"top": (96, 144)}), "observation.images.cam0"
    dataset = record(larger, tmp_path / "set", trained / "checkpoint", {TOP: name})
    with pytest.raises(actuon.Error, match=f"feature {TOP}, got only .*{name}.* --rename_map"):
        signature_with(dataset)
    signature = signature_with(dataset, rename_map={name: TOP})
    assert signature.sample(0)[name].shape == (96, 144, 3)
    assert signature.metadata()[f"added_resize.{name}"] == "96x64"
    [warning] = signature.warnings
    assert "is 144x96 in the dataset, but 96x64 in config.json" in warning


def test_recorded_frames_become_what_the_declared_camera_sends(signature_with, dataset):
    signature = signature_with(dataset, cameras={TOP: "96x64:bgr"})
    sample = signature.sample(0)
    np.testing.assert_array_equal(sample[TOP][..., ::-1], RECORDED[tick_of(sample)][TOP])


def test_joints_that_the_dataset_has_in_another_order_keep_that_of_training(
    signature_with, dataset
):
    order = [1, 2, 0]
    name_joints(dataset, [JOINTS[at] for at in order])
    for feature in (ACTION, STATE):
        change_statistics(dataset, feature, lambda values: values[order])
    signature = signature_with(dataset)
    assert [each.name for each in signature.joints] == JOINTS
    assert signature.inputs[0].names == tuple(JOINTS)
    np.testing.assert_array_equal(signature.sample(0)[STATE][order], RECORDED[0][STATE])
    assert all("statistics of training in another order" in each for each in signature.warnings)
    assert len(signature.warnings) == 2


def test_a_like_dataset_with_exchanged_joints_is_refused(signature_with, dataset):
    change_statistics(dataset, ACTION, lambda values: 1.02 * values[[1, 2, 0]])
    with pytest.raises(actuon.Error, match="action: expected the joints in the order of training"):
        signature_with(dataset)


@pytest.mark.parametrize(
    ("factor", "warning"),
    [(np.pi / 180, "like radians for degrees"), (1.02, "check that the policy was trained on pan")],
)
def test_other_statistics_than_trainings_are_doubted(signature_with, dataset, factor, warning):
    change_statistics(dataset, STATE, lambda values: factor * values)
    [said] = signature_with(dataset).warnings
    assert said.startswith(STATE)
    assert warning in said


def test_only_a_target_where_the_joint_was_seen_is_a_position(signature_with, dataset):
    name_joints(dataset, ["pan.pos", "lift.pos", "x.vel"])
    change_statistics(dataset, STATE, lambda values: values * [1, 100, 1])
    kinds = [each.kind for each in signature_with(dataset).joints]
    assert kinds == ["position", "unknown", "velocity"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"motors": ["a", "b", "c"]}, ["a", "b", "c"]),
        ({"c": 2, "a": 0, "b": 1}, ["a", "b", "c"]),
        ({"left": ["a", "b"], "right": ["a"]}, ["left.a", "left.b", "right.a"]),
        (["state"], [""] * 3),
        (["a", "a", "b"], [""] * 3),
        (None, [""] * 3),
    ],
)
def test_names_are_taken_in_each_form_that_tells_the_joints_apart(
    signature_with, dataset, names, expected
):
    name_joints(dataset, names, [ACTION])
    signature = signature_with(dataset)
    assert [each.name for each in signature.joints] == expected
    assert bool(signature.warnings) == (bool(names) and not expected[0])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda info: info.update(codebase_version="v1.6"), "v2.x or v3.x, got 'v1.6'"),
        (lambda info: info.update(fps=0), "expected a positive fps"),
        (lambda info: info.pop("features"), "cannot read the features"),
        (lambda info: info["features"].pop(ACTION), "expected the feature action"),
        (
            lambda info: info["features"][STATE].update(shape=[4]),
            r"state: expected the checkpoint's shape, \[3\]; got float32 \[4\]",
        ),
        (lambda info: info["features"][TOP].update(shape=[64, 96, 1]), "expected an RGB camera"),
        (
            lambda info: info["features"][TOP].update(shape=[32, 48, 3]),
            "expected the shape that its metadata gives",
        ),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused(signature_with, dataset, edit, cause):
    with editing_json(dataset / INFO) as info:
        edit(info)
    with pytest.raises(actuon.Error, match=cause):
        signature_with(dataset)


def test_a_path_that_is_no_dataset_is_refused(trained):
    for path, found in {"lost": "nothing", "checkpoint": f"no {INFO} in it"}.items():
        with pytest.raises(
            actuon.Error, match=f"expected a LeRobot dataset's folder, found {found}"
        ):
            Dataset(trained / path)
