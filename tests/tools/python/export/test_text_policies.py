"""The policies that read text give LeRobot's actions, from raw frames and text."""

import functools
import json
import subprocess
import time

import numpy as np
import pytest
import torch
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK

import actuon
from actuon.export.draws import recording
from actuon.export.original import Original
from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES
from actuon.export.wrapper import trace_of
from tests.tools.python.export.helpers import LIMIT, STATE, play_on_cuda
from tests.tools.python.export.text_policies import (
    BFLOAT16,
    FIXED,
    FIXED_TASK,
    FLOAT32,
    SPARE,
    TASKS,
    TYPES,
    VARIANTS,
    Exported,
)

GUIDED = [name for name in FLOAT32 | FIXED if not name.startswith(("multi_task_dit", "xvla"))]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return functools.cache(lambda name: Exported(VARIANTS[name], tmp_path_factory.mktemp("text")))


def assert_matches(case, name, actions):
    if name in BFLOAT16:
        assert case.lerobot.rms(actions, case.actions) <= case.rms_limit()
    else:
        assert case.lerobot.distance(actions, case.actions) <= LIMIT


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", VARIANTS)
def test_a_bundle_gives_lerobots_actions_across_new_tasks_and_a_reset(exported, name, backend):
    case = exported(name)
    with actuon.Policy(case.bundle, backend=backend, timeout=600) as policy:
        assert_matches(case, name, case.play(policy))
        policy.verify()


@pytest.mark.parametrize("name", [*TYPES, *BFLOAT16])
def test_on_the_virtual_gpu_a_bundle_gives_lerobots_actions(
    exported, name, vgpu_environment, tmp_path
):
    case = exported(name)
    result = play_on_cuda(case.bundle, case.episodes, vgpu_environment, tmp_path)
    assert_matches(case, name, result["actions"])
    assert list(map(bool, result["graph_launches"])) == [bool(noise) for _, noise in case.ticks]
    assert result["faults"] == 0


@pytest.mark.parametrize("name", FLOAT32 | BFLOAT16)
def test_each_input_the_task_and_the_draws_move_the_actions_by_ten_times_the_limit(exported, name):
    case = exported(name)
    chunk_of = case.lerobot.first_chunk
    (seen, noise), *later = [tick for tick in case.ticks if tick[1]]
    changes = {
        feature: [(seen | {feature: other[feature]}, TASKS[0], noise) for other, _ in later]
        for feature in seen
    }
    changes["task"] = [(seen, task, noise) for task in TASKS[1:]]
    changes["draws"] = [(seen, TASKS[0], other) for _, other in later]

    usual = chunk_of(seen, TASKS[0], noise)
    limit = case.rms_limit() if name in BFLOAT16 else LIMIT
    for what, calls in changes.items():
        assert max(case.lerobot.rms(chunk_of(*call), usual) for call in calls) > 10 * limit, what


def test_the_tasks_have_three_lengths_that_lerobot_does_not_pad_and_export_did_not_trace(exported):
    case = exported("smolvla")
    traced = Original(case.checkpoint, without_cameras=[SPARE]).prompting.sample_tasks[0]
    masks = []
    for case.lerobot.task in (*TASKS, traced):
        masks.append(case.lerobot._batch(case.seen[0])[OBS_LANGUAGE_ATTENTION_MASK])
    assert all(mask.all() for mask in masks)
    assert len({mask.numel() for mask in masks}) == 4


@pytest.mark.parametrize("name", GUIDED)
def test_real_time_chunking_is_lerobots(exported, name):
    case = exported(name)
    lerobot, (first, second, *_) = case.lerobot, case.seen
    lerobot.task = case.tasks[0]
    torch.manual_seed(0)
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        policy.reset(task=lerobot.task)
        for played, delay in ((0, 0), (1, 2), (4, 1), (3, 3)):
            earlier, expected, noise = lerobot.guided_chunk(first, second, played, delay)
            guided = policy.predict_chunk(second, noise, previous=earlier[played:], delay=delay)
            assert lerobot.distance(guided, expected) <= LIMIT
            assert lerobot.distance(policy.predict_chunk(second, noise), expected) > 10 * LIMIT


def test_guidance_pulls_the_joints_that_aloha_flips_toward_the_previous_actions(exported):
    case = exported(next(name for name in FLOAT32 if "ALOHA" in name))
    seen, noise = case.ticks[0]
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        policy.reset(task=TASKS[0])
        free = policy.predict_chunk(seen, noise)
        previous = free + 10 * case.lerobot.spread
        guided = policy.predict_chunk(seen, noise, previous=previous, delay=2)
    assert (np.abs(guided - previous) < 0.5 * np.abs(free - previous))[:2].all()


@pytest.mark.parametrize("name", TYPES)
def test_an_asynchronous_run_with_new_tasks_replays_bit_for_bit(exported, name, program, tmp_path):
    case, path = exported(name), tmp_path / "run.recording"
    options = {"control": actuon.Control(asynchronous=True), "record": path, "record_chunks": 3}
    with actuon.Policy(case.bundle, backend="cpu", timeout=600, **options) as policy:
        tick = started = 0
        while started < 8:
            policy.set_task(TASKS[started // 2 % len(TASKS)])
            started += policy.step_at(tick, case.seen[tick % len(case.seen)]).started_chunk
            tick += 1
            while policy.counters().chunks < started:
                time.sleep(0.001)
    call = [program, "replay", case.bundle, "--recording", path, "--json"]
    report = json.loads(subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout)
    assert report["passed"] and report["recording"]["wrapped"] and report["chunks"] >= 3


def test_guidance_has_the_checkpoints_settings_or_else_lerobots_defaults(exported):
    def settings(name):
        with actuon.Policy(exported(name).bundle, backend="cpu") as policy:
            found = policy.real_time_chunking
        return found and (found.schedule, found.horizon, found.max_weight)

    assert settings("pi05") == ("linear", 10, 10)
    assert settings("pi0, relative, empty camera") == ("ones", 3, 2)
    assert settings("multi_task_dit") is None


@pytest.mark.parametrize("name", TYPES)
def test_a_bundle_with_a_fixed_task_is_smaller_needs_no_task_and_takes_no_other(exported, name):
    case = exported(f"{name}, fixed")
    embedding = max(
        weight.numel() * 4
        for key, weight in case.lerobot.policy.named_parameters()
        if key.endswith(
            ("embed_tokens.weight", "token_embedding.weight", "shared.weight", "wte.embedding")
        )
    )
    saved = exported(name).bundle.stat().st_size - case.bundle.stat().st_size
    assert saved > 0.8 * embedding
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert policy.fixed_task == FIXED_TASK
        assert (policy.prompt_tokens > 0) == (name in ("pi05", "molmoact2"))
        assert case.lerobot.distance(policy.step(*case.ticks[0]), case.actions[0]) <= LIMIT
        with pytest.raises(actuon.Error, match="task"):
            policy.set_task(TASKS[0])


@pytest.mark.parametrize("name", ["pi05", "pi05, fixed"])
def test_one_open_pi05_follows_a_state_that_changes_the_number_of_tokens(exported, name):
    case = exported(name)
    lerobot = case.lerobot
    lerobot.task = case.tasks[0]
    counts = set()
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        policy.reset(task=lerobot.task)
        for observation in sweep(case):
            counts.add(int(lerobot._batch(observation)[OBS_LANGUAGE_ATTENTION_MASK].sum()))
            with recording(torch.Generator().manual_seed(0)) as noise:
                expected = lerobot.predict_chunk(observation)
            assert lerobot.distance(policy.predict_chunk(observation, noise), expected) <= LIMIT
    assert len(counts) >= 5


def test_on_the_virtual_gpu_pi05s_tokens_change_no_graph_launch_or_memory(
    exported, vgpu_environment, tmp_path
):
    case = exported("pi05")
    episodes = [[TASKS[0], observation] for observation in sweep(case)[::3]]
    result = play_on_cuda(case.bundle, episodes, vgpu_environment, tmp_path)
    assert set(result["graph_launches"]) == {1}
    assert len(set(result["kernel_nodes_run"])) == 1
    for counter in ("graphs_instantiated", "device_allocations", "pinned_allocations"):
        assert set(result[counter]) == {0}, counter


def sweep(case):
    """From below every joint's range, where a bin is -1, to above it."""
    return [
        case.seen[0] | {STATE: np.full_like(case.seen[0][STATE], value)}
        for value in np.linspace(-160, 160, 13)
    ]


def test_a_missing_camera_is_no_input_and_has_neither_vision_work_nor_tokens(exported):
    def tokens_and_frames(**options):
        trace = trace_of(Original(exported("pi0, relative, empty camera").checkpoint, **options))
        scores = [node for node in trace.calls if node.target is torch.ops.aten.softmax.int]
        frames = sum("conv2d" in str(node.target) for node in trace.calls)
        return max(node.meta["val"].shape[-2] for node in scores), frames

    # Each frame has 16 tokens, and the task 24.
    assert tokens_and_frames(without_cameras=[SPARE]) == (2 * 16 + 24, 2)
    case = exported("pi0, relative, empty camera")
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert list(policy.inputs) == [STATE, "observation.images.top", "observation.images.wrist"]
    assert f"  {SPARE}: left out, as the robot does not have it" in case.progress


def test_only_a_joint_that_is_not_relative_has_a_training_range(exported):
    with actuon.Policy(exported("pi0, relative, empty camera").bundle, backend="cpu") as policy:
        known = [joint.minimum is not None for joint in policy.joints]
    assert known == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("name", "millions"),
    [("smolvla", 450), ("pi0", 3501), ("pi05", 3617), ("xvla", 880), ("evo1", 775)],
)
def test_a_standard_case_has_the_published_number_of_weights(name, millions, tmp_path):
    case = CASES[name]
    case.save_backbone(tmp_path)
    with without_weights():
        policy = find_recipe(name)(case.make_config(), Pretrained(tmp_path)).make_policy()
    sizes = [weight.numel() for key, weight in policy.named_parameters() if case.is_saved(key)]
    assert round(sum(sizes) / 1e6) == millions
