"""Stock lerobot-rollout and lerobot-eval, which find the installed plugin by its name."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs import RTCAttentionSchedule
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.utils.random_utils import seeded_context
from lerobot_robot_simulated import log

import actuon
from actuon.export.draws import supplying
from tests.tools.lerobot_policy_actuon.policies import TOP, noise_of
from tests.tools.lerobot_policy_actuon.rollouts import (
    MOTORS,
    SENSORS,
    arguments_for,
    as_trained,
    assert_it_followed,
    in_training_order,
    logged,
)
from tests.tools.python.export.helpers import LIMIT, STATE

# The bundle's draws are within 1e-5 of those that the original is given.
NOISY_LIMIT = 5 * LIMIT


@pytest.fixture
def run(installed, tmp_path):
    def run(command, *arguments, **variables):
        paths = filter(None, [str(installed), os.environ.get("PYTHONPATH")])
        variables |= {"PYTHONPATH": os.pathsep.join(paths), "HF_HUB_OFFLINE": "1"}
        result = subprocess.run(
            [Path(sys.executable).with_name(command), *arguments],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


def test_the_wheel_keeps_the_name_that_lerobot_looks_for(installed):
    [found] = importlib.metadata.distributions(name="lerobot_policy_actuon", path=[str(installed)])
    assert found.metadata["Name"] == "lerobot_policy_actuon"
    assert found.version == actuon.__version__
    assert (installed / "lerobot_policy_actuon/py.typed").exists()


def test_a_robot_with_its_own_orders_gets_the_checkpoints_actions(act, run, tmp_path):
    frames = {"wrist": [32, 40], "spare": [8, 8], "overhead": [32, 40]}
    sensors = ["base.vel", *SENSORS]
    printed = run("lerobot-rollout", *arguments_for(act, tmp_path, frames, sensors))
    assert_it_followed(act.original, tmp_path, top="overhead")
    assert "BY POSITION" not in printed


def test_real_time_chunking_gives_the_robot_the_checkpoints_guided_chunks(smolvla, run, tmp_path):
    original, task = smolvla.original, "stack the cube"
    # At most 5 actions are left when a chunk starts, so LeRobot pads each rest with zeros.
    settings = RTCConfig(True, RTCAttentionSchedule.EXP, 3.0, execution_horizon=8)
    printed = run(
        "lerobot-rollout",
        *arguments_for(smolvla, tmp_path, smolvla.case.cameras),
        f"--task={task}",
        f"--robot.chunk_log={tmp_path / 'chunks.log'}",
        "--robot.actions=30",
        "--inference.type=rtc",
        "--inference.queue_threshold=5",
        "--inference.rtc.prefix_attention_schedule=EXP",
        "--inference.rtc.max_guidance_weight=3",
        "--inference.rtc.execution_horizon=8",
    )
    assert "RTC inference error" not in printed
    assert "in place of the bundle's" in printed

    bundle = smolvla.load().bundle
    observations = [as_trained(seen) for seen in logged(tmp_path, "observation")]
    expected, pulls, last, last_sent = [], [], None, None
    for number, (batch, guidance, sent, [seed]) in enumerate(log.read(tmp_path / "chunks.log")):
        frame = (batch[TOP][0] * 255).round().permute(1, 2, 0)
        [seen] = [each for each in observations if np.array_equal(each[TOP], frame)]
        rest = guidance["prev_chunk_left_over"]
        left = 0 if rest is None else int(rest.any(dim=1).sum())
        assert left == 0 or torch.equal(rest[:left], last_sent[0, -left:])
        noise, delay = noise_of(bundle, seed, number), guidance["inference_delay"]
        previous = last[:, -left:] if left else None
        last, last_sent = guided(original, settings, seen, task, noise, previous, delay), sent
        free = guided(original, settings, seen, task, noise, None, delay)
        pulls.append(float((last - free).abs().max()))
        expected.extend(original.postprocessor(last)[0].numpy())
    assert max(pulls) > 100 * NOISY_LIMIT

    # The clock decides which of a chunk's actions are played, but never their order.
    places = []
    for action in map(in_training_order, logged(tmp_path, "action")):
        distances = [original.distance(action, each) for each in expected]
        assert min(distances) < NOISY_LIMIT
        places.append(int(np.argmin(distances)))
    assert len(places) == 30
    assert places == sorted(set(places))
    assert list(logged(tmp_path, "action")[0]) == MOTORS


def guided(original, settings, observation, task, noise, previous, delay):
    """The original's chunk, normalised as `previous` is."""
    policy, original.task = original.policy, task
    policy.config.rtc_config = settings
    policy.init_rtc_processor()
    try:
        with supplying(noise):
            return policy.predict_action_chunk(
                original._batch(observation), inference_delay=delay, prev_chunk_left_over=previous
            )
    finally:
        policy.config.rtc_config = None


def test_each_environment_of_lerobot_eval_gets_its_own_episodes_actions(diffusion, run, tmp_path):
    printed = run(
        "lerobot-eval",
        f"--policy.path={diffusion.folder}",
        "--policy.backend=cpu",
        "--env.type=pusht",
        "--env.task=LoggedPushT-v0",
        "--env.episode_length=5",
        "--eval.batch_size=2",
        "--eval.n_episodes=4",
        "--eval.use_async_envs=false",
        "--seed=7",
        f"--output_dir={tmp_path / 'results'}",
        PUSHT_LOG=str(tmp_path / "pusht.log"),
    )
    assert "action binds BY POSITION" in printed
    assert (
        json.loads((tmp_path / "results/eval_info.json").read_text())["overall"]["n_episodes"] == 4
    )

    policy, seeds = diffusion.load(), []
    with seeded_context(7):
        for _ in range(2):
            policy.reset()
            policy.select_action(
                {STATE: torch.zeros(2, 2), "observation.image": torch.zeros(2, 3, 96, 96)}
            )
            seeds += policy.seeds
    assert len(set(seeds)) == 4

    original, records = diffusion.original, log.read(tmp_path / "pusht.log")
    for episode, seed in enumerate(seeds, start=7):
        ticks = [(seen, action) for each, seen, action in records if each == episode]
        assert len(ticks) == 5
        original.reset()
        for tick, (seen, action) in enumerate(ticks):
            observation = {
                STATE: np.float32(seen["agent_pos"]),
                "observation.image": seen["pixels"],
            }
            with supplying([] if tick % 2 else noise_of(policy.bundle, seed, tick // 2)):
                assert original.distance(action, original.step(observation)) < NOISY_LIMIT
