"""A policy in LeRobot's manner with a history, a carried tensor, draws and a denoising loop."""

from collections import deque

import torch
from lerobot.utils.constants import ACTION
from torch import nn

from actuon.export.plugin import Playback, Recipe, repeat
from actuon.export.standard_cases import Case
from tests.tools.python.export.helpers import STATE, small

CAMERA = "observation.images.top"
HISTORY, ACTIONS, JOINTS, ITERATIONS = 3, 2, 3, 4

# Its checkpoint gives the features and the processors.
ROBOT = Case({"top": (6, 8)}, joints=JOINTS, settings=small())


class ToyPolicy(nn.Module):
    def __init__(self):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.camera = nn.Conv2d(3, 2, 3, stride=2)
            self.encode = nn.Linear(HISTORY * (12 + JOINTS), 16)
            self.time = nn.Linear(1, 16)
            self.up = nn.Linear(JOINTS, 16)
            self.down = nn.Linear(16, JOINTS)
        self.reset()

    def reset(self):
        self._queues = {name: deque(maxlen=HISTORY) for name in (STATE, CAMERA)}
        self._queues[ACTION] = deque()
        self.last = None

    def condition(self, states, frames):
        features = torch.cat([self.camera(frames).flatten(1), states], dim=1)
        return self.encode(features.reshape(1, -1))

    def denoise(self, sample, time, condition):
        hidden = torch.tanh(self.up(sample) + self.time(time).sin() + condition)
        return 0.7 * sample + self.down(hidden) * time + 0.1 * torch.randn_like(sample)

    def select_action(self, batch):
        for name in (STATE, CAMERA):
            queue = self._queues[name]
            queue.extend([batch[name]] * (1 if queue else HISTORY))
        if not self._queues[ACTION]:
            seen = (torch.cat(list(self._queues[name])) for name in (STATE, CAMERA))
            condition = self.condition(*seen)
            sample = torch.rand(ACTIONS, JOINTS)
            if self.last is not None:
                sample = sample + self.last
            for time in times():
                sample = self.denoise(sample, time, condition)
            self.last = 2 * sample
            self._queues[ACTION].extend(sample[:, None])
        return self._queues[ACTION].popleft()


def times():
    return torch.linspace(1, 0.5, ITERATIONS)[:, None]


class ToyRecipe(Recipe):
    def make_policy(self):
        return ToyPolicy().eval().requires_grad_(False)

    def features_read(self):
        return {STATE, CAMERA}

    def playback(self):
        return Playback(ACTIONS)

    def history(self):
        return HISTORY

    def carried(self):
        return {"last": (ACTIONS, JOINTS)}

    def predict(self, policy, batch, carried):
        condition = policy.condition(batch[STATE], batch[CAMERA])
        sample = torch.rand(ACTIONS, JOINTS) + carried["last"]
        sample = repeat(lambda x, time: policy.denoise(x, time, condition), sample, times())
        carried["last"] = 2 * sample
        return sample[None]
