"""The command line of a rollout on the simulated arm, and what the arm logged."""

import json

import numpy as np
from lerobot_robot_simulated import log

from tests.tools.lerobot_policy_actuon.policies import JOINTS, TOP, WRIST
from tests.tools.python.export.helpers import STATE
from tests.tools.python.export.recordings import FPS

# Neither is its own inverse, so a map applied the wrong way round shows.
SENSORS = [JOINTS[index] for index in (1, 2, 0, 4, 3)]
MOTORS = [JOINTS[index] for index in (4, 0, 1, 2, 3)]


def arguments_for(exported, scratch, frames, sensors=SENSORS, motors=MOTORS):
    return [
        f"--policy.path={exported.folder}",
        "--policy.backend=cpu",
        "--policy.threads=1",
        "--robot.type=simulated_arm",
        f"--robot.calibration_dir={scratch}",
        f"--robot.log={scratch / 'arm.log'}",
        f"--robot.sensors={json.dumps(sensors)}",
        f"--robot.motors={json.dumps(motors)}",
        f"--robot.frames={json.dumps(frames)}",
        f"--fps={FPS}",
        "--return_to_initial_position=false",
    ]


def logged(scratch, kind):
    return [record for each, record in log.read(scratch / "arm.log") if each == kind]


def in_training_order(by_name, joints=JOINTS):
    return np.array([by_name[name] for name in joints], np.float32)


def as_trained(seen, top="top", joints=JOINTS):
    """What the arm reported, as the checkpoint takes it."""
    return {STATE: in_training_order(seen, joints), TOP: seen[top], WRIST: seen["wrist"]}


def assert_it_followed(original, scratch, top, joints=JOINTS):
    """The arm got the original's action at each tick."""
    # LeRobot reads the arm once before it starts.
    _, *observations = logged(scratch, "observation")
    original.reset()
    expected = [original.step(as_trained(seen, top, joints)) for seen in observations]
    received = [in_training_order(action, joints) for action in logged(scratch, "action")]
    assert len(received) == 8
    assert original.distance(received, expected) < 2e-5
