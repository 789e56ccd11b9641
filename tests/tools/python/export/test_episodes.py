"""History, carried tensors and draws, from a recipe to the running bundle."""

import json
import subprocess
from unittest import mock

import numpy as np
import pytest
import torch

import actuon
from actuon.export import checkpoint, export_policy
from actuon.export.draws import recording
from actuon.export.original import Original
from actuon.export.standard_cases import make_checkpoint, make_observation
from tests.tools.python.export.helpers import LIMIT, play, play_both
from tests.tools.python.export.toy_policy import (
    ACTIONS,
    HISTORY,
    ITERATIONS,
    JOINTS,
    ROBOT,
    ToyRecipe,
)

SEEN = [make_observation(ROBOT, seed) for seed in range(100, 108)]
EPISODES = [SEEN[:7], SEEN[4:]]
SHAPE = (ACTIONS, JOINTS)


def using(recipe):
    return mock.patch.multiple(
        checkpoint,
        find_recipe=lambda *_: recipe,
        load_policy=lambda _, made, __: made.make_policy(),
    )


def distance(original, actions, others):
    return np.abs((actions - others) / [joint.spread for joint in original.joints]).max()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    make_checkpoint(ROBOT, folder)
    return folder


@pytest.fixture(scope="module")
def original(folder):
    with using(ToyRecipe):
        return Original(folder)


@pytest.fixture(scope="module")
def bundle(folder):
    with using(ToyRecipe):
        export_policy(folder, folder / "toy.actuon")
    return folder / "toy.actuon"


@pytest.fixture
def policy(bundle):
    with actuon.Policy(bundle, backend="cpu") as opened:
        yield opened


def some_noise():
    return [np.full(SHAPE, 0.5, np.float32) for _ in range(1 + ITERATIONS)]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_given_the_same_draws_it_matches_tick_for_tick_across_a_reset(original, bundle, backend):
    with actuon.Policy(bundle, backend=backend) as policy:
        assert distance(original, *play_both(original, policy, EPISODES)) <= LIMIT


def test_each_tick_of_the_history_each_draw_and_the_carried_tensor_matter(original, policy):
    def third_chunk(episode, first_noise, noise):
        policy.reset()
        policy.predict_chunk(episode[0], first_noise)
        policy.predict_chunk(episode[1], some_noise())
        return policy.predict_chunk(episode[2], noise)

    usual = third_chunk(SEEN, some_noise(), some_noise())
    changed = []
    for tick in range(HISTORY):
        for name in SEEN[0]:
            episode = list(SEEN)
            episode[tick] = episode[tick] | {name: SEEN[-1][name]}
            changed.append(third_chunk(episode, some_noise(), some_noise()))
    for index in range(1 + ITERATIONS):
        noise = some_noise()
        noise[index][:] = 1
        changed += [third_chunk(SEEN, some_noise(), noise), third_chunk(SEEN, noise, some_noise())]
    assert min(distance(original, chunk, usual) for chunk in changed) > 10 * LIMIT


def test_predict_chunk_is_a_tick_of_history_and_leaves_the_planned_actions(original, policy):
    original.reset()
    for call, seen in zip(["step", "predict_chunk", "step", "step"], SEEN, strict=False):
        with recording() as noise:
            expected = getattr(original, call)(seen)
        assert distance(original, getattr(policy, call)(seen, noise), expected) <= LIMIT


def test_our_own_draws_follow_the_seed_on_every_backend(original, bundle, policy):
    def episode(player, seed):
        player.reset(seed)
        return np.stack([player.step(seen) for seen in SEEN])

    first = episode(policy, 7)
    policy.predict_chunk(SEEN[0], some_noise())
    assert np.array_equal(episode(policy, 7), first)
    for other in (8, 7 + 2**32):
        assert distance(original, episode(policy, other), first) > 0.01
    with actuon.Policy(bundle, backend="reference") as reference:
        assert np.array_equal(reference.step(SEEN[0]), play(reference, [SEEN[:1]])[0])
        assert distance(original, episode(reference, 7), first) <= LIMIT


def test_the_signature_lists_the_history_and_the_draws(policy, bundle, program):
    normal = actuon.Draw("normal", SHAPE, None)
    assert policy.history == HISTORY
    assert policy.draws == (actuon.Draw("uniform", SHAPE, None), *[normal] * ITERATIONS)

    command = [program, "inspect", bundle, "--json"]
    described = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [each["history"] for each in described["inputs"]] == [HISTORY, HISTORY]
    assert described["draws"][1] == {"distribution": "normal", "shape": list(SHAPE), "bound": 0}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda noise: noise[1:], "expected the 5 draws of a chunk, got 4"),
        (
            lambda noise: [noise[0].T, *noise[1:]],
            r"noise\[0\]: expected shape \(2, 3\), got \(3, 2",
        ),
        (lambda noise: [noise[0] + 1, *noise[1:]], r"noise\[0\]: .*from 0 to 1, got 1.5"),
        (lambda noise: [*noise[:4], noise[4] * np.nan], r"noise\[4\]: .*finite"),
        (lambda noise: [*noise[:4], np.ones(SHAPE, int)], r"noise\[4\]: expected float32"),
    ],
)
def test_wrong_noise_is_refused_and_changes_nothing(policy, spoil, message):
    expected = play(policy, [SEEN[:3]])
    policy.reset()
    actions = [policy.step(SEEN[0])]
    with pytest.raises(actuon.Error, match="expected none, as tick 1 computes no chunk"):
        policy.step(SEEN[5], some_noise())
    actions.append(policy.step(SEEN[1], []))
    with pytest.raises(actuon.Error, match=message):
        policy.step(SEEN[6], spoil(some_noise()))
    assert np.array_equal([*actions, policy.step(SEEN[2])], expected)


def test_its_test_cases_pass_on_the_virtual_gpu(bundle, program, vgpu_environment):
    subprocess.run(
        [program, "verify", bundle, "--backend", "cuda"], env=vgpu_environment, check=True
    )


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_it_exports_in_16_bits(folder, original, output, dtype):
    with using(ToyRecipe):
        export_policy(folder, output, dtype=dtype)
    with actuon.Policy(output, backend="reference") as policy:
        error = distance(original, *play_both(original, policy, EPISODES))
        assert LIMIT < error < 2 * policy.verify().tolerance < 0.1


class ExtraDraw(ToyRecipe):
    def predict(self, policy, batch, carried):
        torch.randn(2)
        return super().predict(policy, batch, carried)


class Forgetful(ToyRecipe):
    def predict(self, policy, batch, carried):
        return super().predict(policy, batch, dict(carried))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (ExtraDraw, r"draw 0: LeRobot draws uniform \[2, 3\], but the trace draws normal \[2\]"),
        (Forgetful, "the trace misses something"),
    ],
)
def test_a_recipe_that_parts_from_lerobot_is_refused(folder, output, recipe, message):
    with using(recipe), pytest.raises(actuon.Error, match=message):
        export_policy(folder, output)
