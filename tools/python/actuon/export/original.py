"""The policy as LeRobot runs it, with the signature that its bundle will have."""

import math
import os
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor import PolicyProcessorPipeline
from numpy.typing import NDArray

from actuon import Error
from actuon.export import checkpoint, guidance, processors, samples
from actuon.export.cameras import frame_sizes, missing_cameras
from actuon.export.errors import explained
from actuon.export.parameters import copy_weights
from actuon.export.prompting import Prompting, prompting_of
from actuon.export.recipe import Batch, Recipe
from actuon.export.samples import Observation, Statistics


@dataclass(frozen=True)
class Input:
    """A feature as the robot gives it: a uint8 [height, width, 3] frame, or a float32 vector."""

    name: str
    shape: tuple[int, ...]
    is_image: bool
    statistics: Statistics


@dataclass(frozen=True)
class Joint:
    """In robot units. An unknown limit is NaN."""

    minimum: float
    maximum: float
    spread: float


@dataclass(frozen=True)
class Leftover:
    """What guides a chunk in real-time chunking."""

    previous: NDArray[np.float32]
    """The last chunk's actions from the present tick on, in robot units."""
    delay: int


class Original:
    """Gives the answers that a bundle must match. None of them comes from traced code."""

    def __init__(
        self,
        folder: Path,
        *,
        task: str | None = None,
        tokenizer: str | os.PathLike[str] | None = None,
        without_cameras: Collection[str] = (),
        cameras: Mapping[str, str] | None = None,
        rename_map: Mapping[str, str] | None = None,
        mapped: bool = False,
        report: Callable[[str], object] = lambda line: None,
    ) -> None:
        """With a `task`, the bundle is to take no other.

        `mapped` weights take no memory of their own, but the checkpoint must stay as it is.
        """
        tokenizer_folder = None if tokenizer is None else Path(tokenizer)
        self.recipe = checkpoint.load_recipe(folder, tokenizer_folder, report)
        config, reads_text = self.recipe.config, self.recipe.reads_text
        for name, given in {"task": task, "tokenizer": tokenizer}.items():
            if given is not None and not reads_text:
                raise Error(f"{name}: expected none, as {config.type} reads no text")
        self.preprocessor, self.postprocessor = processors.load(
            folder, self.recipe, rename_map or {}, report
        )
        with explained(f"the features and statistics in {folder} do not fit together"):
            self.missing_cameras = missing_cameras(self.recipe, self.preprocessor, without_cameras)
            read = self.recipe.features_read() - self.missing_cameras
            declared = [
                _describe_input(self.preprocessor, config, feature)
                for feature in config.input_features
                if feature in read
            ]
            self.inputs = _at_robots_sizes(self.recipe, declared, cameras or {})
            self.unread_features = [name for name in config.input_features if name not in read]
            options = self.recipe.discrete_actions()
            self.joints = _describe_joints(self.postprocessor, config, options is not None)
        self._scaled_joints = len(self.joints)
        if options is not None and (len(self.joints),) == tuple(config.action_feature.shape):
            self.joints.append(Joint(0, options - 1, 1))
        self._is_relative = any(processors.relative_joints(self.postprocessor, self._scaled_joints))
        if self._is_relative:
            self._check_anchor()
        self._planned: deque[NDArray[np.float32]] = deque()
        self.policy = checkpoint.load_policy(folder, self.recipe, report)
        if not mapped:
            copy_weights(self.policy)
        self.prompting = self._compile_prompt(task) if reads_text else None
        self.task = self.prompting.sample_tasks[0] if self.prompting else None
        """That of the following calls."""

    def sample(self, seed: int) -> Observation:
        """An observation, in the order of `inputs`."""
        random = np.random.default_rng(seed)
        observation: Observation = {}
        for feature in self.inputs:
            if feature.is_image:
                height, width, _ = feature.shape
                observation[feature.name] = samples.smooth_frame(height, width, random)
            else:
                vector = samples.vector_in_range(feature.shape, feature.statistics, random)
                observation[feature.name] = vector
        return observation

    def reset(self) -> None:
        for part in (self.policy, self.preprocessor, self.postprocessor):
            part.reset()
        self._planned.clear()

    def step(self, observation: Observation) -> NDArray[np.float32]:
        if not self._is_relative:
            return self._finish(self.policy.select_action(self._prepare(observation)))
        # After `select_action`, LeRobot would add each tick's own state, and the targets drift.
        if not self._planned:
            played = self.recipe.playback().actions_per_chunk
            self._planned.extend(self.predict_chunk(observation)[:played])
        return self._planned.popleft()

    def predict_chunk(
        self, observation: Observation, leftover: Leftover | None = None
    ) -> NDArray[np.float32]:
        batch = self._prepare(observation)
        if leftover is None:
            return self._finish(self.recipe.original_chunk(self.policy, batch))
        previous = self.to_model_units(torch.tensor(leftover.previous))
        with guidance.switched_on(self.policy, self.recipe.guidance()):
            chunk = self.policy.predict_action_chunk(
                batch, prev_chunk_left_over=previous, inference_delay=leftover.delay
            )
        return self._finish(chunk)

    def side_inputs(
        self, observation: Observation, leftover: Leftover | None = None
    ) -> list[torch.Tensor]:
        """What the trace takes after the features, for such a call of `predict_chunk`."""
        tensors = []
        if self.prompting is not None and self.task is not None:
            tensors += self.prompting.inputs_for(self.task, observation)
        if settings := self.recipe.guidance():
            leftover = leftover or Leftover(np.empty((0, len(self.joints)), np.float32), 0)
            previous, length = torch.tensor(leftover.previous), self.recipe.config.chunk_size
            tensors += guidance.padded(settings, previous, leftover.delay, length)
        return tensors

    def postprocess(self, actions: torch.Tensor) -> torch.Tensor:
        """To robot units. As in LeRobot's RL actor, a choice without statistics stays as it is."""
        count = self._scaled_joints
        if count == len(self.joints):
            in_robot_units: torch.Tensor = self.postprocessor(actions)
            return in_robot_units
        return torch.cat([self.postprocessor(actions[..., :count]), actions[..., count:]], dim=-1)

    def to_model_units(self, actions: torch.Tensor) -> torch.Tensor:
        """From [ticks, joints] in robot units to those of the samples that guidance pulls."""
        normalised = processors.to_policy_units(self.postprocessor, actions)
        return self.recipe.to_model_units(self.policy, normalised)

    def _compile_prompt(self, task: str | None) -> Prompting:
        shapes = {feature.name: feature.shape for feature in self.inputs}
        with explained("cannot compile the prompt"):
            rows = self.recipe.token_embedding(self.policy).num_embeddings
            return prompting_of(self.preprocessor, shapes, task, rows)

    def _check_anchor(self) -> None:
        if self.recipe.history() > 1 or self.recipe.playback().ensemble_coefficient is not None:
            raise Error(
                "relative actions: expected one state to anchor each action to, got a policy with "
                "a history or a temporal ensemble"
            )

    def _prepare(self, observation: Observation) -> Batch:
        batch: Batch = {} if self.task is None else {"task": self.task}
        for feature in self.inputs:
            # LeRobot tells a frame by the word "image", which a renamed camera need not have.
            key = "image" if feature.is_image else "vector"
            single = {key: observation[feature.name]}
            batch[feature.name] = prepare_observation_for_inference(single, "cpu")[key]
        return self.recipe.complete(self.preprocessor(batch))

    def _finish(self, actions: torch.Tensor) -> NDArray[np.float32]:
        return self.postprocess(actions)[0].numpy().copy()


def _describe_input(
    preprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, feature: str
) -> Input:
    name, statistics = processors.follow_input(preprocessor, config, feature)
    shape = tuple(config.input_features[feature].shape)
    if config.input_features[feature].type is not FeatureType.VISUAL:
        return Input(name, shape, False, statistics)
    if len(shape) != 3 or shape[0] != 3:
        raise Error(f"{feature}: expected an RGB camera, [3, height, width], got {list(shape)}")
    return Input(name, (*shape[1:], 3), True, statistics)


def _at_robots_sizes(
    recipe: Recipe, declared: list[Input], cameras: Mapping[str, str]
) -> list[Input]:
    """Fine-tuning leaves the base model's shapes in config.json, with the dataset's statistics."""
    sizes = frame_sizes(recipe, [each.name for each in declared if each.is_image], cameras)

    def shape_of(feature: Input) -> tuple[int, ...]:
        if feature.name in sizes:
            return (*sizes[feature.name], 3)
        # One value is a count, or is broadcast.
        measured = {values.shape for values in feature.statistics.values() if values.size > 1}
        if recipe.takes_any_sizes and not feature.is_image and len(measured) == 1:
            return measured.pop()
        return feature.shape

    return [replace(feature, shape=shape_of(feature)) for feature in declared]


def _describe_joints(
    postprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, has_choice: bool
) -> list[Joint]:
    if config.action_feature is None:
        outputs: Mapping[str, object] = config.output_features or {}
        raise Error(f"output features: expected 'action', got {list(outputs)}")
    spreads, statistics = processors.follow_action(postprocessor, config, has_choice)
    # The statistics of a relative joint say how far it moves, not where it may be.
    is_relative = processors.relative_joints(postprocessor, len(spreads))
    minima = np.where(is_relative, math.nan, statistics.get("min", math.nan))
    maxima = np.where(is_relative, math.nan, statistics.get("max", math.nan))
    return [
        # A joint that never moved has no scale of its own, so its errors count in robot units.
        Joint(_known(minimum), _known(maximum), float(spread) if spread > 0 else 1.0)
        for minimum, maximum, spread in zip(minima, maxima, spreads, strict=True)
    ]


def _known(limit: float) -> float:
    return float(limit) if math.isfinite(limit) else math.nan
