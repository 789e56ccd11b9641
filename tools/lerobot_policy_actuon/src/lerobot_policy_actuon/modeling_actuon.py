"""A bundle as a LeRobot policy."""

import logging
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from lerobot.configs import PreTrainedConfig
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import ACTION
from torch import Tensor

from actuon import Error, Policy
from lerobot_policy_actuon._environments import Environments
from lerobot_policy_actuon._guidance import left_overs, settings_of
from lerobot_policy_actuon._observations import (
    Observation,
    check_formats,
    observations_of,
    tasks_of,
)
from lerobot_policy_actuon._order import Order, declared
from lerobot_policy_actuon._rollout import Rollout, announce_rollouts
from lerobot_policy_actuon.configuration_actuon import ActuonConfig, refuse_training

BUNDLE = "policy.actuon"

_logger = logging.getLogger(__name__)


class ActuonPolicy(PreTrainedPolicy):  # type: ignore[misc]
    """Takes raw observations, and gives actions in robot units. Failures raise `actuon.Error`.

    Args:
        config: The backend, and the other options.
        bundle: The file, which `from_pretrained` finds.
    """

    config_class = ActuonConfig
    name = "actuon"

    def __init__(self, config: ActuonConfig, bundle: Path | None = None, **_: object) -> None:
        super().__init__(config)
        if bundle is None:
            raise Error(
                "--policy.path: expected a folder from `actuon-export --lerobot-dir`, got none; "
                "a bundle cannot be made from scratch or trained"
            )
        self._file = bundle.absolute()
        self._environments = Environments(self._file, config)
        _check_fit(config, self.bundle)
        self._order: Order | None = None

        self._turn = threading.Lock()
        self._episode = self._started = object()
        self._caller = threading.local()

        announce_rollouts()
        _logger.info("Opened %r: %s", self.bundle, self.bundle.backend_reason)
        if config.plan is not None and self.bundle.backend != "cuda":
            _logger.warning("--policy.plan is unused, as the backend is %s", self.bundle.backend)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_name_or_path: str | Path,
        *,
        config: ActuonConfig | None = None,
        **options: Any,
    ) -> Self:
        """Opens a folder from `actuon-export --lerobot-dir`, or a copy of one on the Hub."""
        if options.get("dataset_meta") is not None:
            refuse_training()
        hub_options = ("revision", "cache_dir", "force_download", "local_files_only", "token")
        hub = {name: options[name] for name in hub_options if name in options}
        if config is None:
            config = PreTrainedConfig.from_pretrained(pretrained_name_or_path, **hub)
        if not isinstance(config, ActuonConfig):
            raise Error(
                f"{pretrained_name_or_path}: expected a policy of type actuon, got {config.type}; "
                "export it with `actuon-export --lerobot-dir`"
            )
        file = Path(pretrained_name_or_path, BUNDLE)
        if not file.parent.is_dir():
            file = Path(hf_hub_download(str(pretrained_name_or_path), BUNDLE, **hub))
        policy = cls(config, file)
        policy.eval()
        return policy

    @property
    def bundle(self) -> Policy:
        """For its signature. It is the first environment's, so do not step it."""
        return self._environments.bundle

    @property
    def seeds(self) -> list[int]:
        """Of each environment's episode, once that has begun, as `actuon.Policy.reset` takes."""
        return list(self._environments.seeds)

    def reset(self) -> None:
        """The next call starts an episode in each environment. It never waits for a chunk."""
        self._episode = self._caller.episode = object()

    def select_action(self, batch: Mapping[str, Any]) -> Tensor:
        """One tick of each environment: [batch, joints]."""
        with self._turn:
            episode = self._episode
            if getattr(self._caller, "episode", episode) is not episode:
                raise Error(
                    "expected one batch of episodes at a time, but another thread has reset the "
                    "policy; pass --env.max_parallel_tasks=1"
                )
            order, calls = self._prepare(batch, episode)
            actions = [policy.step(observation) for policy, observation in calls]
        return torch.from_numpy(order.actions_from_bundle(np.stack(actions)))

    def predict_action_chunk(
        self,
        batch: Mapping[str, Any],
        *,
        inference_delay: int | None = None,
        prev_chunk_left_over: Tensor | None = None,
    ) -> Tensor:
        """A chunk for each environment: [batch, steps, joints].

        Args:
            batch: As for `select_action`.
            inference_delay: For real-time chunking, the ticks until this chunk takes over.
            prev_chunk_left_over: The unplayed rest of what the last call gave. Rows of zeros at its
                end are taken for padding.
        """
        if self.config.rtc_config is not None and not self.config.rtc_config.enabled:
            # LeRobot then appends each chunk to the last, so the two do not overlap.
            inference_delay = prev_chunk_left_over = None
        with self._turn:
            episode = self._episode
            self._follow_rtc_config()
            order, calls = self._prepare(batch, episode)
            rests = left_overs(prev_chunk_left_over, len(calls), len(self.bundle.joints))
            chunks = [
                policy.predict_chunk(
                    observation,
                    previous=None if rest is None else order.actions_to_bundle(rest),
                    delay=0 if rest is None else inference_delay or 0,
                )
                for (policy, observation), rest in zip(calls, rests, strict=True)
            ]
        if episode is not self._episode:
            # lerobot-rollout would play it in the new episode. After an error it asks again.
            raise Error("the policy was reset while it computed a chunk, which is dropped")
        return torch.from_numpy(order.actions_from_bundle(np.stack(chunks)))

    def supports_rtc(self) -> bool:
        """Whether the bundle takes guidance, without which lerobot-rollout refuses that mode."""
        if self.bundle.real_time_chunking is None:
            # LeRobot's own message blames the type "actuon".
            _logger.warning("This bundle's %s has no real-time chunking", self.bundle.policy_type)
        return self.bundle.real_time_chunking is not None

    def init_rtc_processor(self) -> None:
        """Puts `config.rtc_config` in force. As in LeRobot, it replaces the saved settings."""
        with self._turn:
            self._follow_rtc_config()

    def bind_rollout(self, rollout: Rollout) -> None:
        """Checks the robot of lerobot-rollout, and takes its order of joints."""
        if self.config.joint_names is not None:
            raise Error(
                "--policy.joint_names: expected none, as a robot tells its own order; if its names "
                "differ from the bundle's, pass --policy.joint_map"
            )
        rollout.check(self.bundle)
        order = Order(self.bundle, rollout.names, self.config.joint_map)
        [task] = tasks_of(rollout.task, 1, self.bundle, self.config.task)
        if task is not None:
            self.bundle.set_task(task)
        self._adopt(order)

    def close(self) -> None:
        """Frees the memory, threads and device, as dropping the policy does."""
        self._environments.close()

    def forward(self, *_: object, **__: object) -> NoReturn:
        refuse_training()

    def get_optim_params(self) -> NoReturn:
        refuse_training()

    def _save_pretrained(self, save_directory: Path, state_dict: object = None) -> None:
        self.config._save_pretrained(save_directory)
        copy = save_directory / BUNDLE
        if not (copy.exists() and copy.samefile(self._file)):
            shutil.copyfile(self._file, copy)

    def _prepare(
        self, batch: Mapping[str, Any], episode: object
    ) -> tuple[Order, list[tuple[Policy, Observation]]]:
        config = self.config
        order = self._order or self._adopt(
            declared(self.bundle, config.joint_names, config.joint_map)
        )
        observations = list(map(order.to_bundle, observations_of(batch, self.bundle.inputs)))
        tasks = tasks_of(batch.get("task"), len(observations), self.bundle, config.task)
        if self._started is not episode:
            self._environments.end_episodes()
            self._started = episode
        return order, list(zip(self._environments.following(tasks), observations, strict=True))

    def _adopt(self, order: Order) -> Order:
        for doubt in order.doubts:
            _logger.warning(doubt)
        self._order = order
        return order

    def _follow_rtc_config(self) -> None:
        if self.config.rtc_config is None or not self.config.rtc_config.enabled:
            return
        wanted, present = settings_of(self.config.rtc_config), self.bundle.real_time_chunking
        if present is None:
            raise Error(
                f"real-time chunking: expected a bundle that takes guidance, got "
                f"{self.bundle.policy_type}, which does not; use --inference.type=sync"
            )
        if wanted != present:
            _logger.warning(
                "--inference.rtc gives %s, in place of the bundle's %s", wanted, present
            )
            self._environments.guide_with(wanted)


def _check_fit(config: ActuonConfig, bundle: Policy) -> None:
    check_formats(bundle.inputs)
    # lerobot-eval has put the simulator's here.
    action = (config.output_features or {}).get(ACTION)
    if action is not None and tuple(action.shape) != (len(bundle.joints),):
        raise Error(
            f"action: expected the bundle's shape ({len(bundle.joints)},), got "
            f"{tuple(action.shape)}; it was trained for another robot or simulator"
        )
    if config.task is not None and not bundle.reads_text:
        raise Error(f"--policy.task: expected none, as {bundle.policy_type} reads no text")
