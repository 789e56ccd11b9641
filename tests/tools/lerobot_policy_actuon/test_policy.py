"""The policy, as LeRobot's commands and its users' own loops call it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.envs.configs import PushtEnv
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.utils.random_utils import seeded_context

import actuon
from actuon.export import export_policy
from actuon.export.draws import supplying
from actuon.export.standard_cases import make_observation
from lerobot_policy_actuon import ActuonConfig
from lerobot_policy_actuon.modeling_actuon import ActuonPolicy
from tests.tools.lerobot_policy_actuon.policies import JOINTS, OVERHEAD, TOP, WRIST, noise_of
from tests.tools.lerobot_policy_actuon.rollouts import MOTORS
from tests.tools.python.export.helpers import LIMIT, STATE


def batch_of(exported, *seeds, task="fold it"):
    """LeRobot's tensors for `make_observation` of each seed."""
    observations = [make_observation(exported.case, seed) for seed in seeds]
    rows = [prepare_observation_for_inference(each, "cpu") for each in observations]
    batch = {
        name: torch.cat([row[name] for row in rows]) for name in exported.case.input_features()
    }
    if exported.case.policy_type == "act":
        batch[OVERHEAD] = batch.pop(TOP)
    return batch | {"task": task}


def test_the_saved_processors_are_the_two_that_lerobot_overrides_and_none(act):
    config = act.load().config
    saved, made = (
        make_pre_post_processors(config, str(act.folder)),
        make_pre_post_processors(config),
    )
    steps = [[step["registry_name"] for step in each.get_config()["steps"]] for each in saved]
    assert steps == [["rename_observations_processor", "device_processor"], []]
    assert [each.get_config() for each in saved] == [each.get_config() for each in made]
    assert config.input_features[OVERHEAD] == PolicyFeature(FeatureType.VISUAL, (3, 32, 40))
    assert TOP not in config.input_features


@pytest.mark.parametrize("to_tensor", [lambda x: x / 255, lambda x: x * (1 / 255), lambda x: x])
def test_every_byte_of_a_frame_is_restored(act, to_tensor):
    frame = np.random.default_rng(0).permutation(32 * 40 * 3).astype(np.uint8).reshape(32, 40, 3)
    planes, batch = to_tensor(torch.from_numpy(frame).permute(2, 0, 1)[None]), batch_of(act, 0)
    chunk = act.load().predict_action_chunk(batch | {OVERHEAD: planes, WRIST: planes})
    raw = {OVERHEAD: frame, WRIST: frame[..., ::-1], STATE: batch[STATE][0].numpy()}
    assert np.array_equal(
        chunk[0], actuon.Policy(act.folder / "policy.actuon", "cpu").predict_chunk(raw)
    )


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (WRIST, lambda x: x * 255, "expected a camera's bytes divided by 255"),
        (WRIST, lambda x: x * 0.9, "expected a camera's bytes divided by 255"),
        (WRIST, lambda x: x * torch.nan, "expected a camera's bytes divided by 255"),
        (WRIST, lambda x: x.half(), "expected float32 or uint8"),
        (WRIST, lambda x: x[0], r"expected shape \(batch, 3, height, width\)"),
        (WRIST, lambda x: x[..., :20], "expected frames of 40x32, got 20x32"),
        (WRIST, lambda x: x[:1], "expected one batch size"),
        (WRIST, lambda x: x.numpy(), "expected a torch.Tensor"),
        (STATE, lambda x: x[0], r"expected shape \(batch, 5\)"),
        (STATE, lambda x: x[:, :4], r"expected shape \(5,\) each"),
        (STATE, lambda x: x.long(), "expected floats"),
        (STATE, lambda x: x * torch.tensor([[1], [torch.inf]]), "expected finite numbers"),
    ],
)
def test_a_refused_batch_steps_no_environment(act, name, change, cause):
    policy, batch = act.load(), batch_of(act, 0, 1)
    chunks = policy.predict_action_chunk(batch)
    with pytest.raises(actuon.Error, match=cause):
        policy.select_action(batch | {name: change(batch[name])})
    assert torch.equal(policy.select_action(batch), chunks[:, 0])


def test_a_missing_input_lists_the_right_names(act):
    batch = batch_of(act, 0)
    batch[TOP] = batch.pop(OVERHEAD)
    with pytest.raises(
        actuon.Error, match=f"missing {OVERHEAD}; the bundle takes .*, and got .*{TOP}"
    ):
        act.load().select_action(batch)


def test_a_simulators_order_is_assumed_aloud_unless_it_is_given(act, caplog):
    batch, places = batch_of(act, 0), [JOINTS.index(name) for name in MOTORS]
    expected = act.original.predict_chunk(make_observation(act.case, 0))
    policy = act.load(f"--joint_names={json.dumps(MOTORS)}")
    chunk = policy.predict_action_chunk(batch | {STATE: batch[STATE][:, places]})[0].numpy()
    restored = chunk[:, [MOTORS.index(name) for name in JOINTS]]
    assert act.original.distance(restored, expected) < LIMIT
    assert "BY POSITION" not in caplog.text

    act.load().select_action(batch)
    assert f"It must be {', '.join(JOINTS)}" in caplog.text


def test_joint_names_are_refused_by_a_bundle_that_has_none(diffusion):
    with pytest.raises(actuon.Error, match="expected a bundle that names its joints"):
        diffusion.load('--joint_names=["x", "y"]').select_action(batch_of(diffusion, 0))


def test_the_batch_size_changes_only_at_a_reset(act):
    policy = act.load()
    first = policy.select_action(batch_of(act, 0, 1))
    with pytest.raises(actuon.Error, match="expected a batch of 2.*call reset"):
        policy.select_action(batch_of(act, 1))
    policy.reset()
    assert torch.equal(policy.select_action(batch_of(act, 1)), first[1:])


def test_tasks_evaluated_in_parallel_are_refused_rather_than_mixed(act):
    policy = act.load()
    policy.reset()
    with ThreadPoolExecutor(1) as other:
        other.submit(policy.reset).result()
    with pytest.raises(actuon.Error, match="max_parallel_tasks=1"):
        policy.select_action(batch_of(act, 0))


def test_seeds_follow_pytorchs_unless_the_policy_has_its_own(smolvla):
    def actions(global_seed, *options):
        policy = smolvla.load(*options)
        with seeded_context(global_seed):
            return policy.select_action(batch_of(smolvla, 0, 0)).tolist()

    first, second = actions(1)
    assert first != second
    assert actions(1) == [first, second] != actions(2)
    assert actions(1, "--seed=5") == actions(2, "--seed=5") != actions(1, "--seed=6")


def test_each_environment_follows_its_own_task_and_its_changes(smolvla):
    policy, original = smolvla.load("--task=wave"), smolvla.original
    script = [["fold it", "stack the cube"]] * 2 + [["", "fold it"]] * 2
    actions = [policy.select_action(batch_of(smolvla, 0, 0, task=tasks)) for tasks in script]
    for index, seed in enumerate(policy.seeds):
        original.reset()
        for tick, tasks in enumerate(script):
            original.task = tasks[index] or "wave"
            with supplying([] if tick % 3 else noise_of(policy.bundle, seed, tick // 3)):
                expected = original.step(make_observation(smolvla.case, 0))
            assert original.distance(actions[tick][index].numpy(), expected) < 5 * LIMIT


def test_a_fixed_task_needs_none_and_refuses_another(smolvla, tmp_path):
    export_policy(smolvla.checkpoint, lerobot_dir=tmp_path / "fixed", task="fold it")
    fixed = smolvla._replace(folder=tmp_path / "fixed")
    policies = [each.load("--seed=0") for each in (fixed, fixed, smolvla)]
    untold, told, free = (
        policy.select_action(batch_of(smolvla, 0, task=task)).numpy()
        for policy, task in zip(policies, ("", "fold it", "fold it"), strict=True)
    )
    assert np.array_equal(untold, told)
    assert smolvla.original.distance(told, free) < 2 * LIMIT
    with pytest.raises(actuon.Error, match="expected 'fold it', which the bundle is fixed to"):
        policies[0].select_action(batch_of(smolvla, 0, task="wave"))


def test_guidance_applies_unless_it_is_switched_off_or_all_padding(smolvla):
    def chunk(rtc_config, rest):
        policy = smolvla.load("--seed=0")
        policy.config.rtc_config = rtc_config
        batch = batch_of(smolvla, 0)
        return policy.predict_action_chunk(batch, inference_delay=1, prev_chunk_left_over=rest)

    free, rest = chunk(None, None), torch.full((3, 5), 20.0)
    guided = chunk(RTCConfig(), rest)
    assert not torch.equal(guided, free)
    assert torch.equal(chunk(None, rest[None]), guided)
    assert torch.equal(chunk(RTCConfig(), torch.cat([rest, torch.zeros(7, 5)])), guided)
    assert not torch.equal(chunk(RTCConfig(execution_horizon=2), rest), guided)
    assert torch.equal(chunk(RTCConfig(enabled=False), rest), free)
    assert torch.equal(chunk(RTCConfig(), torch.zeros(10, 5)), free)
    with pytest.raises(actuon.Error, match=r"prev_chunk_left_over: expected shape \(1, steps, 5\)"):
        chunk(RTCConfig(), rest[:, :4])


def test_a_bundle_without_guidance_does_not_ignore_it(act):
    policy = act.load()
    with pytest.raises(actuon.Error, match="real-time chunking"):
        policy.predict_action_chunk(batch_of(act, 0), prev_chunk_left_over=torch.ones(2, 5))
    policy.config.rtc_config = RTCConfig()
    with pytest.raises(actuon.Error, match="expected a bundle that takes guidance, got act"):
        policy.init_rtc_processor()


def test_a_chunk_from_before_a_reset_is_dropped(smolvla, monkeypatch):
    policy, predict = smolvla.load(), actuon.Policy.predict_chunk

    def interrupted(*arguments, **options):
        with ThreadPoolExecutor(1) as other:
            other.submit(policy.reset).result(timeout=60)
        return predict(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(actuon.Error, match="was reset while"):
        patch.setattr(actuon.Policy, "predict_chunk", interrupted)
        policy.predict_action_chunk(batch_of(smolvla, 0))
    seeds = policy.seeds
    assert policy.predict_action_chunk(batch_of(smolvla, 0)).shape == (1, 12, 5)
    assert policy.seeds != seeds


def test_a_saved_copy_runs_until_its_bundle_is_replaced(act, demo_bundle, tmp_path):
    original = act.load()
    original.save_pretrained(tmp_path)
    copy = ActuonPolicy.from_pretrained(tmp_path)
    batch = batch_of(act, 0)
    assert torch.equal(copy.select_action(batch), original.select_action(batch))
    shutil.copyfile(demo_bundle, tmp_path / "policy.actuon")
    copy.reset()
    with pytest.raises(actuon.Error, match="has been replaced"):
        copy.select_action(batch_of(act, 0, 1))


def test_a_folder_loads_by_its_hub_id(act, tmp_path):
    commit = "0" * 40
    shutil.copytree(act.folder, tmp_path / "models--me--act/snapshots" / commit)
    hub = {"revision": commit, "cache_dir": tmp_path, "local_files_only": True}
    policy = ActuonPolicy.from_pretrained("me/act", **hub)
    assert policy.bundle.content_id == act.load().bundle.content_id


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--backend=gpu", "backend: expected one of"),
        ("--threads=0", "threads: expected 1 to"),
        ("--timeout=0", "timeout: expected above 0"),
        ("--task=wave", "--policy.task: expected none, as act reads no text"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(act, option, cause):
    with pytest.raises(actuon.Error, match=cause):
        act.load(option)


def test_a_simulator_with_other_joints_is_refused(act):
    config = act.load().config
    config.pretrained_path = act.folder
    with pytest.raises(actuon.Error, match=r"expected the bundle's shape \(5,\), got \(2,\)"):
        make_policy(config, env_cfg=PushtEnv())


def test_a_checkpoint_is_not_taken_for_a_bundle(act):
    with pytest.raises(actuon.Error, match="expected a policy of type actuon, got act"):
        ActuonPolicy.from_pretrained(act.checkpoint)


def test_training_is_refused(act):
    policy = act.load()
    for call in (
        lambda: policy(batch_of(act, 0)),
        lambda: ActuonPolicy(ActuonConfig()),
        lambda: ActuonPolicy.from_pretrained(act.folder, dataset_meta=object()),
        policy.get_optim_params,
        policy.config.get_optimizer_preset,
    ):
        with pytest.raises(actuon.Error, match="trained"):
            call()
