"""Real-time chunking, from LeRobot's terms to a bundle's."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error, RealTimeChunking


def settings_of(config: Any) -> RealTimeChunking:
    """Those of an `RTCConfig`, as a policy that was opened with them reports them."""
    return RealTimeChunking(
        config.prefix_attention_schedule.value.lower(),
        config.execution_horizon,
        float(np.float32(config.max_guidance_weight)),
    )


def left_overs(
    given: torch.Tensor | None, count: int, joints: int
) -> list[NDArray[np.float32] | None]:
    """Each environment's unplayed actions. The postprocessor is empty, so they are in robot units.

    lerobot-rollout pads them with zeros to the horizon. In robot units those would pull every joint
    toward 0, so they are cut off, which shortens the horizon.
    """
    if given is None:
        return [None] * count
    actions = given.detach().cpu().float().numpy()
    batch = actions[None] if actions.ndim == 2 else actions
    if batch.ndim != 3 or (len(batch), batch.shape[2]) != (count, joints):
        raise Error(
            f"prev_chunk_left_over: expected shape ({count}, steps, {joints}), got {actions.shape}"
        )
    return [_unpadded(each) for each in batch]


def _unpadded(actions: NDArray[np.float32]) -> NDArray[np.float32] | None:
    real = np.flatnonzero(actions.any(axis=1))
    return actions[: real[-1] + 1] if len(real) else None
