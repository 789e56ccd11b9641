"""A PEFT adapter is merged, and gives the actions of LeRobot with that adapter unmerged."""

import contextlib
import dataclasses
import math
import os
import shutil
import warnings

import peft
import pytest
import torch
from lerobot.configs.default import PeftConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from peft.tuners import lora
from tools.examples.demo import backbone

import actuon
from actuon.export import export_policy
from actuon.export.draws import recording, supplying
from actuon.export.locating import locate
from actuon.export.original import Original
from actuon.export.packed import Packed
from actuon.export.standard_cases import CASES, Case, make_checkpoint, make_observation
from actuon.export.weight_files import unchanged
from tests.tools.python.export.helpers import (
    LIMIT,
    TINY,
    LeRobot,
    editing_json,
    editing_tensors,
    small,
)
from tests.tools.python.export.mock_hub import no_network, serving
from tests.tools.python.export.saved_weights import (
    HEAD,
    WEIGHTS,
    assert_same_weights,
    loaded,
    shard,
)
from tests.tools.python.export.small_policies import changed
from tests.tools.python.export.test_weights import convert
from tests.tools.python.export.text_policies import TextLeRobot

SETTINGS, ADAPTER = "adapter_config.json", "adapter_model.safetensors"
LINEAR = ["linear1", "linear2", "action_head"]
FACTOR = "base_model.model.model.action_head.lora_B.weight"

backbone.register()


def lerobot_of(base, scratch):
    if not any(base.glob("stand-in-*")):
        return LeRobot(base)
    lerobot = TextLeRobot(base, scratch)
    lerobot.task = "fold it"
    return lerobot


def train(base, folder, size=0.1, **settings):
    """Saves an adapter as `lerobot-train` does. Each trained tensor moves by about `size`."""
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns(WEIGHTS))
    policy = lerobot_of(base, folder.with_name("training")).policy
    policy.config.pretrained_path = base
    flags = dataclasses.asdict(PeftConfig(r=3, lora_alpha=5)) | settings
    with torch.random.fork_rng(devices=[]), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.manual_seed(0)
        model = policy.wrap_with_peft(peft_cli_overrides=flags)
        for weight in model.parameters():
            if weight.requires_grad:
                weight.add_(torch.randn_like(weight), alpha=size)
        model.save_pretrained(folder)
    model.config.save_pretrained(folder)
    return folder


class Unmerged:
    """LeRobot's chunk with the adapter, loaded as `make_policy` does. It is not the base's."""

    def __init__(self, case, base, adapter):
        self.lerobot = lerobot = lerobot_of(base, adapter.with_name("lerobot"))
        self.seen, self.task = make_observation(case, 5), getattr(lerobot, "task", None)
        with recording() as self.noise:
            plain = self._actions(lerobot)
        lerobot.policy = peft.PeftModel.from_pretrained(lerobot.policy, adapter).eval()
        with supplying(self.noise):
            self.actions = self._actions(lerobot)
        assert lerobot.distance(self.actions, plain) > 100 * LIMIT

    def assert_matches_policy(self, original):
        original.task = self.task
        with supplying(self.noise):
            assert self.lerobot.distance(self._actions(original), self.actions) <= LIMIT

    def assert_matches_bundle(self, bundle):
        with actuon.Policy(bundle, backend="cpu") as policy:
            policy.reset(task=self.task)
            assert self.lerobot.distance(policy.step(self.seen, self.noise), self.actions) <= LIMIT

    def _actions(self, policy):
        policy.reset()
        return policy.step(self.seen)


@pytest.fixture(scope="module")
def tiny_adapter(tiny_checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter") / "adapter"
    return train(tiny_checkpoint, folder, target_modules=LINEAR)


@pytest.fixture
def adapter(tiny_adapter, tmp_path):
    """A copy that the test may change."""
    return shutil.copytree(tiny_adapter, tmp_path / "outputs/train/lora")


@pytest.fixture(autouse=True)
def offline(request, monkeypatch):
    with contextlib.nullcontext() if "hub" in request.fixturenames else no_network(monkeypatch):
        yield


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path / "home") as server:
        yield server


def change(adapter, **settings):
    with editing_json(adapter / SETTINGS) as config:
        config.update(settings)


def refusal(folder):
    with pytest.raises(actuon.Error) as raised:
        loaded(folder)
    return str(raised.value)


def said(folder):
    lines = []
    loaded(folder, lines.append)
    return "\n".join(lines)


CAMERA = Case({"top": (32, 40)}, joints=3, settings=small(vision_backbone=backbone.NAME))
EXPORTED = {
    "act, attention, convolutions, a whole module": (
        CAMERA,
        {
            "target_modules": ["multihead_attn", "conv2", "encoder_img_feat_input_proj", "linear1"],
            "full_training_modules": ["action_head"],
        },
    ),
    "smolvla, LeRobot's targets": (CASES["smolvla-reduced"], {}),
}


@pytest.mark.parametrize("name", EXPORTED)
def test_a_bundle_gives_the_actions_of_the_unmerged_adapter(name, tmp_path, output):
    case, settings = EXPORTED[name]
    make_checkpoint(case, tmp_path / "base")
    convert(tmp_path / "base", torch.bfloat16)
    adapter = train(tmp_path / "base", tmp_path / "adapter", **settings)
    export_policy(adapter, output)
    Unmerged(case, tmp_path / "base", adapter).assert_matches_bundle(output)


KINDS = {
    "LoRA": {},
    "dropout": {"lora_dropout": 0.5},
    "rsLoRA": {"use_rslora": True},
    "DoRA": {"use_dora": True},
    "patterns": {"rank_pattern": {"linear1": 5}, "alpha_pattern": {"decoder.*linear2": 11}},
    "excluded": {"exclude_modules": ".*encoder.*"},
    "own bias": {"lora_bias": True},
    "adapted biases": {"bias": "lora_only"},
    "all biases": {"bias": "all"},
    "Gaussian start": {"init_type": "gaussian"},
    "orthogonal start": {"init_type": "orthogonal", "r": 4},
    "attention": {"target_modules": ["self_attn", "multihead_attn"]},
    # Attention reads the weight of its `out_proj`, and ACT that of its embedding.
    "all linear layers": {"target_modules": "all-linear"},
    "a layer that is never called": {"target_modules": ["decoder_pos_embed", "action_head"]},
    "whole modules": {"full_training_modules": ["decoder", "encoder_1d_feature_pos_embed"]},
    "MiSS": {"method_type": "MISS", "lora_alpha": None, "r": 2},
    "MiSS, bat": {"method_type": "MISS", "lora_alpha": None, "r": 2, "init_type": "bat"}
    | {"target_modules": ["linear1", "linear2"]},
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_adapter_is_merged_as_peft_runs_it(kind, dtype, checkpoint, tmp_path):
    convert(checkpoint, dtype)
    adapter = train(checkpoint, tmp_path / "adapter", **{"target_modules": LINEAR} | KINDS[kind])
    Unmerged(TINY, checkpoint, adapter).assert_matches_policy(Original(adapter, mapped=True))


EVERYWHERE = {"target_modules": "all-linear", "size": 0.03}
POLICIES = {
    "pi0": {},
    "pi05": {"target_modules": r".*(_proj|embed_tokens|dense|fc1|patch_embedding)", "size": 0.03},
    "multi_task_dit": EVERYWHERE,
    "diffusion": {"target_modules": r".*unet.*(block\.0|cond_encoder\.1)", "size": 0.03},
    "vqbet": EVERYWHERE,
    "tdmpc": EVERYWHERE,
    "gaussian_actor": EVERYWHERE,
}


@pytest.mark.parametrize("name", POLICIES)
def test_each_policy_takes_an_adapter(name, tmp_path):
    case = CASES[f"{name}-reduced"]
    if name in ("diffusion", "vqbet"):
        case = changed(name, vision_backbone=backbone.NAME)
    make_checkpoint(case, tmp_path / "base")
    adapter = train(tmp_path / "base", tmp_path / "adapter", **POLICIES[name])
    Unmerged(case, tmp_path / "base", adapter).assert_matches_policy(Original(adapter, mapped=True))


def test_an_adapter_exports_with_int8_weights(adapter, tiny_checkpoint, output):
    export_policy(adapter, output, weights="int8")
    unmerged = Unmerged(TINY, tiny_checkpoint, adapter)
    with actuon.Policy(output, backend="cpu") as policy:
        assert unmerged.lerobot.distance(policy.step(unmerged.seen), unmerged.actions) < 0.1


def test_an_adapter_from_siglip_without_its_wrapper_finds_its_layers(tmp_path):
    make_checkpoint(CASES["pi0-reduced"], tmp_path / "base")
    adapter = train(tmp_path / "base", tmp_path / "adapter", target_modules=["fc1"])
    expected = loaded(adapter)
    with editing_tensors(adapter / ADAPTER) as tensors:
        for name in list(tensors):
            assert "vision_model." in name
            tensors[name.replace("vision_model.", "")] = tensors.pop(name)
    assert_same_weights(loaded(adapter), expected)
    change(adapter, alpha_pattern={"vision_tower.encoder.layers.0.mlp.fc1": 9})
    assert "alpha_pattern: expected none" in refusal(adapter)


def test_no_matrix_of_a_merged_policy_is_in_memory_that_no_file_backs(checkpoint, tmp_path):
    convert(checkpoint, torch.bfloat16)
    adapter = train(checkpoint, tmp_path / "adapter", target_modules="all-linear")
    matrices = [w for w in Original(adapter, mapped=True).policy.parameters() if w.ndim > 1]
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        bounds = [line.split()[0].split("-") for line in maps if line.split()[4] != "0"]
    assert {isinstance(matrix, Packed) for matrix in matrices} == {True, False}
    for matrix in matrices:
        address = getattr(matrix, "elements", matrix).data_ptr()
        assert any(int(start, 16) <= address < int(end, 16) for start, end in bounds)


@pytest.mark.parametrize("factor", [0, 0.98])
def test_a_wrong_merge_leaves_no_bundle(adapter, output, monkeypatch, factor):
    right = lora.Linear.get_delta_weight
    monkeypatch.setattr(lora.Linear, "get_delta_weight", lambda *given: factor * right(*given))
    with pytest.raises(actuon.Error, match="merging the adapter in .* moves an action by"):
        export_policy(adapter, output)
    assert list(output.parent.iterdir()) == []


def test_an_untrained_adapter_is_warned_of(adapter, tiny_checkpoint, tmp_path):
    untrained = train(tiny_checkpoint, tmp_path / "untrained", size=0, target_modules=LINEAR)
    assert "Warning: the merged layers equal the base's" in said(untrained)
    assert "Warning" not in said(adapter)


@pytest.mark.parametrize(
    ("name", "tensor", "cause"),
    [
        (
            FACTOR,
            None,
            "lacks weights that adapter_config.json calls for: model.action_head.lora_B",
        ),
        (FACTOR.replace("action_head", "gone"), torch.ones(3, 3), "has no place for"),
        (f"base_model.model.{HEAD}", torch.ones(3, 36), "has no place for"),
        (FACTOR, torch.ones(3, 4), "expected shape [3, 3], got [3, 4]"),
        (FACTOR, torch.full((3, 3), math.nan), "NaN"),
    ],
    ids=["missing", "of no layer", "of no whole module", "misshapen", "NaN"],
)
def test_a_faulty_tensor_of_an_adapter_is_named(adapter, name, tensor, cause):
    with editing_tensors(adapter / ADAPTER) as tensors:
        tensors.pop(name, None)
        if tensor is not None:
            tensors[name] = tensor
    message = refusal(adapter)
    assert ADAPTER in message
    assert name.removeprefix("base_model.model.") in message
    assert cause in message


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("peft_type", "PREFIX_TUNING"),
        ("init_lora_weights", "pissa"),
        ("init_lora_weights", "olora"),
        ("alora_invocation_tokens", [1]),
        ("layer_replication", [[0, 1]]),
        ("target_parameters", ["in_proj_weight"]),
        ("of_a_later_peft", True),
    ],
)
def test_a_setting_that_is_not_merged_is_named(adapter, setting, value):
    change(adapter, **{setting: value})
    assert f"{setting}: expected" in refusal(adapter)


def test_targets_that_the_policy_lacks_are_named(adapter):
    change(adapter, target_modules=["q_proj"])
    assert "does not fit this policy" in refusal(adapter)
    assert "q_proj" in refusal(adapter)


@pytest.mark.parametrize("file", [SETTINGS, ADAPTER])
def test_a_missing_file_of_an_adapter_is_named(adapter, file):
    (adapter / file).unlink()
    assert f"found no {file}" in refusal(adapter)


def test_use_peft_chooses_between_an_adapter_and_whole_weights(adapter, tiny_checkpoint):
    merged = loaded(adapter)
    shutil.copy(tiny_checkpoint / WEIGHTS, adapter)
    assert_same_weights(loaded(adapter), merged)
    with editing_json(adapter / "config.json") as config:
        config["use_peft"] = False
    assert_same_weights(loaded(adapter), loaded(tiny_checkpoint))
    assert "Warning: the folder's adapter is not used" in said(adapter)
    (adapter / WEIGHTS).unlink()
    assert_same_weights(loaded(adapter), merged)


def test_weights_that_the_user_merged_export_once_use_peft_is_false(adapter, tiny_checkpoint):
    folder = shutil.copytree(
        adapter, adapter.with_name("merged"), ignore=lambda *_: [SETTINGS, ADAPTER]
    )
    policy = ACTPolicy.from_pretrained(tiny_checkpoint)
    policy.config.use_peft = True
    peft.PeftModel.from_pretrained(policy, adapter).merge_and_unload().save_pretrained(folder)
    assert "already merged, set use_peft to false" in refusal(folder)
    with editing_json(folder / "config.json") as config:
        config["use_peft"] = False
    Unmerged(TINY, tiny_checkpoint, adapter).assert_matches_policy(Original(folder))


def test_weights_saved_from_within_a_peft_model_are_refused(adapter, checkpoint):
    policy = ACTPolicy.from_pretrained(checkpoint)
    peft.PeftModel.from_pretrained(policy, adapter)
    policy.save_pretrained(adapter.with_name("within"))
    assert "saved from within a PEFT model" in refusal(adapter.with_name("within"))


@pytest.mark.parametrize("name", [None, "/absent/base", "outputs/absent/pretrained_model"])
def test_a_base_that_cannot_be_found_names_the_cure(adapter, name):
    change(adapter, base_model_name_or_path=name)
    assert f"Set base_model_name_or_path in {adapter / SETTINGS}" in refusal(adapter)


def test_a_relative_base_is_found_from_where_training_ran_unless_there_are_two(
    adapter, tiny_adapter, tiny_checkpoint, tmp_path, monkeypatch
):
    name = "outputs/train/act/checkpoints/last/pretrained_model"
    change(adapter, base_model_name_or_path=name)
    shutil.copytree(tiny_checkpoint, tmp_path / name)
    assert_same_weights(loaded(adapter), loaded(tiny_adapter))
    assert "Warning: if the base was trained further" in said(adapter)
    shutil.copytree(tiny_checkpoint, tmp_path / "elsewhere" / name)
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert f"may be {tmp_path / 'elsewhere' / name} or {tmp_path / name}" in refusal(adapter)


def test_an_adapter_is_no_base(adapter, tiny_adapter):
    change(adapter, base_model_name_or_path=str(tiny_adapter))
    assert "expected whole weights, found an adapter" in refusal(adapter)


def test_a_base_may_lack_only_the_modules_that_were_trained_whole(checkpoint, tmp_path):
    settings = {"target_modules": ["linear1"], "full_training_modules": ["action_head"]}
    adapter = train(checkpoint, tmp_path / "adapter", **settings)
    expected = {name: weight.clone() for name, weight in loaded(adapter).items()}
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        del weights[HEAD]
    assert_same_weights(loaded(adapter), expected)
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        del weights["model.decoder.norm.bias"]
    assert "model.decoder.norm.bias. Use the base that the adapter was" in refusal(adapter)


def test_a_change_to_the_base_or_the_adapter_is_noticed(adapter, checkpoint):
    change(adapter, base_model_name_or_path=str(checkpoint))
    for path in (checkpoint / WEIGHTS, adapter / ADAPTER):
        with pytest.raises(actuon.Error, match=f"{path} changed"), unchanged(adapter):
            loaded(adapter)
            os.utime(path, ns=(0, 0))


def test_an_adapter_on_the_hub_takes_its_revision_of_an_old_sharded_base(
    hub, adapter, tiny_adapter, checkpoint, tmp_path
):
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        weights["normalize_inputs.buffer_observation_state.mean"] = torch.full((3,), math.inf)
    shard(checkpoint)
    hub.publish("owner/base", checkpoint, "v1")
    make_checkpoint(TINY, tmp_path / "newer", seed=1)
    hub.publish("owner/base", tmp_path / "newer")
    change(adapter, base_model_name_or_path="owner/base", revision="v1")
    (adapter / WEIGHTS).write_text("of an earlier run")
    hub.publish("owner/lora", adapter)
    assert_same_weights(loaded(locate("owner/lora", None, print)), loaded(tiny_adapter))
    assert WEIGHTS not in hub.downloaded
    assert not list(hub.cache.glob("models--owner--base/snapshots/*/policy_*"))
