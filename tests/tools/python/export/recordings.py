"""Small datasets, written by LeRobot itself."""

import numpy as np
from lerobot.datasets import LeRobotDataset
from safetensors.numpy import load_file

from actuon.export.standard_cases import make_observation
from tests.tools.python.export.helpers import STATE, editing_json

FPS, ROBOT = 10, "simulated_arm"
TASKS = ["fold the towel", "stack the cube"]
TICKS = 10
"""Of each task's episode."""

_JOINTS = ["pan.pos", "lift.pos", "elbow.pos", "roll.pos", "gripper.pos", "slide.pos"]


def joints_of(case):
    return _JOINTS[: case.joints]


def observations_of(case):
    """What `record` holds. An export makes up none like these."""
    return [make_observation(case, 1000 + tick) for tick in range(TICKS * len(TASKS))]


def record(case, root, checkpoint=None, renamed=(), video=False):
    """With a `checkpoint`, its vectors have the statistics that this was trained with."""
    renamed, names = dict(renamed), joints_of(case)
    joints = {"dtype": "float32", "shape": (case.joints,), "names": names}
    features = {"action": joints, STATE: joints}
    for camera, size in case.cameras.items():
        name = f"observation.images.{camera}"
        features[renamed.get(name, name)] = {
            "dtype": "video" if video else "image",
            "shape": (*size, 3),
            "names": ["height", "width", "channels"],
        }
    dataset = LeRobotDataset.create("test/arm", FPS, features, root, ROBOT, video)
    for tick, seen in enumerate(observations_of(case)):
        frame = {renamed.get(name, name): value for name, value in seen.items()}
        dataset.add_frame(frame | {"action": seen[STATE] + 1, "task": TASKS[tick // TICKS]})
        if tick % TICKS == TICKS - 1:
            dataset.save_episode(parallel_encoding=False)
    dataset.finalize()

    if checkpoint is not None:
        [file] = checkpoint.glob("policy_preprocessor*_normalizer_processor.safetensors")
        with editing_json(root / "meta/stats.json") as statistics:
            for key, values in load_file(file).items():
                name, _, statistic = key.rpartition(".")
                if name in ("action", STATE):
                    statistics[name][statistic] = np.asarray(values).tolist()
    return root
