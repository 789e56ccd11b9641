"""What `--lerobot-dir` writes, and what it leaves alone. The plugin's tests run the folder."""

import json
import os
import shutil
from pathlib import Path

import pytest

import actuon
from actuon.export import export_policy, stages
from actuon.export.cli import main

FILES = ["config.json", "policy.actuon", "policy_postprocessor.json", "policy_preprocessor.json"]


@pytest.fixture
def folder(output):
    return output.with_name("lerobot")


@pytest.fixture
def during_export(monkeypatch, demo_bundle):
    """Makes an export a copy of the demo's bundle, and holds what else is to happen then."""
    events = []

    def run(checkpoint, destination, options, report):
        shutil.copyfile(demo_bundle, destination.bundle)
        for event in events:
            event()

    monkeypatch.setattr(stages, "run", run)
    return events


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_refused_at_once(cause, *arguments, **options):
    with pytest.raises(actuon.Error, match=cause):
        export_policy(*arguments, **options, progress=pytest.fail)


def test_the_folder_alone_can_be_the_output(tiny_checkpoint, folder, capsys):
    assert main([f"--policy.path={tiny_checkpoint}", f"--lerobot-dir={folder}"]) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[-1].startswith(f"Wrote {folder}: ")
    assert ".partial" not in printed
    assert (names(folder.parent), names(folder)) == ([folder.name], FILES)
    assert actuon.Policy(folder / "policy.actuon", "cpu").verify().cases > 0

    config = json.loads((folder / "config.json").read_text())
    trained = json.loads((tiny_checkpoint / "config.json").read_text())
    assert (config["type"], config["device"]) == ("actuon", "cpu")
    for key in ("input_features", "output_features"):
        assert config[key] == trained[key]


@pytest.mark.usefixtures("during_export")
class TestWithAQuickExport:
    def test_an_output_and_the_folder_get_the_same_bundle(self, output, folder, demo_bundle):
        export_policy("checkpoint", output, lerobot_dir=folder)
        bundles = {path.read_bytes() for path in (output, folder / "policy.actuon", demo_bundle)}
        assert len(bundles) == 1

    def test_the_output_may_name_the_folders_own_bundle(self, folder):
        export_policy("checkpoint", folder / "policy.actuon", lerobot_dir=folder)
        assert names(folder) == FILES

    def test_an_empty_folder_and_then_an_earlier_export_are_replaced(self, folder, demo_bundle):
        folder.mkdir()
        export_policy("checkpoint", lerobot_dir=folder)
        (folder / "policy.actuon").write_text("earlier")
        export_policy("checkpoint", lerobot_dir=folder)
        assert (folder / "policy.actuon").read_bytes() == demo_bundle.read_bytes()
        assert names(folder.parent) == [folder.name]

    def test_a_link_stays_and_its_target_is_written(self, folder, tmp_path):
        folder.symlink_to(tmp_path / "target")
        export_policy("checkpoint", lerobot_dir=folder)
        assert folder.is_symlink()
        assert names(tmp_path / "target") == FILES

    def test_a_failed_export_leaves_the_earlier_one(self, folder, during_export):
        export_policy("checkpoint", lerobot_dir=folder)
        before = contents(folder.parent)
        during_export.append(lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            export_policy("checkpoint", lerobot_dir=folder)
        assert (contents(folder.parent), names(folder.parent)) == (before, [folder.name])

    def test_a_failed_swap_puts_the_earlier_one_back(self, folder, monkeypatch):
        export_policy("checkpoint", lerobot_dir=folder)
        before, rename = contents(folder.parent), Path.rename

        def failing(path, target):
            if path.suffix == ".partial":
                raise OSError(28, os.strerror(28))
            return rename(path, target)

        monkeypatch.setattr("actuon.export.output._exchange", lambda first, second: False)
        monkeypatch.setattr(Path, "rename", failing)
        with pytest.raises(actuon.Error, match=f"cannot write {folder}: No space"):
            export_policy("checkpoint", lerobot_dir=folder)
        assert contents(folder.parent) == before

    def test_a_file_that_arrives_during_the_export_is_kept(self, folder, during_export):
        folder.mkdir()
        during_export.append((folder / "notes.txt").touch)
        with pytest.raises(actuon.Error, match="found notes.txt"):
            export_policy("checkpoint", lerobot_dir=folder)
        assert (names(folder.parent), names(folder)) == ([folder.name], ["notes.txt"])

    def test_an_earlier_export_with_a_users_file_is_refused(self, folder):
        export_policy("checkpoint", lerobot_dir=folder)
        (folder / "plan.toml").touch()
        assert_refused_at_once("found plan.toml", "checkpoint", lerobot_dir=folder)


@pytest.mark.parametrize("holder", [lambda folder: folder, lambda folder: folder.parent])
def test_the_checkpoint_is_never_overwritten(checkpoint, holder):
    before = contents(checkpoint)
    assert_refused_at_once("a folder of its own", checkpoint, lerobot_dir=holder(checkpoint))
    assert contents(checkpoint) == before


@pytest.mark.parametrize("config", ['{"type": "act"}', "[]", "not JSON"])
def test_anothers_file_with_one_of_our_names_is_refused(folder, config):
    folder.mkdir()
    (folder / "config.json").write_text(config)
    assert_refused_at_once("found config.json", "checkpoint", lerobot_dir=folder)


def test_a_place_that_cannot_take_the_folder_is_refused(folder, output, monkeypatch):
    assert_refused_at_once("cannot write .* No such file", "checkpoint", lerobot_dir=folder / "a")
    assert_refused_at_once("a file outside", "checkpoint", folder / "a.actuon", lerobot_dir=folder)
    monkeypatch.chdir(folder.parent)
    assert_refused_at_once("found the working directory", "checkpoint", lerobot_dir=".")
    output.touch()
    assert_refused_at_once("found a file", "checkpoint", lerobot_dir=output)


@pytest.mark.parametrize("frames", ["64x48:YUY2", "64x48:NV12,matrix=bt709", "64x48:gray"])
def test_a_format_that_lerobot_cannot_give_is_refused(folder, frames):
    cameras = {"observation.images.top": frames}
    with pytest.raises(actuon.Error, match="expected rgb or bgr"):
        export_policy("checkpoint", lerobot_dir=folder, cameras=cameras)
    assert names(folder.parent) == []
