"""What export must be told about a type of policy."""

import importlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.pretrained import PreTrainedPolicy

from actuon import Error
from actuon.export import recipes

Batch = dict[str, Any]


@dataclass(frozen=True)
class Playback:
    """How `select_action` turns chunks into one action a tick."""

    actions_per_chunk: int
    ensemble_coefficient: float | None = None
    """If set, each tick averages every chunk that predicts it."""


class Recipe(ABC):
    """Adapts LeRobot's own modules for tracing. It never reimplements their arithmetic."""

    def __init__(self, config: PreTrainedConfig) -> None:
        self.config = config

    @abstractmethod
    def make_policy(self) -> PreTrainedPolicy:
        """The policy before its weights are loaded. Downloads nothing."""

    @abstractmethod
    def features_read(self) -> set[str]:
        """The input features on which the action depends. A dataset may have had more."""

    @abstractmethod
    def playback(self) -> Playback: ...

    def complete(self, batch: Batch) -> Batch:
        """Adds to the preprocessor's result whatever else the policy looks up."""
        return batch


def find_recipe(policy_type: object) -> type[Recipe]:
    known = recipes.policy_types()
    if policy_type not in known:
        raise Error(f"policy type: expected one of {', '.join(known)}; got {policy_type!r}")
    recipe: type[Recipe] = importlib.import_module(f"{recipes.__name__}.{policy_type}").RECIPE
    return recipe
