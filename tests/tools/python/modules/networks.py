"""Modules in the styles that locomotion code is written in, and a way to compare with them."""

import numpy as np
import torch
from torch import nn

import actuon

OBSERVATION, HIDDEN, JOINTS = 10, 8, 4


def actor(inputs=OBSERVATION):
    return nn.Sequential(
        nn.Linear(inputs, 16), nn.ELU(), nn.Linear(16, 16), nn.ELU(), nn.Linear(16, JOINTS)
    )


class Function(nn.Module):
    """Calls `function(self, x)`. The keywords become attributes."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


class Normaliser(nn.Module):
    """It learns while it is in training mode."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.randn(1, OBSERVATION))
        self.register_buffer("deviation", torch.rand(1, OBSERVATION))

    def forward(self, x):
        if self.training:
            self.mean += 1e-9 * (x - self.mean)
        return (x - self.mean) / (self.deviation + 0.01)


class WithBuffers(nn.Module):
    """As legged_gym and Isaac Lab wrap a recurrent actor for TorchScript."""

    def __init__(self):
        super().__init__()
        self.rnn, self.actor = nn.LSTM(OBSERVATION, HIDDEN, 2), actor(HIDDEN)
        self.register_buffer("hidden_state", torch.zeros(2, 1, HIDDEN))
        self.register_buffer("cell_state", torch.zeros(2, 1, HIDDEN))

    def forward(self, x):
        features, (hidden, cell) = self.rnn(x[None], (self.hidden_state, self.cell_state))
        self.hidden_state[:] = hidden
        self.cell_state[:] = cell
        return self.actor(features[0])


class ActorCritic(nn.Module):
    """As in rsl_rl: there is no `forward`, and the memory is a plain attribute, None at first."""

    def __init__(self, kind):
        super().__init__()
        self.memory = Function(_remember, rnn=kind(OBSERVATION, HIDDEN), hidden_states=None)
        self.actor = actor(HIDDEN)

    def act_inference(self, observations):
        return self.actor(self.memory(observations)[0])


def _remember(self, x):
    features, self.hidden_states = self.rnn(x[None], self.hidden_states)
    return features


class WithArguments(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.actor = nn.LSTMCell(OBSERVATION, HIDDEN), actor(HIDDEN)

    def forward(self, obs, state):
        state = self.cell(obs, state)
        return self.actor(state[0]), state


def assert_follows(bundle, function, shape=(1, OBSERVATION), ticks=20, tolerance=2e-6):
    """Over one episode of inputs that export has not seen, and again after a reset."""
    inputs = [torch.randn(shape) for _ in range(ticks)]
    with torch.no_grad():
        expected = np.stack([function(x).flatten().numpy().copy() for x in inputs])
    assert np.ptp(expected, axis=0).max() > 10 * tolerance
    with actuon.Policy(bundle, backend="cpu") as policy:
        (feature,) = policy.inputs.values()
        for _ in range(2):
            actions = [policy.step({feature.name: x.view(feature.shape).numpy()}) for x in inputs]
            np.testing.assert_allclose(actions, expected, rtol=0, atol=tolerance)
            policy.reset()
