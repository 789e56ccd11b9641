"""Turns small checkpoints into those that users have, and loads them without tracing."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torchvision
from safetensors.numpy import load_file

import actuon
from actuon.export import processors
from actuon.export.checkpoint import load_recipe
from tests.tools.python.export.helpers import (
    ACTION_STATISTICS,
    INPUT_STATISTICS,
    editing_tensors,
)
from tests.tools.python.export.old_checkpoints import backbone

setattr(torchvision.models, backbone.NAME, backbone.Backbone)

OLD = Path(__file__).with_name("old_checkpoints")
WEIGHTS = "model.safetensors"


def old_checkpoint(policy_type, parent):
    """A copy of one that LeRobot 0.3.3 wrote."""
    return shutil.copytree(OLD / policy_type, parent / policy_type)


def old_episode(policy_type):
    """The observation, draws and action of each tick, as LeRobot 0.3.3 played them."""
    ticks = {}
    for key, values in sorted(load_file(OLD / policy_type / "episode.safetensors").items()):
        tick, name = key.split("/")
        ticks.setdefault(int(tick), {})[name] = values
    return [
        (
            {name: values for name, values in tick.items() if name.startswith("observation")},
            [values for name, values in tick.items() if name.startswith("draw")],
            tick["action"],
        )
        for _, tick in sorted(ticks.items())
    ]


def distance_from_old(bundle, policy_type, names=()):
    """The largest error in normalised units. `names` has the robot's name for any feature."""
    names, errors = dict(names), []
    with actuon.Policy(bundle, backend="cpu") as policy:
        spreads = np.array([joint.spread for joint in policy.joints])
        for seen, noise, action in old_episode(policy_type):
            renamed = {names.get(name, name): values for name, values in seen.items()}
            errors.append(np.abs(policy.step(renamed, noise or None) - action) / spreads)
    return np.max(errors)


def edit_statistics(checkpoint, edit):
    """Calls `edit` on the tensors of both processors."""
    for file in (INPUT_STATISTICS, ACTION_STATISTICS):
        with editing_tensors(checkpoint / file) as tensors:
            edit(tensors)


def loaded(checkpoint, rename_map=None, statistics_prefix=None):
    """The configuration, both processors, and what loading them reports."""
    lines = []
    recipe = load_recipe(checkpoint, None, lines.append)
    pipelines = processors.load(
        checkpoint, recipe, rename_map or {}, lines.append, statistics_prefix
    )
    return recipe.config, *pipelines, "\n".join(lines)


def report_of(checkpoint, **options):
    return loaded(checkpoint, **options)[-1]


def refusal_of(checkpoint, **options):
    with pytest.raises(actuon.Error) as raised:
        loaded(checkpoint, **options)
    return str(raised.value)
