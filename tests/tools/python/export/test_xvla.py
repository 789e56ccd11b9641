"""What is X-VLA's own. test_text_policies.py compares its actions with LeRobot's."""

import dataclasses
import re

import pytest
import torch
from safetensors.torch import load_file, save_file

import actuon
from actuon.export import export_policy
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint
from tests.tools.python.export.helpers import LIMIT, STATE
from tests.tools.python.export.text_policies import FIXED_TASK, Exported, Variant

REDUCED = CASES["xvla-reduced"]

# From the names of `transformers` back to those of Florence-2's first code.
FIRST_NAMES = {
    r"(convs\.\d)\.conv\.": r"\1.proj.",
    r"(_block\.conv\d)\.": r"\1.fn.dw.",
    r"((window|channel)_attn)\.": r"\1.fn.",
    r"spatial_block\.norm1": "spatial_block.window_attn.norm",
    r"channel_block\.norm1": "channel_block.channel_attn.norm",
    r"_block\.ffn\.": "_block.ffn.fn.net.",
    r"_block\.norm2": "_block.ffn.norm",
    r"multi_modal_projector\.": "",
    "image_position_embed": "image_pos_embed",
    r"image_projection\.weight": "image_projection",
    r"language_model\.": "language_model.model.",
}


def changed(**settings):
    return dataclasses.replace(REDUCED, settings=REDUCED.settings | settings)


def test_weights_in_the_layout_of_florences_first_code_are_read(tmp_path):
    make_checkpoint(REDUCED, tmp_path)
    expected = Original(tmp_path).policy.state_dict()
    saved = {"model.vlm.language_model.final_logits_bias": torch.zeros(1, 640)}
    for name, tensor in load_file(tmp_path / "model.safetensors").items():
        for pattern, replacement in FIRST_NAMES.items():
            name = re.sub(pattern, replacement, name)
        saved[name] = (tensor.T if name.endswith("image_projection") else tensor).contiguous()
    assert sum(name not in expected for name in saved) > 60
    save_file({name: each.clone() for name, each in saved.items()}, tmp_path / "first")
    (tmp_path / "first").replace(tmp_path / "model.safetensors")

    loaded = Original(tmp_path).policy.state_dict()
    assert all(loaded[name].equal(tensor) for name, tensor in expected.items())


def test_the_other_domains_weights_are_left_out(tmp_path):
    sizes = []
    for domains in (5, 60):
        checkpoint, bundle = tmp_path / str(domains), tmp_path / f"{domains}.actuon"
        make_checkpoint(changed(num_domains=domains, use_hetero_proj=True, depth=1), checkpoint)
        export_policy(checkpoint, bundle)
        sizes.append(((checkpoint / "model.safetensors").stat().st_size, bundle.stat().st_size))
    (few_saved, few), (many_saved, many) = sizes
    assert many_saved > few_saved + 4_000_000
    assert abs(many - few) <= 4096


def test_without_padding_it_takes_only_a_fixed_task(tmp_path):
    case = Exported(Variant(changed(pad_language_to="longest"), {"task": FIXED_TASK}), tmp_path)
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT
    with pytest.raises(actuon.Error, match=r"expected padding to max_length.*--task"):
        Original(case.checkpoint)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"action_mode": "joint"', '"action_mode": "ee6d"', "14 joints.*ee6d, which gives 20"),
        ('"domain_feature_key": null', f'"domain_feature_key": "{STATE}"', "one domain's weights"),
    ],
)
def test_a_setting_that_a_bundle_cannot_follow_is_refused(tmp_path, old, new, cause):
    make_checkpoint(REDUCED, tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(actuon.Error, match=cause):
        Original(tmp_path)
