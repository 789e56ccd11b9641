"""Each saved tensor has one place in the policy, whichever wrappers its name has."""

import functools
import re
import shutil
from pathlib import Path

import pytest
import torch

import actuon
from actuon.export import export_policy
from actuon.export.draws import recording
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from actuon.export.weight_places import Saved, placed
from tests.tools.python.export.helpers import LIMIT, editing_json, editing_tensors
from tests.tools.python.export.saved_weights import HEAD, WEIGHTS, assert_same_weights, loaded
from tests.tools.python.export.text_policies import TYPES, TextLeRobot


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @functools.cache
    def make(name):
        folder = tmp_path_factory.mktemp(name)
        make_checkpoint(CASES[f"{name}-reduced"], folder)
        return folder

    return make


def renamed(source, folder, pattern, replacement):
    shutil.copytree(source, folder)
    with editing_tensors(folder / WEIGHTS) as weights:
        changed = {re.sub(pattern, replacement, name, count=1): t for name, t in weights.items()}
        assert changed.keys() != weights.keys()
        weights.clear()
        weights.update(changed)
    return folder


# The towers of X-VLA, Evo-1 and MolmoAct2 have no wrapper to lose or to repeat.
@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        (name, *change)
        for name in TYPES
        for change in [(r"(vision|text)_model\.", ""), (r"(vision_model\.)", r"\1\1")]
        if name not in ("xvla", "evo1", "molmoact2")
    ]
    + [(name, "^", "_orig_mod.") for name in TYPES],
)
def test_a_wrapper_in_a_name_makes_no_difference(saved, tmp_path, name, pattern, replacement):
    lines = []
    weights = loaded(renamed(saved(name), tmp_path / "other", pattern, replacement), lines.append)
    assert_same_weights(weights, loaded(saved(name)))
    if pattern != "^":
        assert any("is taken as" in line for line in lines)


def test_siglip_without_its_wrapper_gives_the_actions_of_lerobot_with_it(saved, tmp_path, output):
    export_policy(renamed(saved("pi0"), tmp_path / "flat", r"vision_model\.", ""), output)
    lerobot = TextLeRobot(saved("pi0"), tmp_path / "lerobot")
    lerobot.task, seen = "fold it", make_observation(CASES["pi0-reduced"], 5)
    with recording() as noise:
        expected = lerobot.predict_chunk(seen)
    with actuon.Policy(output, backend="cpu") as policy:
        policy.reset(task=lerobot.task)
        assert lerobot.distance(policy.predict_chunk(seen, noise), expected) <= LIMIT


def test_weights_need_not_have_been_compiled_as_the_configuration_says(saved, tmp_path):
    expected = loaded(saved("diffusion"))
    compiled = renamed(saved("diffusion"), tmp_path / "compiled", r"unet\.", "unet._orig_mod.")
    assert_same_weights(loaded(compiled), expected)
    plain = shutil.copytree(saved("diffusion"), tmp_path / "plain")
    with editing_json(plain / "config.json") as config:
        config["compile_model"] = True
    weights = {name.replace("_orig_mod.", ""): each for name, each in loaded(plain).items()}
    assert_same_weights(weights, expected)


@pytest.mark.parametrize("name", ["pi05", "multi_task_dit"])
def test_a_weight_under_both_names_is_refused(saved, tmp_path, name):
    folder = shutil.copytree(saved(name), tmp_path / "both")
    with editing_tensors(folder / WEIGHTS) as weights:
        wrapped = next(name for name in weights if "vision_model." in name)
        weights[wrapped.replace("vision_model.", "")] = weights[wrapped] + 1
    with pytest.raises(actuon.Error, match=f"expected one tensor for {wrapped}, found"):
        loaded(folder)


def place(tensors, expected):
    names = {name: name for name in tensors}
    return placed(Saved(Path(WEIGHTS), tensors, names, "config.json", "Cure"), expected, print)


def test_a_weight_that_fits_two_towers_is_refused():
    towers = {"vision_model.norm": torch.zeros(2), "text_model.norm": torch.zeros(2)}
    with pytest.raises(actuon.Error, match="one place for norm, found text_model.norm, vision_"):
        place({"norm": torch.ones(2), "text_model.norm": torch.ones(2)}, towers)


def test_one_towers_weight_is_not_given_to_the_other():
    with pytest.raises(actuon.Error, match="has no place for: text_model.norm"):
        place({"text_model.norm": torch.ones(2)}, {"vision_model.norm": torch.zeros(2)})


def test_the_names_of_a_shared_weight_must_agree():
    shared = dict.fromkeys(("embedding", "head"), torch.zeros(2))
    (weight,) = place({"embedding": torch.ones(2), "head": torch.ones(2)}, shared).values()
    assert weight.tolist() == [1, 1]
    with pytest.raises(actuon.Error, match="same values in embedding and head"):
        place({"embedding": torch.ones(2), "head": -torch.ones(2)}, shared)


def test_a_renamed_weight_is_refused_with_its_likely_name(tiny_checkpoint, tmp_path):
    folder = renamed(tiny_checkpoint, tmp_path / "other", r"(decoder.*)\.norm(\d)", r"\1.ln\2")
    layer = "model.decoder.layers.0"
    with pytest.raises(actuon.Error, match=f"{layer}.ln1.bias is probably {layer}.norm1.bias"):
        loaded(folder)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_a_quantised_weight_is_not_taken_at_face_value(checkpoint, dtype):
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        weights[HEAD] = (100 * weights[HEAD]).to(dtype)
    with pytest.raises(actuon.Error, match=f"{HEAD}: expected floats of 16 bits or more"):
        loaded(checkpoint)


def test_a_weight_that_lerobot_passes_over_is_reported(saved, tmp_path):
    folder, lines = shutil.copytree(saved("pi05"), tmp_path / "pi05"), []
    with editing_tensors(folder / WEIGHTS) as weights:
        weights["state_proj.weight"] = torch.ones(2)
    loaded(folder, lines.append)
    assert any("leaves them out: state_proj.weight" in line for line in lines)
