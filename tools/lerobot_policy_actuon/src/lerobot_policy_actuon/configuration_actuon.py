"""The `config.json` of `actuon-export --lerobot-dir`, and the `--policy.*` options."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from lerobot.configs import PreTrainedConfig

from actuon import Error


def refuse_training() -> NoReturn:
    raise Error(
        "a bundle cannot be trained: train the checkpoint that it came from, and export that again"
    )


@PreTrainedConfig.register_subclass("actuon")
@dataclass
class ActuonConfig(PreTrainedConfig):  # type: ignore[misc]
    """A bundle that LeRobot runs as a policy.

    Args:
        device: Where LeRobot keeps its tensors. It has no bearing on `backend`.
        backend: "cuda", "cpu", "reference", or "auto" for CUDA where it can run.
        threads: For the CPU backend. None is as many as PyTorch would use.
        timeout: The limit, in seconds, of each wait for the device or a thread.
        plan: For the CUDA backend, a file from `actuon tune`.
        seed: Of the episodes' seeds. With None they come from PyTorch's generator, and so follow
            the `--seed` of lerobot-eval.
        task: For a bundle that reads text, the task wherever LeRobot gives none.
        joint_names: The order of a simulator's joints, which LeRobot does not know.
        joint_map: A robot's name for a joint, mapped to the bundle's, wherever they differ.
    """

    # There is no `action_feature_names`. With it, lerobot-rollout would take actions in that order
    # with real-time chunking, but still in the robot's order without.

    device: str | None = "cpu"
    push_to_hub: bool = False

    backend: str = "auto"
    threads: int | None = None
    timeout: float = 10.0
    plan: Path | None = None
    seed: int | None = None
    task: str | None = None
    joint_names: list[str] | None = None
    joint_map: dict[str, str] = field(default_factory=dict)

    # lerobot-rollout sets this to its `--inference.rtc`. As a field, it would be a second set of
    # options, which that one overrides.
    rtc_config = None

    @property
    def observation_delta_indices(self) -> None:
        return None

    @property
    def action_delta_indices(self) -> None:
        return None

    @property
    def reward_delta_indices(self) -> None:
        return None

    def get_optimizer_preset(self) -> NoReturn:
        refuse_training()

    def get_scheduler_preset(self) -> NoReturn:
        refuse_training()

    def validate_features(self) -> None:
        """The bundle has the features, and the policy checks each observation against it."""
