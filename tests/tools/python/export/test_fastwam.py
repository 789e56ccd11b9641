"""FastWAM gives LeRobot's actions, from raw frames and text."""

import contextlib
import json
import shutil
import subprocess
from collections import deque
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from safetensors.torch import load_file, save_file

import actuon
from actuon.export import export_policy
from actuon.export.original import Original
from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES, make_observation
from actuon.export.standard_cases.case import _statistics
from tests.tools.python.export import qwen_policies, test_adapters, text_policies
from tests.tools.python.export.helpers import LIMIT, POSTPROCESSOR, editing_json, editing_tensors
from tests.tools.python.export.qwen_policies import changed
from tests.tools.python.export.text_policies import FIXED_TASK, TASKS, TextLeRobot, Variant

REDUCED = CASES["fastwam-reduced"]
WAN = REDUCED.backbone_name
OTHER = changed(
    REDUCED,
    cameras={"top": (32, 64)},
    has_state=False,
    settings={
        "image_size": (32, 64),
        "inference_seed": None,
        "sigma_shift": 2.0,
        "toggle_action_dimensions": [-1],
        "prompt_template": "{{{task}}}, go",
    },
)


class WanLeRobot(TextLeRobot):
    """LeRobot's own loaders, in float32. They find the stand-ins by their path."""

    def __init__(self, checkpoint, scratch=None, task=None):
        config = PreTrainedConfig.from_pretrained(checkpoint)
        config.torch_dtype = "float32"
        with contextlib.chdir(checkpoint):
            kind = get_policy_class("fastwam")
            self.policy = kind.from_pretrained(checkpoint, config=config, strict=True)
        self.preprocessor, self.postprocessor = make_pre_post_processors(config, str(checkpoint))
        self.spread = _statistics(REDUCED, "action")["std"]
        self.is_relative, self.task, self._planned = False, task, deque()

    def step(self, observation):
        if self.policy.config.inference_seed is None:
            return super().step(observation)
        # The harness would replace the seeded noise with a draw.
        with torch._C.DisableTorchFunction():
            return super().step(observation)


def exported(case, folder, **options):
    with mock.patch.object(text_policies, "TextLeRobot", WanLeRobot):
        return text_policies.Exported(Variant(case, options), folder)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return exported(REDUCED, tmp_path_factory.mktemp("fastwam"))


@pytest.fixture
def copied(plain, tmp_path):
    return shutil.copytree(plain.checkpoint, tmp_path / "checkpoint")


def assert_loads_the_same(checkpoint, plain):
    original = Original(checkpoint)
    original.task = plain.lerobot.task = TASKS[0]
    chunks = [each.predict_chunk(plain.seen[0]) for each in (original, plain.lerobot)]
    assert plain.lerobot.distance(*chunks) <= LIMIT


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_it_gives_lerobots_actions_from_its_seed_across_new_tasks_and_a_reset(plain, backend):
    assert not any(noise for _, noise in plain.ticks)
    qwen_policies.assert_gives_lerobots_actions(plain, backend)


def test_it_does_so_on_the_virtual_gpu(plain, vgpu_environment, tmp_path):
    qwen_policies.assert_gives_them_on_cuda(plain, vgpu_environment, tmp_path)


def test_the_tasks_have_three_lengths_and_each_input_and_the_seed_move_the_actions(plain):
    lerobot, (seen, other, *_) = plain.lerobot, plain.seen
    assert len({int(lerobot.policy.model.tokenizer(task, True)[1].sum()) for task in TASKS}) == 3
    usual = lerobot.first_chunk(seen, TASKS[0], [])
    chunks = [lerobot.first_chunk(seen | {name: other[name]}, TASKS[0], []) for name in seen]
    chunks += [lerobot.first_chunk(seen, task, []) for task in TASKS[1:]]
    with mock.patch.object(lerobot.policy.config, "inference_seed", 43):
        chunks.append(lerobot.first_chunk(seen, TASKS[0], []))
    assert min(lerobot.rms(chunk, usual) for chunk in chunks) > 10 * LIMIT


def test_the_shortest_and_the_longest_task_give_lerobots_chunk_and_a_longer_is_refused(plain):
    with actuon.Policy(plain.bundle, backend="cpu") as policy:
        for plain.lerobot.task in ("", "7" * 28):
            policy.reset(task=plain.lerobot.task)
            chunks = [each.predict_chunk(plain.seen[0]) for each in (policy, plain.lerobot)]
            assert plain.lerobot.distance(*chunks) <= LIMIT
        with pytest.raises(actuon.Error, match="at most 32 tokens, got 33"):
            policy.set_task("7" * 29)


def test_umt5_runs_only_for_a_new_task_and_no_convolution_has_an_axis_of_time(plain, program):
    call = [program, "inspect", plain.bundle, "--steps", "--json"]
    steps = json.loads(subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout)["steps"]
    of_text = [each for each in steps if any("text_encoder" in name for name in each["modules"])]
    assert {each["method"] for each in of_text} == {"prompt"}
    kernels = [each["inputs"][1]["shape"] for each in steps if each["operator"] == "convolution"]
    assert {shape[1] for shape in kernels} == {1}


@pytest.mark.full
def test_drawn_noise_a_toggled_joint_no_state_and_braces_give_lerobots_actions(tmp_path):
    case = exported(OTHER, tmp_path)
    qwen_policies.assert_gives_lerobots_actions(case, "cpu")
    assert [noise.shape for noise in case.ticks[0][1]] == [(1, 4, 6)]
    assert set(np.abs(case.actions)[:, -1]) == {1}
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert list(policy.inputs) == ["observation.images.top"]
        assert (policy.joints[-1].minimum, policy.joints[-1].maximum) == (-1, 1)


@pytest.mark.full
def test_a_fixed_task_may_have_any_template_and_leaves_umt5_out(plain, tmp_path):
    case = changed(REDUCED, settings={"prompt_template": "{task:.6}: {task}"})
    fixed = exported(case, tmp_path, task=FIXED_TASK)
    qwen_policies.assert_gives_lerobots_actions(fixed, "cpu")
    umt5 = (fixed.checkpoint / WAN / "text_encoder/model.safetensors").stat().st_size
    assert plain.bundle.stat().st_size - fixed.bundle.stat().st_size > 0.8 * umt5


@pytest.mark.full
def test_a_16_bit_bundle_of_16_bit_weights_is_within_its_rounding(tmp_path):
    with mock.patch.object(type(REDUCED), "stored_type", lambda _: torch.bfloat16):
        qwen_policies.assert_within_rounding(exported(REDUCED, tmp_path, dtype="bf16"))


@pytest.mark.full
def test_frames_of_other_sizes_are_resized_as_lerobot_does(plain, output):
    sizes = {"wrist": (48, 64), "top": (120, 90)}
    cameras = {f"observation.images.{name}": f"{w}x{h}" for name, (h, w) in sizes.items()}
    export_policy(plain.checkpoint, output, cameras=cameras)
    seen, plain.lerobot.task = make_observation(changed(REDUCED, cameras=sizes), 5), TASKS[0]
    with actuon.Policy(output, backend="cpu") as policy:
        policy.reset(task=TASKS[0])
        chunks = [each.predict_chunk(seen) for each in (policy, plain.lerobot)]
    assert plain.lerobot.distance(*chunks) <= LIMIT


def test_blocks_that_were_saved_under_their_experts_are_read(plain, copied):
    with editing_tensors(copied / "model.safetensors") as weights:
        for name in [name for name in weights if name.startswith("model.mot.layers.")]:
            _, _, _, layer, _, expert, rest = name.split(".", 6)
            weights[f"model.mot.mixtures.{expert}.blocks.{layer}.{rest}"] = weights.pop(name)
    assert_loads_the_same(copied, plain)


def test_an_adapter_is_merged_and_misses_umt5s_layers_of_the_same_names(plain, tmp_path):
    base = plain.checkpoint
    with mock.patch.object(test_adapters, "lerobot_of", lambda *_: WanLeRobot(base, task="up")):
        adapter = test_adapters.train(base, tmp_path / "adapter", target_modules=["q", "v"])
        unmerged = test_adapters.Unmerged(REDUCED, base, adapter)
    shutil.copytree(base / WAN, adapter / WAN, dirs_exist_ok=True)
    original = Original(adapter)
    original.task = "up"
    assert plain.lerobot.distance(original.step(unmerged.seen), unmerged.actions) <= LIMIT


def test_of_a_wan_model_on_the_hub_only_two_parts_are_fetched_and_shards_are_read(
    plain, copied, tmp_path, monkeypatch
):
    hub, cache = (copied / WAN).rename(tmp_path / "hub"), tmp_path / "cache"
    (hub / "transformer").mkdir()
    (hub / "transformer/diffusion_pytorch_model.safetensors").touch()
    whole = hub / "text_encoder/model.safetensors"
    weights = load_file(whole)
    places = {name: f"model-{n % 2}-of-2.safetensors" for n, name in enumerate(weights)}
    for shard in set(places.values()):
        part = {name: each for name, each in weights.items() if places[name] == shard}
        save_file(part, whole.with_name(shard))
    whole.with_name(f"{whole.name}.index.json").write_text(json.dumps({"weight_map": places}))
    whole.unlink()
    with editing_json(copied / "config.json") as config:
        config["tokenizer_model_id"] = str(hub / "tokenizer")

    def snapshot(name, allow_patterns):
        assert name == WAN
        for path in (path for pattern in allow_patterns for path in hub.glob(pattern)):
            (cache / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, cache / path.parent.name)
        return cache

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    assert_loads_the_same(copied, plain)
    assert {path.name for path in cache.iterdir()} == {"text_encoder", "vae"}
    monkeypatch.setattr(huggingface_hub, "snapshot_download", mock.Mock(side_effect=OSError))
    with pytest.raises(actuon.Error, match=f"cannot get the text_encoder of {WAN}; put a copy at"):
        Original(copied)


def test_a_faulty_part_of_wan_is_refused_by_name(copied):
    path = copied / WAN / "vae/diffusion_pytorch_model.safetensors"
    with editing_tensors(path) as weights:
        del weights["quant_conv.bias"]
    with pytest.raises(actuon.Error, match=r"vae: expected the weights .*: quant_conv.bias$"):
        Original(copied)
    path.unlink()
    with pytest.raises(actuon.Error, match=f"expected vae/{path.name} in"):
        Original(copied)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("num_inference_steps", 0),
        ("n_action_steps", 0),
        ("load_text_encoder", False),
        ("tiled", True),
        ("rand_device", "cuda"),
        ("prompt_template", "{task} {task}"),
        ("prompt_template", "{task!r}"),
        ("prompt_template", "{task} {{state}}"),
        ("prompt_template", "go"),
    ],
)
def test_a_setting_that_a_bundle_cannot_serve_is_refused_by_name(copied, output, setting, value):
    with editing_json(copied / "config.json") as config:
        config[setting] = value
    with pytest.raises(actuon.Error, match=f"^{setting}: expected"):
        export_policy(copied, output)


def test_a_camera_that_lerobot_would_not_read_and_a_toggle_of_no_joint_are_refused(copied, output):
    with editing_json(copied / POSTPROCESSOR) as pipeline:
        toggle = {"toggle_dimensions": [6]}
        pipeline["steps"].append(
            {"registry_name": "fastwam_action_toggle_processor", "config": toggle}
        )
    with pytest.raises(actuon.Error, match=r"toggle_dimensions: expected -6 to 5, got \[6\]"):
        export_policy(copied, output)
    config = copied / "config.json"
    config.write_text(config.read_text().replace("observation.images.", "observation.image_"))
    with pytest.raises(actuon.Error, match="expected a camera named observation.images.NAME"):
        export_policy(copied, output)


@pytest.mark.full
def test_the_standard_case_has_the_published_numbers_of_weights(tmp_path):
    case = CASES["fastwam"]
    case.save_backbone(tmp_path)
    with without_weights():
        model = find_recipe("fastwam")(case.make_config(), Pretrained(tmp_path)).make_policy().model
    parts = (model.mot, model.text_encoder, model.vae)
    millions = [round(sum(map(torch.numel, part.parameters())) / 1e6) for part in parts]
    assert millions == [6021, 5681, 150]
