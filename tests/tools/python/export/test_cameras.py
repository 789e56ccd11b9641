"""Bundles for declared cameras, against LeRobot on the pictures of OpenCV and torchvision."""

import dataclasses
import math
import re
from itertools import takewhile
from typing import NamedTuple

import pytest
import torch
from tools.examples.demo import backbone
from torchvision.transforms import functional

import actuon
from actuon.export import export_policy
from actuon.export.original import Original
from actuon.export.stages import compile_original
from actuon.export.standard_cases import CASES, Case, make_checkpoint, make_observation
from actuon.export.wrapper import trace_of
from tests.tools.python.export.frames import decoded, encoded, textured
from tests.tools.python.export.helpers import LIMIT, LeRobot, play_both, play_on_cuda, small
from tests.tools.python.export.text_policies import TYPES, TextLeRobot

TOP, WRIST = "observation.images.top", "observation.images.wrist"
TASK = "fold it"
OPENCV = "matrix=bt601,range=limited"


class Sent(NamedTuple):
    """A declaration, what the progress says of it, and what is done before LeRobot sees it."""

    declaration: str
    said: str
    window: tuple | None = None
    size: tuple | None = None

    @property
    def format(self):
        return self.declaration.partition(":")[2].partition(",")[0] or "rgb"

    def frame(self, seed):
        width, height = map(int, self.declaration.partition(":")[0].split("x"))
        return encoded(textured(height, width, seed), self.format)

    def picture(self, frame):
        """float32 [height, width, 3], up to 255."""
        planes = torch.from_numpy(decoded(frame, self.format)).permute(2, 0, 1).float()
        if self.window:
            planes = functional.center_crop(planes, self.window)
        return (functional.resize(planes, self.size) if self.size else planes).permute(1, 2, 0)


def changed(name, cameras=None, **settings):
    case = CASES[f"{name}-reduced"]
    cameras = cameras or case.cameras
    return dataclasses.replace(case, cameras=cameras, settings=case.settings | settings)


def added(size, policy_type):
    return f"a resize to {size} was added, as {policy_type} does not resize"


NARROW = {"vision_backbone": backbone.NAME}
TWO = {"top": (36, 48), "wrist": (36, 48)}
ACT = Case(TWO, joints=3, settings=small(**NARROW))
DIFFUSION = NARROW | {"down_dims": (16,), "num_inference_steps": 2, "num_train_timesteps": 10}

ROBOTS = {
    "act": (
        ACT,
        {
            TOP: Sent(f"96x54:nv12,{OPENCV},fit=crop", "cropped to 72x54", (54, 72), (36, 48)),
            WRIST: Sent(f"64x48:yuyv,{OPENCV}", added("48x36", "act"), size=(36, 48)),
        },
    ),
    "diffusion, cropping": (
        changed("diffusion", TWO, crop_shape=(33, 40), **DIFFUSION),
        {
            TOP: Sent("80x60:bgr", added("48x36", "diffusion"), size=(36, 48)),
            WRIST: Sent("64x36:rgb,fit=pad", "padded with black to 64x48", (48, 64), (36, 48)),
        },
    ),
    "diffusion, resizing cameras of two sizes": (
        changed("diffusion", TWO, resize_shape=(40, 40), crop_ratio=0.9, **DIFFUSION),
        {
            TOP: Sent(f"80x60:nv12,{OPENCV}", "diffusion itself resizes it", size=(40, 40)),
            WRIST: Sent("64x48:bgr", "diffusion itself resizes it to 40x40", size=(40, 40)),
        },
    ),
    "vqbet": (
        changed("vqbet", gpt_n_layer=1, **NARROW),
        {TOP: Sent(f"116x92:yuyv,{OPENCV}", added("58x46", "vqbet"), size=(46, 58))},
    ),
    "tdmpc": (
        changed("tdmpc", use_mpc=False),
        {"observation.image": Sent("30x30:gray", added("45x45", "tdmpc"), size=(45, 45))},
    ),
    "gaussian_actor": (
        changed("gaussian_actor", {"top": (53, 70)}),
        {TOP: Sent("96x54:bgr,fit=stretch", added("70x53", "gaussian_actor"), size=(53, 70))},
    ),
    "smolvla": (
        changed("smolvla", TWO, num_steps=1),
        {
            TOP: Sent(f"80x60:nv12,{OPENCV}", "itself resizes it to 32x32, and pads it at the top"),
            WRIST: Sent("96x54:bgr,fit=crop", "cropped to 72x54", (54, 72)),
        },
    ),
    "pi0": (
        changed("pi0", {"top": (36, 48)}, num_inference_steps=1),
        {TOP: Sent(f"96x54:yuyv,{OPENCV},fit=pad", "to 28x28, and pads it on both sides")},
    ),
    "pi05": (
        changed("pi05", {"top": (36, 48)}, num_inference_steps=1),
        {TOP: Sent(f"80x60:nv12,{OPENCV}", "pi05 itself resizes it")},
    ),
    "multi_task_dit": (
        changed("multi_task_dit", {"top": (36, 48)}, image_resize_shape=(26, 31), num_layers=1),
        {TOP: Sent(f"80x60:nv12,{OPENCV}", "multi_task_dit itself resizes it to 31x26")},
    ),
}


class Converting:
    """LeRobot behind the cameras."""

    def __init__(self, lerobot, cameras):
        self.lerobot, self.cameras, self.reset = lerobot, cameras, lerobot.reset

    def step(self, observation):
        # LeRobot divides only bytes by 255.
        pictures = {
            name: (camera.picture(observation[name]) / 255).numpy()
            for name, camera in self.cameras.items()
        }
        return self.lerobot.step(observation | pictures)


class Robot:
    def __init__(self, name, folder):
        case, self.cameras = ROBOTS[name]
        self.checkpoint, self.bundle = folder / "checkpoint", folder / "bundle.actuon"
        make_checkpoint(case, self.checkpoint)
        self.task, self.progress = TASK if case.policy_type in TYPES else None, []
        self.export(self.bundle, progress=self.progress.append)
        if self.task:
            self.lerobot = TextLeRobot(self.checkpoint, folder / "lerobot")
            self.lerobot.task = self.task
        else:
            self.lerobot = LeRobot(self.checkpoint)
        self.episode = [make_observation(case, tick) | self.frames(tick) for tick in range(6)]

    def export(self, bundle, **options):
        cameras = {name: camera.declaration for name, camera in self.cameras.items()}
        export_policy(self.checkpoint, bundle, task=self.task, cameras=cameras, **options)

    def frames(self, seed):
        numbered = enumerate(self.cameras.items())
        return {name: camera.frame(10 * seed + number) for number, (name, camera) in numbered}

    def play(self, episode, backend="cpu", bundle=None):
        with actuon.Policy(bundle or self.bundle, backend=backend) as policy:
            return play_both(Converting(self.lerobot, self.cameras), policy, [episode])


@pytest.fixture(scope="module")
def robots(tmp_path_factory):
    made = {}

    def robot(name):
        if name not in made:
            made[name] = Robot(name, tmp_path_factory.mktemp("robot"))
        return made[name]

    backbone.register()
    return robot


@pytest.mark.parametrize("name", ROBOTS)
def test_raw_frames_give_lerobots_actions_on_the_converted_ones(robots, name):
    robot = robots(name)
    expected, actual = robot.play(robot.episode)
    assert robot.lerobot.distance(actual, expected) <= LIMIT
    for camera, frame in robot.frames(99).items():
        other, _ = robot.play([robot.episode[0] | {camera: frame}])
        assert robot.lerobot.distance(other[0], expected[0]) > 10 * LIMIT, camera


@pytest.mark.parametrize("name", ROBOTS)
def test_the_progress_and_the_metadata_say_what_is_done_to_each_camera(robots, name):
    robot = robots(name)
    with actuon.Policy(robot.bundle, backend="cpu") as policy:
        metadata = policy.metadata
    for camera, sent in robot.cameras.items():
        (line,) = (line for line in robot.progress if camera in line)
        assert sent.declaration in line
        assert sent.said in line
        assert metadata[f"camera.{camera}"] == sent.declaration
        assert (
            ("was added" in line)
            == ("itself" not in line)
            == (f"added_resize.{camera}" in metadata)
        )


def test_the_reference_backend_converts_alike(robots):
    robot = robots("act")
    expected, actual = robot.play(robot.episode[:1], "reference")
    assert robot.lerobot.distance(actual, expected) <= LIMIT


def test_cuda_converts_alike(robots, vgpu_environment, tmp_path):
    robot = robots("act")
    expected, _ = robot.play(robot.episode)
    result = play_on_cuda(robot.bundle, [robot.episode], vgpu_environment, tmp_path)
    assert robot.lerobot.distance(result["actions"], expected) <= LIMIT
    assert result["faults"] == 0


def steps_of(robot, dtype):
    original = Original(
        robot.checkpoint, cameras={n: c.declaration for n, c in robot.cameras.items()}
    )
    return compile_original(original, trace_of(original), dtype, "float").steps


@pytest.mark.parametrize(
    "name", ["smolvla", "multi_task_dit", "diffusion, resizing cameras of two sizes"]
)
def test_a_policy_that_resizes_does_so_once(robots, name):
    robot = robots(name)
    operators = [step.operator for step in steps_of(robot, "fp32")]
    assert operators.count("resize") == len(robot.cameras)


def test_in_sixteen_bits_only_the_networks_input_is_rounded(robots, output):
    robot = robots("act")
    before = takewhile(lambda step: step.operator != "convolution", steps_of(robot, "bf16"))
    # The state's own steps, which are smaller than any picture, may come first too.
    types = [step.output_dtype for step in before if math.prod(step.output_shape) >= 36 * 48]
    assert types.count("bfloat16") == len(robot.cameras) < types.count("float32")
    robot.export(output, dtype="fp16")
    expected, actual = robot.play(robot.episode, bundle=output)
    assert LIMIT < robot.lerobot.distance(actual, expected) < 1e-2


@pytest.mark.parametrize(
    ("name", "declaration", "warning"),
    [
        ("act", "48x36:nv12", "is taken to have matrix=bt601,range=limited."),
        ("act", "48x36:yuyv,matrix=bt709", "is taken to have range=limited."),
        ("act", "96x54:bgr", f"distorted. Choose .* --camera {TOP}=96x54:bgr,fit=crop"),
        ("multi_task_dit", "96x54", "another aspect ratio at 96x54 than the 48x36 .* distorted"),
        ("pi0", "96x54", "another aspect ratio at 96x54 than the 48x36 .* padded otherwise"),
    ],
)
def test_what_export_had_to_assume_is_a_warning(robots, name, declaration, warning):
    lines = []
    Original(robots(name).checkpoint, cameras={TOP: declaration}, report=lines.append)
    (line,) = (line for line in lines if line.startswith("  Warning: "))
    assert re.search(warning, line)


def test_a_wrong_camera_name_lists_the_right_ones(robots, tiny_checkpoint, output):
    with pytest.raises(actuon.Error, match=f"expected one of {TOP}, {WRIST}; got front"):
        export_policy(robots("act").checkpoint, output, cameras={"front": "64x48"})
    with pytest.raises(actuon.Error, match="expected none, as the policy has none; got front"):
        export_policy(tiny_checkpoint, output, cameras={"front": "64x48"})
