"""What lerobot-rollout does with a robot that differs from the one of training."""

import json
import sys

import pytest
from lerobot.scripts import lerobot_rollout

import actuon
from tests.tools.lerobot_policy_actuon.policies import JOINTS, OVERHEAD, TOP
from tests.tools.lerobot_policy_actuon.rollouts import (
    MOTORS,
    SENSORS,
    arguments_for,
    assert_it_followed,
    logged,
)

FRAMES = {"overhead": [32, 40], "wrist": [32, 40]}


@pytest.fixture
def roll_out(tmp_path, monkeypatch):
    """The command's own function, in this process, whose logging and signals it may not take."""
    monkeypatch.setattr(lerobot_rollout, "init_logging", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def roll_out(exported, *options, frames=FRAMES, **joints):
        arguments = arguments_for(exported, tmp_path, frames, **joints)
        monkeypatch.setattr(sys, "argv", ["lerobot-rollout", *arguments, *options])
        lerobot_rollout.rollout()

    return roll_out


def test_other_names_are_mapped(act, roll_out, tmp_path):
    def renamed(joints):
        return [name.replace("pan", "base") for name in joints]

    roll_out(
        act,
        f"--rename_map={json.dumps({'observation.images.cam0': OVERHEAD})}",
        '--policy.joint_map={"base.pos": "pan.pos"}',
        frames={"cam0": [32, 40], "wrist": [32, 40]},
        sensors=renamed(SENSORS),
        motors=renamed(MOTORS),
    )
    assert_it_followed(act.original, tmp_path, top="cam0", joints=renamed(JOINTS))


@pytest.mark.parametrize(
    ("options", "robot", "cause"),
    [
        ([], {"motors": MOTORS[1:]}, "action: missing gripper.pos. The bundle has pan.pos, lift"),
        ([], {"motors": [*MOTORS, "x.vel"]}, "action: unknown x.vel"),
        (
            [],
            {"sensors": ["a.pos", *SENSORS[1:]]},
            "observation.state: missing lift.pos.*joint_map",
        ),
        ([], {"frames": {"wrist": [32, 40]}}, f"missing {OVERHEAD}; the bundle takes .*rename_map"),
        ([], {"frames": FRAMES | {"wrist": [48, 64]}}, "of 40x32, got 64x48.*wrist=64x48"),
        (['--policy.joint_map={"pan.pos": "lift.pos"}'], {}, "repeated lift.pos"),
        (['--policy.joint_map={"pam.pos": "pan.pos"}'], {}, "joint_map: expected .* got pam.pos"),
        ([f"--policy.joint_names={json.dumps(JOINTS)}"], {}, "a robot tells its own order"),
        (["--robot.color_mode=bgr"], {}, "wrist: expected LeRobot's RGB frames"),
        (["--use_torch_compile=true"], {}, "a bundle is compiled already"),
        (
            [f"--rename_map={json.dumps({TOP: OVERHEAD})}"],
            {"frames": FRAMES | {"top": [32, 40]}},
            f"expected one feature to be named {OVERHEAD}",
        ),
    ],
)
def test_a_robot_that_does_not_fit_never_moves(act, roll_out, tmp_path, options, robot, cause):
    with pytest.raises(actuon.Error, match=cause):
        roll_out(act, *options, **robot)
    assert logged(tmp_path, "action") == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "task: expected one, as this smolvla reads text"), (["--task=" + "x y " * 99], "task")],
)
def test_a_task_is_refused_before_the_chunking_thread_starts(smolvla, roll_out, options, cause):
    with pytest.raises(actuon.Error, match=cause):
        roll_out(smolvla, "--inference.type=rtc", *options, frames=smolvla.case.cameras)


def test_a_bundle_without_guidance_is_refused_real_time_chunking(act, roll_out, caplog):
    with pytest.raises(ValueError, match="RTC inference is not supported"):
        roll_out(act, "--inference.type=rtc")
    assert "This bundle's act has no real-time chunking" in caplog.text


def test_another_frame_rate_is_warned_of(act, roll_out, caplog):
    roll_out(act, "--fps=50", "--robot.actions=1")
    assert "--fps is 50, but the policy was trained at 10" in caplog.text
    assert "The robot is of type" not in caplog.text


def test_a_bundle_without_names_says_which_order_it_assumes(diffusion, roll_out, caplog):
    renaming = f"--rename_map={json.dumps({TOP: 'observation.image'})}"
    options = (diffusion, renaming, "--robot.actions=1")
    frames, joints = {"top": [96, 96]}, ["y.pos", "x.pos"]
    roll_out(*options, frames=frames, sensors=joints, motors=joints)
    for vector in ("action", "observation.state"):
        assert f"{vector} binds BY POSITION" in caplog.text
    assert "must have been y.pos, x.pos; export with --dataset" in caplog.text

    with pytest.raises(actuon.Error, match="action: expected 2 joints, got 5"):
        roll_out(*options, frames=frames)


def test_another_policy_rolls_out_as_before(act, roll_out, tmp_path):
    act.load()
    stock = act._replace(folder=act.checkpoint)
    frames = {"top": [32, 40], "wrist": [32, 40]}
    arguments = arguments_for(stock, tmp_path, frames, JOINTS, JOINTS)
    with pytest.MonkeyPatch.context() as patch:
        own = ("--policy.backend", "--policy.threads")
        patch.setattr(sys, "argv", ["", *(each for each in arguments if not each.startswith(own))])
        lerobot_rollout.rollout()
    assert_it_followed(act.original, tmp_path, top="top")
