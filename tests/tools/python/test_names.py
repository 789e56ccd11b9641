"""Joints and the elements of vectors bind by name."""

import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import actuon
from actuon import _compiler

STATE = "observation.state"
JOINTS = ("base", "elbow", "grip")
# No order here is its own inverse, so a map that is applied backward shows.
ROBOT = ("elbow", "grip", "base")
RECORDED = ("grip", "base", "elbow")
ANGLES = ("q1", "q2", "q3")
POSE = {"base": 1.0, "elbow": 2.0, "grip": 3.0}
GAIN = {"base": 10.0, "elbow": 100.0, "grip": 1000.0}


def array(values, order):
    return np.float32([values[name] for name in order])


def target(order):
    return array(POSE, order) * array(GAIN, order)


def write(path, state_names=RECORDED, joint_names=JOINTS):
    """An action is each joint's gain times its pose, plus the previous chunk's action.

    The state has the joints in the order of `RECORDED`, whatever it calls them.
    """
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    state = builder.input(STATE, "vector", [3], names=state_names)
    previous, _, _ = builder.guidance(2, 3)
    matrix = np.float32([[GAIN[row] * (row == column) for column in RECORDED] for row in JOINTS])
    scaled = builder.matmul(builder.reshape(state, [1, 3]), builder.constant(matrix.T.copy()))
    builder.compile(builder.binary("add", scaled, previous)).write(
        str(path),
        policy="test",
        joints=[_compiler.Joint(name) for name in joint_names],
        actions_per_chunk=1,
        frame_rate=30,
    )
    return path


@pytest.fixture
def bundle(tmp_path):
    return write(tmp_path / "policy.actuon")


@pytest.fixture
def other_names(tmp_path):
    return write(tmp_path / "other.actuon", ANGLES)


def test_a_vector_may_be_a_mapping_in_any_order(bundle):
    policy = actuon.Policy(bundle, "cpu")
    assert policy.inputs[STATE] == actuon.Feature(STATE, (3,), "float32", None, RECORDED)
    assert_array_equal(policy.step({STATE: array(POSE, RECORDED)}), target(JOINTS))
    mixed = {"elbow": np.float32(2), "base": 1, "grip": np.float16(3)}
    assert_array_equal(policy.step({STATE: mixed}), target(JOINTS))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({**POSE, "knee": 0}, "unknown name 'knee'; the bundle has 'grip', 'base', 'elbow'"),
        ({"base": 1, "elbow": 2}, "missing name 'grip'; the bundle has"),
        ({**POSE, "grip": "3"}, "grip: expected a number, got str"),
        ({**POSE, "grip": True}, "grip: expected a number, got bool"),
        ({**POSE, "grip": np.nan}, "grip: expected a finite float32, got nan"),
        ({**POSE, "grip": 1e39}, "grip: expected a finite float32"),
        (np.float32([0, np.inf, 0]), "base: expected finite values"),
    ],
)
def test_a_wrong_element_is_named(bundle, values, message):
    with pytest.raises(actuon.Error, match=f"{STATE}: {message}"):
        actuon.Policy(bundle, "cpu").step({STATE: values})


def test_everything_is_in_the_robots_order(bundle):
    policy = actuon.Policy(bundle, "cpu", joint_names=ROBOT)
    assert tuple(joint.name for joint in policy.joints) == policy.inputs[STATE].names == ROBOT
    observation = {STATE: array(POSE, ROBOT)}
    assert_array_equal(policy.step(observation), target(ROBOT))
    assert_array_equal(policy.step({STATE: POSE}), target(ROBOT))
    previous = np.float32([[1, 2, 3], [4, 5, 6]])
    chunk = policy.predict_chunk(observation, previous=previous)
    assert_array_equal(chunk, target(ROBOT) + previous)
    policy.reset()
    assert_array_equal(policy.step_at(0, observation, now_ns=1).action, target(ROBOT))
    assert_array_equal(policy.sample(now_ns=1).action, target(ROBOT))


@pytest.mark.parametrize("from_file", [False, True])
def test_guards_and_kinds_follow_the_robots_order_and_replay(bundle, from_file, tmp_path, program):
    control = actuon.Control(
        joint_kinds=["position", "velocity", "position"],
        guards=actuon.Guards(maximum=[np.inf, np.inf, 1.25], max_change=[8, 16, 32]),
    )
    if from_file:
        control = tmp_path / "robot.toml"
        control.write_text(
            '[control]\njoint_kinds = ["position", "velocity", "position"]\n'
            "[guards]\nmaximum = [inf, inf, 1.25]\nmax_change = [8.0, 16.0, 32.0]\n"
        )
    flight = tmp_path / "flight"
    with actuon.Policy(bundle, "cpu", control=control, joint_names=ROBOT, record=flight) as policy:
        step = policy.step_at(0, {STATE: array(POSE, ROBOT)})
    # The elbow starts from its pose, the grip from rest, and the base meets its limit.
    assert_array_equal(step.action, [2 + 8, 0 + 16, 1.25])
    assert step.clamped_joints == 3
    subprocess.run([program, "replay", bundle, "--recording", flight], check=True)


def guarded(**guards):
    return actuon.Control(joint_kinds="position", guards=actuon.Guards(max_change=0.5, **guards))


def test_the_pose_is_found_by_name(bundle):
    policy = actuon.Policy(bundle, "cpu", control=guarded())
    assert_array_equal(policy.step({STATE: POSE}), array(POSE, JOINTS) + 0.5)


def test_pose_indices_count_in_the_robots_order(bundle, other_names):
    policy = actuon.Policy(
        bundle, "cpu", control=guarded(pose_indices=[0, 1, 2]), joint_names=ROBOT
    )
    assert_array_equal(policy.step({STATE: POSE}), array(POSE, ROBOT) + 0.5)

    order = {"joint_names": ROBOT, "input_names": {STATE: ["q2", "q3", "q1"]}}
    with pytest.raises(actuon.Error, match=r"pose_indices: .* lacks joint base; it has q1, q2, q3"):
        actuon.Policy(other_names, "cpu", control=guarded(), **order)
    policy = actuon.Policy(other_names, "cpu", control=guarded(pose_indices=[1, 2, 0]), **order)
    assert_array_equal(policy.step({STATE: array(POSE, JOINTS)}), array(POSE, ROBOT) + 0.5)


@pytest.mark.parametrize("order", [ROBOT, JOINTS])
def test_a_state_with_other_names_is_never_taken_by_position(other_names, order):
    policy = actuon.Policy(other_names, "cpu", joint_names=order)
    with pytest.raises(actuon.Error, match=f"{STATE}: .*a mapping.*input_names=.*'q1', 'q2'"):
        policy.step({STATE: array(POSE, order)})
    assert_array_equal(policy.step({STATE: {"q2": 1, "q3": 2, "q1": 3}}), target(order))

    declared = {STATE: ["q2", "q3", "q1"]}
    policy = actuon.Policy(other_names, "cpu", joint_names=order, input_names=declared)
    assert_array_equal(policy.step({STATE: array(POSE, JOINTS)}), target(order))


def test_a_state_with_no_names_does_not_follow_moved_joints(tmp_path):
    path = write(tmp_path / "policy.actuon", state_names=())
    observation = {STATE: array(POSE, RECORDED)}
    with pytest.raises(actuon.Error, match=f"no names for the elements of {STATE}.*--dataset"):
        actuon.Policy(path, "cpu", joint_names=ROBOT)
    policy = actuon.Policy(path, "cpu", joint_names=ROBOT, input_names={STATE: None})
    assert_array_equal(policy.step(observation), target(ROBOT))
    policy = actuon.Policy(path, "cpu", joint_names=JOINTS)
    assert_array_equal(policy.step(observation), target(JOINTS))
    with pytest.raises(actuon.Error, match=f"{STATE}: the bundle has no names.*--dataset"):
        policy.step({STATE: POSE})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"joint_names": ["base", "knee", "grip"]},
            "'knee', missing .*has 'base', 'elbow', 'grip'",
        ),
        ({"joint_names": [*JOINTS, "base"]}, "joint_names: repeated name 'base'"),
        ({"joint_names": JOINTS[:2], "control": guarded()}, "grip is missing.* base, elbow, grip"),
        ({"joint_names": "base"}, "joint_names: expected a list of names, got str"),
        ({"joint_names": set(JOINTS)}, "joint_names: expected a list of names, got set"),
        ({"joint_names": []}, "joint_names: expected a list of names, got an empty one"),
        ({"input_names": ROBOT}, "input_names: expected a mapping"),
        ({"input_names": {"state": ROBOT}}, f"input 'state'; the policy has '{STATE}'"),
        ({"input_names": {STATE: ANGLES}}, "unknown name 'q1'.*has 'grip', 'base', 'elbow'"),
        ({"input_names": {STATE: None}}, "expected 'grip', 'base', 'elbow' in the robot's order"),
    ],
)
def test_a_wrong_order_is_refused_before_anything_is_recorded(bundle, options, message, tmp_path):
    with pytest.raises(actuon.Error, match=message):
        actuon.Policy(bundle, "cpu", record=tmp_path / "flight", **options)
    assert not (tmp_path / "flight").exists()


def test_a_bundle_with_no_joint_names_says_how_to_get_them(tmp_path):
    path = write(tmp_path / "policy.actuon", (), ("", "", ""))
    with pytest.raises(actuon.Error, match=r"joint_names: the bundle has no names.*--dataset"):
        actuon.Policy(path, "cpu", joint_names=ROBOT)


@pytest.mark.parametrize(
    ("state", "joints", "message"),
    [
        (("a", "b"), JOINTS, r"a name for each element.*got 2 for \[3\]"),
        (("a", "b", "a"), JOINTS, "got a twice"),
        (("a", "", "c"), JOINTS, "name 1: expected 1 to 255 bytes, got none"),
        (("a", "b\0", "c"), JOINTS, "no NUL character"),
        (JOINTS, ("a", "a", "c"), "joints: .*got a twice"),
        (JOINTS, ("a", "b", ""), "joints: name 2"),
    ],
)
def test_names_that_would_be_ambiguous_are_not_written(tmp_path, state, joints, message):
    with pytest.raises(_compiler.Error, match=message):
        write(tmp_path / "policy.actuon", state, joints)


def test_names_are_shown_and_change_the_content_id_but_need_no_feature(bundle, tmp_path, program):
    inspect = [program, "inspect", bundle, "--backend", "cpu"]
    assert "elements     grip, base, elbow" in subprocess.check_output(inspect, text=True)
    report = json.loads(subprocess.check_output([*inspect, "--json"]))
    assert report["inputs"][0]["names"] == list(RECORDED)
    unnamed = write(tmp_path / "unnamed.actuon", state_names=())
    assert actuon.Policy(unnamed, "cpu").content_id != report["content_id"]
    assert bundle.read_bytes()[24:32] == unnamed.read_bytes()[24:32]
