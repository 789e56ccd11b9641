"""Small checkpoints, their folders for LeRobot, and the originals to compare them with."""

import dataclasses
import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import get_policy_class

import lerobot_policy_actuon  # noqa: F401
from actuon.export import export_policy
from actuon.export.standard_cases import CASES, Case, make_checkpoint
from actuon.export.standard_cases.diffusion import DiffusionCase
from tests.backends.reference.test_against_pytorch import random as philox_draws
from tests.tools.python.export.helpers import LeRobot, small
from tests.tools.python.export.recordings import record
from tests.tools.python.export.text_policies import TextLeRobot

# With pytest's handler on this logger, PyTorch spends seconds describing every trace.
logging.getLogger("torch.__trace").propagate = True

JOINTS = ["pan.pos", "lift.pos", "elbow.pos", "roll.pos", "gripper.pos"]
TOP, WRIST, OVERHEAD = (f"observation.images.{name}" for name in ("top", "wrist", "overhead"))


class Exported(NamedTuple):
    case: Case
    checkpoint: Path
    folder: Path
    original: Any

    def load(self, *options):
        """As LeRobot's commands do, with `--policy.*` options that have lost their prefix."""
        overrides = ["--backend=cpu", *options]
        config = PreTrainedConfig.from_pretrained(self.folder, cli_overrides=overrides)
        return get_policy_class(config.type).from_pretrained(self.folder, config=config)


class PushTCase(DiffusionCase):
    def input_features(self):
        features = super().input_features()
        features["observation.image"] = features.pop(TOP)
        return features


def act(folder):
    """It has names. The robot calls the top camera "overhead", and the wrist's input is BGR."""
    case = Case({"top": (32, 40), "wrist": (32, 40)}, len(JOINTS), settings=small(n_action_steps=3))
    options = {"rename_map": {OVERHEAD: TOP}, "cameras": {WRIST: "40x32:bgr"}}
    _export(
        case, folder, dataset=record(case, folder / "dataset", renamed={TOP: OVERHEAD}), **options
    )
    return Exported(case, folder / "checkpoint", folder / "out", LeRobot(folder / "checkpoint"))


def diffusion(folder):
    """For Push-T. It has a history and draws noise, and has no names."""
    settings = CASES["diffusion-reduced"].settings | {"num_inference_steps": 2, "n_action_steps": 2}
    case = PushTCase({"top": (96, 96)}, joints=2, settings=settings)
    _export(case, folder)
    return Exported(case, folder / "checkpoint", folder / "out", LeRobot(folder / "checkpoint"))


def smolvla(folder):
    """It has names, reads text and takes guidance."""
    case = CASES["smolvla-reduced"]
    case = dataclasses.replace(case, settings=case.settings | {"chunk_size": 12})
    _export(case, folder, dataset=record(case, folder / "dataset"))
    original = TextLeRobot(folder / "checkpoint", folder / "scratch")
    return Exported(case, folder / "checkpoint", folder / "out", original)


def noise_of(bundle, seed, chunk):
    """The normal draws of an episode's chunk, by the reference for the runtime's generator."""
    key = [seed % 2**32, seed >> 32, chunk, 0, 0]
    steps = (
        {"distribution": 1, "first_draw": index, "bound": 1}
        | {"views": [{"shape": (1, math.prod(draw.shape))}]}
        for index, draw in enumerate(bundle.draws)
    )
    return [
        philox_draws(step, key, None).float().reshape(draw.shape)
        for step, draw in zip(steps, bundle.draws, strict=True)
    ]


def _export(case, folder, **options):
    make_checkpoint(case, folder / "checkpoint")
    export_policy(folder / "checkpoint", lerobot_dir=folder / "out", **options)
