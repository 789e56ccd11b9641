"""A checkpoint on this machine is found from whichever of its folders or files a user names."""

import dataclasses
import shutil

import pytest
import torch
from lerobot.common.train_utils import save_training_step, update_last_checkpoint
from tools.examples.demo import backbone

import actuon
from actuon.export import export_policy
from actuon.export.locating import locate
from actuon.export.standard_cases import CASES, Case, make_checkpoint
from tests.tools.python.export.helpers import (
    INPUT_STATISTICS,
    POSTPROCESSOR,
    PREPROCESSOR,
    TINY,
    editing_json,
    small,
)
from tests.tools.python.export.mock_hub import no_network
from tests.tools.python.export.saved_weights import assert_acts_as, assert_same_weights, loaded

# In the order of their names, the first would be the last.
EARLY, LATE = "checkpoints/900000", "checkpoints/1000000"
MODEL = "pretrained_model"

backbone.register()


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    with no_network(monkeypatch):
        yield


@pytest.fixture
def run(tiny_checkpoint, tmp_path):
    folder = tmp_path / "train/act"
    for step in (folder / EARLY, folder / LATE):
        shutil.copytree(tiny_checkpoint, step / MODEL)
        (step / "training_state").mkdir()
        save_training_step(int(step.name), step / "training_state")
        update_last_checkpoint(step)
    return folder


def found(path, revision=None):
    lines = []
    return locate(str(path), revision, lines.append), "\n".join(lines)


def refusal(path, revision=None):
    with pytest.raises(actuon.Error) as raised:
        found(path, revision)
    return str(raised.value)


def test_a_training_run_exports_its_last_step_and_says_so(run, output):
    make_checkpoint(TINY, run / LATE / MODEL, seed=1)
    lines = []
    export_policy(run, output, progress=lines.append)
    assert any("`last`, step 1000000" in line for line in lines)
    assert_acts_as(output, run / LATE / MODEL)


LAST_BY = ["", "checkpoints", "checkpoints/last", f"checkpoints/last/{MODEL}"]


@pytest.mark.parametrize("within", LAST_BY)
def test_each_folder_of_a_run_leads_to_the_step_itself_and_not_through_the_link(run, within):
    folder, said = found(run / within)
    assert folder == run / LATE / MODEL
    assert "step 1000000" in said


@pytest.mark.parametrize(
    "within", ["", MODEL, f"{MODEL}/config.json", f"{MODEL}/model.safetensors"]
)
def test_a_step_that_is_named_is_taken(run, within):
    assert found(run / EARLY / within)[0] == run / EARLY / MODEL


def test_a_tilde_is_the_home_folder(run, monkeypatch):
    monkeypatch.setenv("HOME", str(run.parent))
    assert found("~/act")[0] == run / LATE / MODEL


def test_a_local_folder_is_not_taken_for_a_hub_id(run, monkeypatch):
    monkeypatch.chdir(run.parent.parent)
    assert found("train/act")[0] == run / LATE / MODEL
    monkeypatch.chdir(run)
    (run / "checkpoints/last").unlink()
    assert found("checkpoints/last")[0] == run / LATE / MODEL


@pytest.mark.parametrize("within", LAST_BY)
@pytest.mark.parametrize("form", ["link to another machine", "file"])
def test_a_link_that_a_copy_has_broken_still_names_its_step(run, form, within):
    last = run / "checkpoints/last"
    last.unlink()
    if form == "file":
        last.write_text("900000")
    else:
        last.symlink_to(run.parent / "absent/checkpoints/900000")
    folder, said = found(run / within)
    assert folder == run / EARLY / MODEL
    assert "Warning: step 1000000 is later" in said


def test_a_link_that_was_copied_as_a_folder_has_the_step_of_its_training_state(run):
    last = run / "checkpoints/last"
    last.unlink()
    (run / LATE).rename(last)
    folder, said = found(run)
    assert folder == last / MODEL
    assert "step 1000000" in said
    assert "Warning" not in said


@pytest.mark.parametrize("within", LAST_BY)
def test_without_the_link_the_highest_step_is_taken(run, within):
    (run / "checkpoints/last").unlink()
    folder, said = found(run / within)
    assert folder == run / LATE / MODEL
    assert "step 1000000, the highest" in said


def test_no_earlier_step_stands_in_for_a_last_one_that_is_gone(run):
    shutil.rmtree(run / LATE)
    assert "stands for step 1000000, which is not there" in refusal(run)
    assert refusal(run).endswith("found 900000")


def test_a_folder_of_runs_lists_them(run):
    shutil.copytree(run, run.with_name("other"))
    assert refusal(run.parent).endswith(f"try {run}, {run.with_name('other')}")


def test_a_training_state_points_to_its_step(run):
    assert refusal(run / LATE / "training_state").endswith(f"try {run / LATE}")


def test_a_run_that_has_saved_nothing_says_so(tmp_path):
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    assert "has saved no step" in refusal(tmp_path / "run")


def test_a_dataset_is_told_from_a_checkpoint(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text("{}")
    assert "found a dataset" in refusal(tmp_path)


def test_a_revision_with_a_local_folder_is_refused(checkpoint):
    assert "expected no revision with a local folder, got v2" in refusal(checkpoint, "v2")
    assert "expected no revision with a local folder, got v2" in refusal(f"{checkpoint}@v2")


def test_an_at_sign_may_be_part_of_a_folders_name(checkpoint):
    other = shutil.copytree(checkpoint, f"{checkpoint}@v2")
    assert str(found(other)[0]) == other


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("best.pt", "does not read pickles"),
        ("model_ema.safetensors", "a file that export would not read"),
        ("../run.zip", "If it is an archive, unpack it"),
    ],
)
def test_another_file_does_not_stand_for_the_weights_beside_it(checkpoint, name, cause):
    (checkpoint / name).touch()
    assert cause in refusal(checkpoint / name)


def test_statistics_that_git_lfs_has_not_fetched_are_named(checkpoint):
    (checkpoint / INPUT_STATISTICS).write_text("version https://git-lfs.github.com/spec/v1\n")
    assert INPUT_STATISTICS in refusal(checkpoint)
    assert "git lfs pull" in refusal(checkpoint)


def test_a_checkpoint_from_a_gpu_needs_neither_one_nor_its_imagenet_weights(
    tmp_path, output, monkeypatch
):
    case = Case({"top": (32, 40)}, joints=3, settings=small(vision_backbone=backbone.NAME))
    make_checkpoint(case, tmp_path / "cpu")
    trained = shutil.copytree(tmp_path / "cpu", tmp_path / "cuda")
    with editing_json(trained / "config.json") as config:
        config.update(device="cuda", use_amp=True)
        config["pretrained_backbone_weights"] = "ResNet18_Weights.IMAGENET1K_V1"
    for file in (PREPROCESSOR, POSTPROCESSOR):
        with editing_json(trained / file) as pipeline:
            (step,) = (s for s in pipeline["steps"] if s["registry_name"] == "device_processor")
            step["config"]["device"] = "cuda"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "empty"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    export_policy(trained, output)
    assert_acts_as(output, tmp_path / "cpu", case)


@pytest.mark.parametrize("name", ["diffusion", "vqbet"])
def test_no_other_policy_fetches_imagenet_weights(name, tmp_path, monkeypatch):
    case = CASES[f"{name}-reduced"]
    settings = case.settings | {"vision_backbone": backbone.NAME, "use_group_norm": False}
    make_checkpoint(dataclasses.replace(case, settings=settings), tmp_path)
    expected = loaded(tmp_path)
    with editing_json(tmp_path / "config.json") as config:
        config.update(device="cuda", pretrained_backbone_weights="ResNet18_Weights.IMAGENET1K_V1")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "empty"))
    assert_same_weights(loaded(tmp_path), expected)
