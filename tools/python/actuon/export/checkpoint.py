"""Loads a LeRobot checkpoint's policy, strictly and on the CPU."""

from collections.abc import Callable, Collection
from pathlib import Path

import torch
from lerobot.policies.pretrained import PreTrainedPolicy

from actuon import Error
from actuon.export.configuration import load_config, policy_type_of
from actuon.export.errors import explained
from actuon.export.old_statistics import is_statistic
from actuon.export.packed import Packed
from actuon.export.parameters import identity, replace_weights, without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Recipe, find_recipe
from actuon.export.weight_files import saved_tensors

_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_MOST_NAMES_LISTED = 5
_NARROW_TYPES = (torch.float16, torch.bfloat16)


def load_recipe(folder: Path, tokenizer: Path | None, report: Callable[[str], object]) -> Recipe:
    """The recipe for the checkpoint's type, holding its configuration."""
    recipe = find_recipe(policy_type_of(folder))
    config = load_config(folder, report)
    with explained(f"LeRobot cannot read {folder / _CONFIG}"):
        return recipe(config, Pretrained(folder, tokenizer))


def load_policy(folder: Path, recipe: Recipe, report: Callable[[str], object]) -> PreTrainedPolicy:
    """Unlike LeRobot's `from_pretrained`, refuses weights that are not exactly the policy's.

    They stay in a map of the file, and count as float32 whichever float type it has them in.
    """
    # Building the modules may draw random numbers, which the caller may be counting on.
    with (
        explained("LeRobot cannot build this policy"),
        torch.random.fork_rng(devices=[]),
        without_weights(),
    ):
        policy = recipe.make_policy()
    path = folder / _WEIGHTS
    saved = {name: each for name, each in saved_tensors(folder).items() if not is_statistic(name)}

    names = recipe.weight_names(policy, saved)
    expected = policy.state_dict(keep_vars=True)
    # A tensor that several modules share is saved under one of its names.
    loaded = {identity(expected[name]) for name in expected.keys() & names.keys()}
    if missing := [name for name in expected if identity(expected[name]) not in loaded]:
        raise Error(f"{path} lacks weights that {_CONFIG} calls for: {_listed(missing)}")
    if extra := names.keys() - expected.keys():
        raise Error(f"{path} has weights that {_CONFIG} has no place for: {_listed(extra)}")
    replace_weights(
        policy,
        {
            identity(expected[name]): _checked(saved_name, saved[saved_name], expected[name])
            for name, saved_name in names.items()
        },
    )
    return policy.eval()


def _checked(name: str, weight: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    if weight.shape != expected.shape:
        raise Error(
            f"weight {name}: expected shape {list(expected.shape)}, got {list(weight.shape)}"
        )
    stays_narrow = expected.is_meta and weight.ndim > 1 and weight.dtype in _NARROW_TYPES
    if not stays_narrow and weight.is_floating_point():
        weight = weight.to(torch.float32)
    # A NaN is both extremes, and finding those needs no second tensor.
    if weight.numel() and not torch.stack(torch.aminmax(weight)).isfinite().all():
        raise Error(f"weight {name}: expected finite values, got NaN or infinity")
    if stays_narrow:
        return Packed(weight)
    return weight.to(torch.float32 if expected.dtype in _NARROW_TYPES else expected.dtype)


def _listed(names: Collection[str]) -> str:
    shown = sorted(names)[:_MOST_NAMES_LISTED]
    others = len(names) - len(shown)
    return ", ".join(shown) + (f" and {others} more" if others else "")
