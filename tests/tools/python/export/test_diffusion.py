"""A diffusion bundle gives LeRobot's actions, and its loop holds only what must be there."""

import dataclasses
import functools
from collections import Counter

import numpy as np
import pytest
import torch
import torchvision
from lerobot.configs.types import NormalizationMode
from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
from tools.examples.demo import backbone

import actuon
from actuon.export import export_policy
from actuon.export.draws import recording, supplying
from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from actuon.export.standard_cases.diffusion import DiffusionCase
from actuon.export.wrapper import trace_of
from tests.tools.python.export.helpers import LIMIT, STATE, LeRobot, editing_json, play_on_cuda

# One level of the U-Net is traced in a third of the time that three take.
SMALL = {
    "horizon": 6,
    "n_action_steps": 3,
    "down_dims": (24,),
    "diffusion_step_embed_dim": 10,
    "num_inference_steps": 3,
}


def blind(**settings):
    return DiffusionCase({}, joints=3, environment_size=5, settings=SMALL | settings)


def seeing(size, environment_size=0, **settings):
    narrow = {"vision_backbone": backbone.NAME, "spatial_softmax_num_keypoints": 5}
    return DiffusionCase(
        {"wrist": size, "top": size},
        environment_size=environment_size,
        settings=SMALL | narrow | settings,
    )


PARITY_CASES = {
    "reduced": CASES["diffusion-reduced"],
    "DDIM, separate encoders, crop, environment": seeing(
        (45, 58), 2, noise_scheduler_type="DDIM", crop_shape=(36, 41), num_inference_steps=7
    ),
    "sample, shared encoder, resize and crop, group norm, three ticks": seeing(
        (75, 50),
        prediction_type="sample",
        use_separate_rgb_encoder_per_camera=False,
        resize_shape=(48, 56),
        crop_ratio=0.8,
        use_group_norm=True,
        n_obs_steps=3,
    ),
    "DDIM, sample, narrow clipping, FiLM without scale, one tick": blind(
        noise_scheduler_type="DDIM",
        prediction_type="sample",
        clip_sample_range=0.8,
        use_film_scale_modulation=False,
        n_obs_steps=1,
        beta_schedule="scaled_linear",
    ),
    "every timestep, linear betas, no clipping, two levels, mean and std": blind(
        num_train_timesteps=6,
        num_inference_steps=None,
        beta_schedule="linear",
        beta_start=0.01,
        beta_end=0.3,
        clip_sample=False,
        down_dims=(24, 33),
        horizon=8,
        kernel_size=3,
        n_groups=3,
        normalization_mapping=dict.fromkeys(("STATE", "ENV", "ACTION"), NormalizationMode.MEAN_STD),
    ),
    "one step, compiled, more actions than the horizon leaves": blind(
        num_inference_steps=1, compile_model=True, n_action_steps=6
    ),
}

TRAINING_SETTINGS = {
    "crop_is_random",
    "do_mask_loss_for_padding",
    "drop_n_last_frames",
    "gradient_checkpointing",
    "pretrained_backbone_weights",
}


@pytest.fixture(scope="module", autouse=True)
def narrow_backbone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torchvision.models, backbone.NAME, backbone.NarrowResNet, raising=False)
        yield


class Exported:
    """A case's bundle, and what LeRobot draws and does over three chunks and after a reset."""

    def __init__(self, case, folder):
        self.checkpoint, self.bundle = folder / "checkpoint", folder / "policy.actuon"
        make_checkpoint(case, self.checkpoint)
        export_policy(self.checkpoint, self.bundle)
        self.lerobot = LeRobot(self.checkpoint)

        config = self.lerobot.policy.config
        self.length = min(config.n_action_steps, config.horizon - config.n_obs_steps + 1)
        self.seen = [make_observation(case, seed) for seed in range(100, 107)]
        ticks = [self.seen[tick % len(self.seen)] for tick in range(2 * self.length + 2)]
        self.episodes, self.actions = [], []
        generator = torch.Generator().manual_seed(1)
        for observations in (ticks, self.seen[4:6]):
            self.lerobot.reset()
            self.episodes.append([])
            for observation in observations:
                with recording(generator) as noise:
                    self.actions.append(self.step(observation))
                self.episodes[-1].append((observation, noise))

    def step(self, observation):
        with torch.compiler.set_stance("force_eager"):
            return self.lerobot.step(observation)

    def play(self, policy):
        actions = []
        for episode in self.episodes:
            policy.reset()
            actions += [policy.step(*tick) for tick in episode]
        return actions

    def first_chunk(self, observation, noise):
        self.lerobot.reset()
        with supplying(noise):
            return [self.step(observation) for _ in range(self.length)]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return functools.cache(
        lambda name: Exported(PARITY_CASES[name], tmp_path_factory.mktemp("diffusion"))
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", PARITY_CASES)
def test_a_bundle_gives_lerobots_actions_over_three_chunks_and_a_reset(exported, name, backend):
    case = exported(name)
    assert [sum(bool(noise) for _, noise in episode) for episode in case.episodes] == [3, 1]
    with actuon.Policy(case.bundle, backend=backend, timeout=600) as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT


@pytest.mark.parametrize("name", PARITY_CASES)
def test_every_input_and_every_draw_moves_the_actions_by_ten_times_the_limit(exported, name):
    case = exported(name)
    observation, noise = case.episodes[0][0]
    chunk = case.first_chunk(observation, noise)
    for feature in observation:
        changed = case.first_chunk(observation | {feature: case.seen[1][feature]}, noise)
        assert case.lerobot.distance(changed, chunk) > 10 * LIMIT, feature
    for index, draw in enumerate(noise):
        changed = case.first_chunk(observation, [*noise[:index], -draw, *noise[index + 1 :]])
        assert case.lerobot.distance(changed, chunk) > 10 * LIMIT, index


def test_on_the_virtual_gpu_a_chunk_is_one_graph_launch_and_matches_lerobot(
    exported, vgpu_environment, tmp_path
):
    case = exported("reduced")
    result = play_on_cuda(case.bundle, case.episodes, vgpu_environment, tmp_path)
    assert case.lerobot.distance(result["actions"], case.actions) <= LIMIT
    assert result["graph_launches"] == [bool(noise) for each in case.episodes for _, noise in each]
    assert result["faults"] == 0


def test_each_setting_that_inference_reads_differs_from_its_default_in_some_case():
    own = DiffusionConfig.__annotations__.keys() - TRAINING_SETTINGS - {"compile_mode"}
    inference = {name for name in own if not name.startswith(("optimizer_", "scheduler_"))}
    assert inference == {name for case in PARITY_CASES.values() for name in case.settings}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("num_inference_steps", 0),
        ("num_inference_steps", 101),
        ("kernel_size", 4),
        ("n_obs_steps", 7),
        ("prediction_type", "v_prediction"),
        ("noise_scheduler_type", "Euler"),
    ],
)
def test_a_setting_that_lerobot_cannot_run_is_refused_by_name(tmp_path, output, setting, value):
    make_checkpoint(blind(), tmp_path / "checkpoint")
    with editing_json(tmp_path / "checkpoint/config.json") as config:
        config[setting] = value
    with pytest.raises(actuon.Error, match=f"{setting}.*{value}"):
        export_policy(tmp_path / "checkpoint", output)


def test_a_checkpoint_without_the_robots_state_is_refused(tmp_path, output):
    make_checkpoint(blind(), tmp_path / "checkpoint")
    with editing_json(tmp_path / "checkpoint/config.json") as config:
        del config["input_features"][STATE]
    with pytest.raises(actuon.Error, match=f"expected {STATE}"):
        export_policy(tmp_path / "checkpoint", output)


def test_a_hundred_steps_stay_within_twice_lerobots_rounding(tmp_path, output):
    """The first multiplies the prediction's error by 2029."""
    case = blind(num_inference_steps=None, down_dims=(32,), horizon=16, n_action_steps=15)
    make_checkpoint(case, tmp_path / "checkpoint")
    export_policy(tmp_path / "checkpoint", output)
    with actuon.Policy(output, backend="cpu") as policy:
        assert len(policy.draws) == 100
        assert policy.verify().tolerance < 1e-3


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_a_16_bit_bundle_is_within_its_rounding_noise_of_lerobot(exported, output, dtype):
    case = exported("every timestep, linear betas, no clipping, two levels, mean and std")
    export_policy(case.checkpoint, output, dtype=dtype)
    with actuon.Policy(output, backend="reference") as policy:
        error = case.lerobot.distance(case.play(policy), case.actions)
        assert LIMIT < error <= policy.verify().tolerance < 0.2


FEW, MANY = 2, 12


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The default architecture, with narrower layers."""

    @functools.cache
    def traced(steps):
        settings = {"down_dims": (16, 32, 64), "num_inference_steps": steps}
        case = dataclasses.replace(CASES["diffusion"], settings=settings)
        folder = tmp_path_factory.mktemp("default")
        make_checkpoint(case, folder)
        original = Original(folder)
        return trace_of(original), [feature.name for feature in original.inputs]

    return functools.cache(lambda steps, dtype: compile_trace(*traced(steps), dtype, history=2))


def modules_of(program, step):
    sources = program.sources
    return {sources[index].module for index in step.sources}


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
def test_a_denoising_step_is_at_most_70_steps_and_each_reads_the_sample(compiled, dtype):
    few, many = compiled(FEW, dtype), compiled(MANY, dtype)
    assert len(many.steps) - len(few.steps) <= 70 * (MANY - FEW)
    # Each step's noise is drawn before the loop, by a call of its own.
    added = len(many.sources) - len(few.sources)
    assert added == MANY - FEW, "the body was traced for each iteration"

    # Only what comes from the sample has a row for each action of the horizon, or of a level.
    def single_rows(program):
        return Counter(
            step.operator
            for step in program.steps
            if np.prod(step.output_shape) == max(step.output_shape)
        )

    assert single_rows(many) == single_rows(few)


def test_the_timestep_is_embedded_at_export_and_film_is_computed_once_a_chunk(compiled):
    program = compiled(MANY, "fp32")
    embedding = [each for each in program.sources if "diffusion_step_encoder" in each.module]
    assert {each.fate for each in embedding} == {"folded"}
    film = [
        step
        for step in program.steps
        if any("cond_encoder" in module for module in modules_of(program, step))
    ]
    products = [step for step in film if step.operator == "matmul"]
    assert len(products) == 12
    assert len(film) <= 13
    # Two ticks of 6 joints and 32 keypoints, and none of the timestep's 128 features.
    assert {step.input_shapes[0] for step in products} == {(1, MANY, 2 * (6 + 2 * 32))}


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_in_16_bits_the_scheduler_reads_and_writes_float32(compiled, dtype):
    program = compiled(FEW, dtype)
    files = [source.file for source in program.sources]
    scheduling = [
        step
        for step in program.steps
        if any(files[index].endswith("scheduling_ddpm.py") for index in step.sources)
    ]
    assert len(scheduling) >= FEW
    for step in scheduling:
        factors = 2 if step.operator == "matmul" else 0
        types = [layout[0] for layout in step.input_layouts[factors:] if layout]
        assert {*types, step.output_dtype} == {"float32"}
