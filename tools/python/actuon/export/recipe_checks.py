"""Holds a recipe's answers to their form, so that a mistake is named where it was made."""

from collections.abc import Callable
from typing import Any

from torch import nn

from actuon import Error
from actuon.export.errors import explained
from actuon.export.recipe import Playback, Recipe


def check_recipe(recipe: Recipe) -> None:
    """Of the members that need no policy."""
    features = list(recipe.config.input_features)
    expectations: dict[str, tuple[str, Callable[[Any], bool]]] = {
        "features_read": (
            f"a set of names from {features}",
            lambda names: isinstance(names, set | frozenset) and names <= set(features),
        ),
        "playback": (
            "a Playback of at least one action",
            lambda each: isinstance(each, Playback) and _is_count(each.actions_per_chunk),
        ),
        "history": ("a whole number from 1", _is_count),
        "carried": (
            "a dict of shapes",
            lambda each: isinstance(each, dict) and all(map(_is_shape, each.values())),
        ),
    }
    for method, (expected, holds) in expectations.items():
        place = f"{type(recipe).__name__}.{method}"
        with explained(place):
            answer = getattr(recipe, method)()
        if not holds(answer):
            raise Error(f"{place}: expected {expected}, got {answer!r}")


def check_policy(recipe: Recipe, policy: object) -> None:
    if not isinstance(policy, nn.Module):
        place = f"{type(recipe).__name__}.make_policy"
        raise Error(f"{place}: expected a torch.nn.Module, got {policy!r}")


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value >= 1


def _is_shape(value: object) -> bool:
    return isinstance(value, tuple | list) and all(map(_is_count, value))
