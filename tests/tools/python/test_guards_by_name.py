"""A settings file gives each joint's guards under the joint's name."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

import actuon
from actuon import _compiler

STATE = "observation.state"
# The bundle's, the robot's, the file's and the alphabet's orders all differ.
JOINTS = ("pan.pos", "wrist.pos", "elbow.pos")
ROBOT = ("wrist.pos", "elbow.pos", "pan.pos")
POSE = {"pan.pos": 1, "wrist.pos": -2, "elbow.pos": 3}
SETTINGS = """
[control.joint_kinds]
wrist.pos = "position"
pan.pos = "position"
elbow.pos = "position"

[guards]
minimum = { "pan.pos" = -inf, "elbow.pos" = 0, "wrist.pos" = -2.5 }
maximum = 100

[guards.max_change]
elbow.pos = 0.25
pan.pos = inf
"wrist.pos" = 1
"""
# Each joint wants twice its pose. The wrist meets its minimum, and the elbow its largest change.
GUARDED = {"pan.pos": 2, "wrist.pos": -2.5, "elbow.pos": 3.25}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("named") / "policy.actuon"
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    state = builder.reshape(builder.input(STATE, "vector", [3], names=JOINTS), [1, 3])
    builder.compile(builder.binary("add", state, state)).write(
        str(path), policy="test", joints=[*map(_compiler.Joint, JOINTS)], actions_per_chunk=1
    )
    return path


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (tmp_path / "robot.toml").write_text(text, "utf-8-sig", newline="\r\n")
        return tmp_path / "robot.toml"

    return write


@pytest.mark.parametrize("order", [None, ROBOT])
def test_each_limit_holds_its_own_joint_whatever_the_callers_order(bundle, settings, order):
    policy = actuon.Policy(bundle, "cpu", control=settings(SETTINGS), joint_names=order)
    assert_array_equal(policy.step({STATE: POSE}), [GUARDED[name] for name in order or JOINTS])


def test_the_program_applies_them_too(program, bundle, settings, tmp_path):
    save_file({STATE: np.float32([[POSE[name] for name in JOINTS]])}, tmp_path / "in")
    flags = ["--episode", "in", "--output", "out", "--settings", settings(SETTINGS)]
    subprocess.run([program, "run", bundle, "--backend", "cpu", *flags], cwd=tmp_path, check=True)
    assert_array_equal(load_file(tmp_path / "out")["action"], [[GUARDED[name] for name in JOINTS]])


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("elbow", "knee", "knee.pos is unknown; the bundle has pan.pos, wrist.pos, elbow.pos"),
        ("pan.pos = inf", "pam.pos = inf", "line 13: max_change.pam.pos: expected the same joints"),
        ("pan.pos = inf", "", "line 11: max_change: expected the same joints .* got no pan.pos"),
        ("pan.pos = inf", "wrist.pos = 2", "max_change.wrist.pos: expected each joint once"),
        ("pan.pos = inf", 'pan.pos = "1"', "line 13: max_change.pan.pos: expected a number"),
        ("maximum = 100", "maximum = [9, 9, 9]", "line 9: maximum: expected no array"),
        ("maximum = 100", "pose_indices = [0, 1, 2]", "line 9: pose_indices: expected no array"),
        ("maximum = 100", "maximum = {}", "line 9: maximum: .* got an empty table"),
    ],
)
def test_a_mistake_names_the_joint(bundle, settings, right, wrong, message):
    with pytest.raises(actuon.Error, match=message):
        actuon.Policy(bundle, "cpu", control=settings(SETTINGS.replace(right, wrong)))


def test_an_array_is_refused_before_a_table_as_after_one(bundle, settings):
    path = settings("[guards]\nmaximum = [9, 9, 9]\nminimum = { a = 0, b = 0, c = 0 }")
    with pytest.raises(actuon.Error, match="line 3: minimum: expected no table"):
        actuon.Policy(bundle, "cpu", control=path)


def test_no_joint_is_left_unguarded_by_omission(bundle, settings, demo_bundle):
    path = settings("guards.maximum = { pan.pos = 1, elbow.pos = 1 }")
    with pytest.raises(actuon.Error, match=r"wrist\.pos is missing"):
        actuon.Policy(bundle, "cpu", control=path)
    with pytest.raises(actuon.Error, match=r"no names .* --dataset"):
        actuon.Policy(demo_bundle, "cpu", control=path)
