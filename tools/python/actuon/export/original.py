"""The policy as LeRobot runs it, on what its bundle will take."""

import functools
import os
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.policies.utils import prepare_observation_for_inference
from numpy.typing import NDArray

from actuon import Error
from actuon.export import checkpoint, guidance, processors
from actuon.export.dataset import Dataset
from actuon.export.declarations import parse_declaration
from actuon.export.errors import explained
from actuon.export.parameters import copy_weights
from actuon.export.prompting import Prompting, prompting_of
from actuon.export.recipe import Batch
from actuon.export.samples import Observation
from actuon.export.signature import Signature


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
        dataset: str | os.PathLike[str] | None = None,
        statistics_prefix: str | None = None,
        mapped: bool = False,
        report: Callable[[str], object] = lambda line: None,
    ) -> None:
        """With a `task`, the bundle is to take no other.

        `mapped` weights take no memory of their own, but the checkpoint must stay as it is.
        """
        declared = {name: parse_declaration(name, text) for name, text in (cameras or {}).items()}
        recording = None if dataset is None else Dataset(dataset)
        tokenizer_folder = None if tokenizer is None else Path(tokenizer)
        self.recipe = checkpoint.load_recipe(folder, tokenizer_folder, report)
        config, reads_text = self.recipe.config, self.recipe.reads_text
        for name, given in {"task": task, "tokenizer": tokenizer}.items():
            if given is not None and not reads_text:
                raise Error(f"{name}: expected none, as {config.type} reads no text")
        self.preprocessor, self.postprocessor = processors.load(
            folder, self.recipe, rename_map or {}, report, statistics_prefix
        )
        with explained(f"the features and statistics in {folder} do not fit together"):
            self.signature = Signature(
                self.recipe,
                self.preprocessor,
                self.postprocessor,
                without_cameras,
                declared,
                recording,
            )
        for line in self.signature.describe():
            report(f"  {line}")
        self.inputs, self.joints = self.signature.inputs, self.signature.joints
        self._scaled_joints = self.signature.scaled_joints
        self._is_relative = self.signature.has_relative_joints
        if self._is_relative:
            self._check_anchor()
        self._planned: deque[NDArray[np.float32]] = deque()
        self.policy = checkpoint.load_policy(folder, self.recipe, report)
        if not mapped:
            copy_weights(self.policy)
        self.prompting = self._compile_prompt(task, report) if reads_text else None
        self.task = self.prompting.sample_tasks[0] if self.prompting else None
        """That of the following calls."""

    def sample(self, seed: int) -> Observation:
        """An observation, in the order of `inputs`."""
        return self.signature.sample(seed)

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

    def _compile_prompt(self, task: str | None, report: Callable[[str], object]) -> Prompting:
        sample = functools.cache(self.sample)

        def run(other: str) -> None:
            self.task = other
            self.predict_chunk(sample(0))

        shapes = {feature.name: feature.shape for feature in self.inputs}
        recorded = self.signature.dataset.tasks() if self.signature.dataset else []
        with explained("cannot compile the prompt"):
            rows = self.recipe.token_embedding(self.policy).num_embeddings
            own = self.recipe.own_prompt(self.policy)
            own = own or self.recipe.observed_prompt(self.policy, run, task)
            prompting = prompting_of(
                self.preprocessor, shapes, task, rows, recorded, self.recipe.reads_padding, own
            )
        report(f"  task: {prompting.describe()}")
        for doubt in prompting.doubts(recorded):
            report(f"  Warning: {doubt}")
        return prompting

    def _check_anchor(self) -> None:
        if self.recipe.history() > 1 or self.recipe.playback().ensemble_coefficient is not None:
            raise Error(
                "relative actions: expected one state to anchor each action to, got a policy with "
                "a history or a temporal ensemble"
            )

    def _prepare(self, observation: Observation) -> Batch:
        batch: Batch = {} if self.task is None else {"task": self.task}
        for feature in self.inputs:
            value, camera = observation[feature.name], feature.camera
            if camera is None:
                batch[feature.name] = _prepared("vector", value)
            else:
                picture = _prepared("image", camera.declaration.format.to_rgb(value))
                batch[feature.name] = camera.framing.apply(picture)
        return self.recipe.complete(self.preprocessor(batch))

    def _finish(self, actions: torch.Tensor) -> NDArray[np.float32]:
        return self.postprocess(actions)[0].numpy().copy()


def _prepared(key: str, value: NDArray[Any]) -> torch.Tensor:
    """LeRobot tells a frame by the word "image", which a renamed camera need not have."""
    tensor: torch.Tensor = prepare_observation_for_inference({key: value}, "cpu")[key]
    return tensor
