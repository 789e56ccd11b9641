"""Observations for the demo's policy."""

import numpy as np

CAMERA = "observation.images.top"
STATE = "observation.state"


def observe(tick=0):
    random = np.random.default_rng(tick)
    return {
        STATE: random.uniform(-1, 1, 3).astype(np.float32),
        CAMERA: random.integers(0, 256, (64, 64, 3), np.uint8),
    }


def play(policy, ticks):
    return np.stack([policy.step(observe(tick)) for tick in ticks])
