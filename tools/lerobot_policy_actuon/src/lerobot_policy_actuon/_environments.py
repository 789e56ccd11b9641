"""One open bundle, and so one episode's state, for each environment of a batch."""

from collections.abc import Sequence
from pathlib import Path

import torch

from actuon import Control, CudaOptions, Error, Policy, RealTimeChunking
from lerobot_policy_actuon.configuration_actuon import ActuonConfig


class Environments:
    """Its calls must take turns.

    Attributes:
        bundle: The first environment's policy, for its signature.
        seeds: Of each environment's episode.
    """

    def __init__(self, file: Path, config: ActuonConfig) -> None:
        self._file, self._config = file, config
        self._control: Control | None = None
        self.bundle = self._open()
        self._policies = [self.bundle]
        self._tasks: list[str | None] = []
        self.seeds: list[int] = []
        seed = config.seed
        self._generator = None if seed is None else torch.Generator().manual_seed(seed)

    def guide_with(self, settings: RealTimeChunking) -> None:
        """Opens the bundle again, and so ends the episodes."""
        self._control = Control(
            guidance_schedule=settings.schedule,  # type: ignore[arg-type]
            guidance_horizon=settings.horizon,
            max_guidance_weight=settings.max_weight,
        )
        # First, so that there is never a second copy of the weights.
        self.close()
        self.bundle = self._open_again()
        self._policies = [self.bundle]
        self.end_episodes()

    def end_episodes(self) -> None:
        self.seeds = []

    def following(self, tasks: Sequence[str | None]) -> list[Policy]:
        """A policy for each task, in the episode that it is in, or else in a new one."""
        count = len(tasks)
        if not self.seeds:
            self._start(count)
        if count != len(self.seeds):
            raise Error(
                f"observation: expected a batch of {len(self.seeds)}, as when the episodes began, "
                f"got {count}; call reset() first"
            )
        for index, task in enumerate(tasks):
            if task is not None and task != self._tasks[index]:
                self._policies[index].set_task(task)
                self._tasks[index] = task
        return self._policies[:count]

    def close(self) -> None:
        for policy in self._policies:
            policy.close()

    def _start(self, count: int) -> None:
        while len(self._policies) < count:
            self._policies.append(self._open_again())
        seeds = torch.randint(2**63 - 1, (count,), generator=self._generator, device="cpu").tolist()
        for policy, seed in zip(self._policies, seeds, strict=False):
            policy.reset(seed)
        self.seeds, self._tasks = seeds, [None] * count

    def _open(self) -> Policy:
        config = self._config
        return Policy(
            self._file,
            config.backend,
            torch.get_num_threads() if config.threads is None else config.threads,
            timeout=config.timeout,
            cuda=CudaOptions(plan=config.plan),
            control=self._control,
        )

    def _open_again(self) -> Policy:
        policy = self._open()
        if policy.content_id != self.bundle.content_id:
            policy.close()
            raise Error(
                f"{self._file}: expected the bundle {self.bundle.content_id} that was loaded, "
                f"found {policy.content_id}; start again, now that it has been replaced"
            )
        return policy
