"""Hub ids, through the Hub's real client and a server on this machine."""

import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

import actuon
from actuon.export import export_policy
from actuon.export.locating import locate
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint
from tests.tools.python.export.helpers import TINY, editing_json
from tests.tools.python.export.mock_hub import serving
from tests.tools.python.export.saved_weights import WEIGHTS, assert_acts_as, shard

NAME = "owner/act"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path / "home") as server:
        yield server


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    make_checkpoint(TINY, folder, seed=1)
    return folder


@pytest.fixture
def run(tiny_checkpoint, other, tmp_path):
    """As training with `save_checkpoint_to_hub` leaves a repository."""
    for step, source in {"900000": tiny_checkpoint, "1000000": other}.items():
        folder = tmp_path / "run/checkpoints" / step
        shutil.copytree(source, folder / "pretrained_model")
        (folder / "training_state").mkdir()
        (folder / "training_state/optimizer_state.safetensors").write_text(step)
    return tmp_path / "run"


def fetched(name=NAME, revision=None):
    """The weights' bytes, and the progress."""
    lines = []
    return (locate(name, revision, lines.append) / WEIGHTS).read_bytes(), "\n".join(lines)


def weights_in(folder):
    return (folder / WEIGHTS).read_bytes()


def refusal(name=NAME, revision=None):
    with pytest.raises(actuon.Error) as raised:
        fetched(name, revision)
    return str(raised.value)


def test_the_program_exports_a_revision_from_the_hub_that_the_environment_names(
    hub, tiny_checkpoint, other, output
):
    hub.publish(NAME, tiny_checkpoint)
    commit = hub.publish(NAME, other, "v2")
    program = Path(sys.executable).with_name("actuon-export")
    command = [program, f"--policy.path={NAME}@v2", f"--output={output}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert commit in result.stdout
    assert_acts_as(output, other)


def test_a_revision_is_a_branch_a_tag_or_a_commit(hub, tiny_checkpoint, other):
    hub.publish(NAME, tiny_checkpoint)
    commit = hub.publish(NAME, other, "refs/pr/3")
    assert fetched()[0] == weights_in(tiny_checkpoint)
    for given in [(NAME, "refs/pr/3"), (f"{NAME}@refs/pr/3", None), (f"{NAME}@{commit}", commit)]:
        assert fetched(*given)[0] == weights_in(other)
    assert "has no revision v9" in refusal(revision="v9")
    assert "expected one revision, got main and v9" in refusal(f"{NAME}@main", "v9")


def test_only_what_export_reads_is_downloaded_and_only_once(hub, checkpoint, run):
    shard(checkpoint)
    needed = sorted(path.name for path in checkpoint.iterdir())
    shutil.copytree(run, checkpoint, dirs_exist_ok=True)
    for name in ("README.md", "replay.mp4", "model.pt", "model_ema.safetensors"):
        (checkpoint / name).write_text(name)
    hub.publish(NAME, checkpoint)
    lines = []
    for _ in range(2):
        folder = locate(NAME, None, lines.append)
    assert sorted(path.name for path in folder.iterdir()) == needed
    assert len(hub.downloaded) == len(set(hub.downloaded)) <= len(needed)
    assert any("not one of the steps" in line for line in lines)


def test_a_tokenizer_within_the_repository_comes_too(hub, tmp_path):
    make_checkpoint(CASES["smolvla-reduced"], tmp_path / "smolvla")
    (tmp_path / "smolvla/stand-in-smolvlm" / WEIGHTS).write_text("a backbone's weights")
    hub.publish(NAME, tmp_path / "smolvla")
    assert Original(locate(NAME, None, print)).prompting is not None
    assert f"stand-in-smolvlm/{WEIGHTS}" not in hub.downloaded


def test_of_a_training_run_the_highest_step_alone_is_downloaded(hub, run, other):
    hub.publish(NAME, run)
    weights, said = fetched()
    assert weights == weights_in(other)
    assert "step 1000000, the highest" in said
    assert all(name.startswith("checkpoints/1000000/pretrained_model/") for name in hub.downloaded)


def test_a_steps_tag_gives_that_step_and_not_the_model_at_the_root(
    hub, run, tiny_checkpoint, other
):
    hub.publish(NAME, shutil.copytree(other, run, dirs_exist_ok=True), "900000")
    assert fetched(revision="900000")[0] == weights_in(tiny_checkpoint)


def test_the_cache_serves_an_export_with_no_network(hub, run, other, output, monkeypatch):
    commit = hub.publish(NAME, run, "v2")
    fetched(revision="v2")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    requests, lines = hub.requests, []
    export_policy(NAME, output, revision="v2", progress=lines.append)
    assert any(f"commit {commit} from the cache" in line for line in lines)
    assert_acts_as(output, other)
    assert fetched(revision=commit)[0] == weights_in(other)
    assert "not in the cache either" in refusal(revision="main")
    assert hub.requests == requests


def test_a_cache_that_lerobot_filled_serves_while_the_hub_is_down(hub, other):
    hub.publish(NAME, other)
    for path in other.iterdir():
        huggingface_hub.hf_hub_download(NAME, path.name)
    hub.is_down = True
    weights, said = fetched()
    assert weights == weights_in(other)
    assert "503" in said


def test_a_model_that_the_hub_withholds_names_the_cure(hub):
    hub.gated.add("owner/gated")
    assert "accept its terms" in refusal("owner/gated")
    assert "owner/absent is no folder" in refusal("owner/absent")
    assert "if it is private, run `hf auth login`" in refusal("owner/absent")


def test_another_kind_of_model_is_refused_before_its_weights_are_downloaded(hub, checkpoint):
    with editing_json(checkpoint / "config.json") as config:
        config["type"] = "no_such_policy"
    hub.publish(NAME, checkpoint)
    assert "no_such_policy" in refusal()
    assert WEIGHTS not in hub.downloaded


def test_a_pickle_is_refused_and_not_downloaded(hub, checkpoint):
    (checkpoint / WEIGHTS).rename(checkpoint / "pytorch_model.bin")
    hub.publish(NAME, checkpoint)
    assert "found pytorch_model.bin. Export does not read pickles" in refusal()
    assert "pytorch_model.bin" not in hub.downloaded


def test_checkpoints_in_other_folders_are_listed(hub, checkpoint, tmp_path):
    for name in ("left", "right"):
        shutil.copytree(checkpoint, tmp_path / "many" / name)
    hub.publish(NAME, tmp_path / "many")
    assert "found left/config.json, right/config.json" in refusal()
