"""What export must be told about a type of policy."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import PolicyProcessorPipeline, ProcessorStep
from lerobot.utils.constants import ACTION, OBS_STATE

from actuon import Error
from actuon.export import recipes
from actuon.export.catalogue import GROUP, Catalogue, PlugIn
from actuon.export.draws import Draw
from actuon.export.framing import OwnResize
from actuon.export.own_prompt import OwnPrompt
from actuon.export.own_scaling import OwnScaling
from actuon.export.pretrained import Pretrained

Batch = dict[str, Any]


@dataclass(frozen=True)
class Playback:
    """How `select_action` turns chunks into one action a tick."""

    actions_per_chunk: int
    ensemble_coefficient: float | None = None
    """If set, each tick averages every chunk that predicts it."""
    actions_in_first_chunk: int | None = None
    """If set, an episode's first chunk plays only this many."""


class Recipe(ABC):
    """Adapts LeRobot's own modules for tracing. It never reimplements their arithmetic."""

    reads_text: ClassVar[bool] = False
    reads_padding: ClassVar[bool] = False
    """Whether it has no mask, so that the pad tokens after a task count too."""
    cameras_are_optional: ClassVar[bool] = False
    """Whether LeRobot runs the policy with some of its cameras missing."""
    takes_any_sizes: ClassVar[bool] = False
    """Whether it resizes frames and pads the state, whatever shapes its configuration gives."""
    carries_on_backend: ClassVar[bool] = False
    """Whether its carried tensors are too large to pass through the host. It cannot be recorded."""
    own_steps: ClassVar[tuple[type[ProcessorStep], ...]] = ()
    """Its preprocessor's further steps. They are traced, and so may keep nothing between ticks."""
    own_final_steps: ClassVar[tuple[type[ProcessorStep], ...]] = ()
    """The same of its postprocessor."""
    frozen_parts: ClassVar[tuple[str, ...]] = ()
    """Modules that only the recipe registers with the policy, and that no adapter so reaches."""

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        self.config = config
        self.pretrained = pretrained or Pretrained()

    @abstractmethod
    def make_policy(self) -> PreTrainedPolicy:
        """The policy before its weights are loaded. Downloads no weights."""

    @abstractmethod
    def features_read(self) -> set[str]:
        """The input features on which the action depends. A dataset may have had more."""

    @abstractmethod
    def playback(self) -> Playback: ...

    def require_state(self) -> None:
        """For a policy that LeRobot cannot run without the robot's state."""
        if not self.config.robot_state_feature:
            raise Error(
                f"input features: expected {OBS_STATE}, without which LeRobot cannot run "
                f"{self.config.type}; got {list(self.config.input_features)}"
            )

    def translated_weights(self, saved: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The checkpoint's tensors as LeRobot's loader rearranges them, if names alone won't do."""
        return saved

    def weight_names(self, policy: PreTrainedPolicy, saved: Iterable[str]) -> dict[str, str]:
        """For each weight that LeRobot's loader would set, its name in the checkpoint."""
        return {name: name for name in saved}

    def token_embedding(self, policy: PreTrainedPolicy) -> torch.nn.Embedding:
        """Of a policy that reads text. By default it is known by its names in `transformers`."""
        names = ("embed_tokens", "token_embedding")
        found: torch.nn.Embedding = next(
            module for name, module in policy.named_modules() if name.endswith(names)
        )
        return found

    def own_prompt(self, policy: PreTrainedPolicy) -> OwnPrompt | None:
        """Of a policy that reads text without a `tokenizer_processor`."""
        return None

    def observed_prompt(
        self, policy: PreTrainedPolicy, run: Callable[[str], object], task: str | None
    ) -> OwnPrompt | None:
        """The same, found by having LeRobot `run` a chunk on some tasks. `task` is a fixed one."""
        return None

    def loading_processors(self) -> AbstractContextManager[object]:
        """Within, the saved steps are made. None of them may download weights."""
        return nullcontext()

    def adapt_processors(  # noqa: B027
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        """Changes the loaded processors, as LeRobot's loader does for some types of policy."""

    def own_scaling(self) -> OwnScaling | None:
        """Of a policy whose own steps normalise. Comes after `adapt_processors`."""
        return None

    def own_ranges(self) -> dict[int, tuple[float, float]]:
        """By index, the ends of each joint that the postprocessor takes out of its statistics'."""
        return {}

    def own_resize(self) -> OwnResize | None:
        """With none, frames have to come at the training size. A crop is no resize."""
        return None

    def guidance(self) -> RTCConfig | None:
        """For a policy that has real-time chunking, its settings."""
        return None

    def to_model_units(self, policy: PreTrainedPolicy, actions: torch.Tensor) -> torch.Tensor:
        """Undoes, on [ticks, joints], what the policy does to its model's last sample."""
        return actions

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        """Runs the preprocessor within the trace."""
        return preprocessor(batch)

    def postprocess(
        self, postprocessor: Callable[[torch.Tensor], torch.Tensor], chunk: torch.Tensor
    ) -> torch.Tensor:
        """Runs the postprocessor within the trace."""
        return postprocessor(chunk)

    def complete(self, batch: Batch) -> Batch:
        """Adds to the preprocessor's result whatever else the policy looks up."""
        return batch

    def history(self) -> int:
        """The ticks of each input that a chunk reads, the present one included."""
        return 1

    def carried(self) -> dict[str, tuple[int, ...]]:
        """The shape of each float32 tensor that a chunk leaves for the next; zeros at first."""
        return {}

    def discrete_actions(self) -> int | None:
        """If the joints are followed by one more value, a choice: the number of its options."""
        return None

    def with_few_candidates(self, draw: Draw, values: torch.Tensor) -> torch.Tensor:
        """A draw for the test cases of a policy that ranks so many candidates that some tie.

        Copies of one candidate may come in any order, and others should lie far from them.
        """
        return values

    def predict(
        self, policy: PreTrainedPolicy, batch: Batch, carried: dict[str, torch.Tensor]
    ) -> torch.Tensor:
        """What is traced: [1, chunk length, joints], normalised. It leaves the policy as it was.

        The batch axis of `batch` is the history, oldest first. The next values of the `carried`
        tensors are to be stored in that dictionary.
        """
        chunk: torch.Tensor = policy.predict_action_chunk(batch)
        return chunk

    def original_chunk(self, policy: PreTrainedPolicy, batch: Batch) -> torch.Tensor:
        """The same from LeRobot's own code, given one more tick. Its planned actions stay."""
        if not hasattr(policy, "_queues"):
            chunk: torch.Tensor = policy.predict_action_chunk(batch)
            return chunk
        # Only `select_action` adds to the history, and it computes a chunk if nothing is planned.
        queue = policy._queues[ACTION]
        planned = list(queue)
        queue.clear()
        actions = [policy.select_action(batch), *queue]
        queue.clear()
        queue.extend(planned)
        return torch.stack(actions, dim=1)


def find_recipe(
    policy_type: object, report: Callable[[str], object] = lambda line: None
) -> type[Recipe]:
    """Imports no other type's recipe, so a broken plug-in stops only its own exports."""
    catalogue = Catalogue()
    if isinstance(policy_type, str):
        clash = catalogue.clashes.get(policy_type)
        if policy_type in catalogue.built_in:
            if clash:
                report(f"  Warning: {clash}")
            module = importlib.import_module(f"{recipes.__name__}.{policy_type}")
            recipe: type[Recipe] = module.RECIPE
            return recipe
        if clash:
            raise Error(clash)
        if policy_type in catalogue.plug_ins:
            return _loaded(catalogue.plug_ins[policy_type], policy_type)
    raise Error(
        f"policy type: expected one of {', '.join(catalogue.policy_types())}; got {policy_type!r}. "
        f"A package adds another with an entry point in the group {GROUP}"
        + "".join(f"; {fault}" for fault in catalogue.unreadable)
    )


def _loaded(plug_in: PlugIn, policy_type: str) -> type[Recipe]:
    try:
        recipe = plug_in.entry_point.load()
    except (Exception, SystemExit) as error:
        raise Error(f"cannot import {plug_in}: {type(error).__name__}: {error}") from error
    if not (isinstance(recipe, type) and issubclass(recipe, Recipe)):
        raise Error(
            f"{plug_in}: expected a subclass of actuon.export.plugin.Recipe, got {recipe!r}"
        )
    if missing := sorted(recipe.__abstractmethods__):
        raise Error(f"{plug_in}: expected it to define {', '.join(missing)}")
    if policy_type not in PreTrainedConfig.get_known_choices():
        raise Error(
            f"{plug_in}: expected its module to import the configuration that is registered with "
            f"LeRobot as {policy_type!r}, and none is"
        )
    return recipe
