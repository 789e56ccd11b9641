"""The `actuon-export` program."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import actuon
from actuon.export import cli, export_policy
from actuon.export.cli import main

PROGRAM = Path(sys.executable).with_name("actuon-export")


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=False)


def test_an_export_shows_its_progress_and_writes_a_bundle(tiny_checkpoint, output):
    result = run("--policy.path", tiny_checkpoint, "--output", output, "--dtype", "fp32")
    assert result.returncode == 0, result.stderr
    assert "Tracing" in result.stdout
    assert result.stdout.splitlines()[-1].startswith(f"Wrote {output}")
    assert actuon.Policy(output, backend="cpu").policy_type == "act"


def test_list_prints_one_policy_type_a_line():
    result = run("--list")
    assert result.returncode == 0
    assert "act" in result.stdout.splitlines()


def test_help_gives_an_example():
    result = run("--help")
    assert result.returncode == 0
    assert "example:\n  actuon-export --policy.path" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--output", "a"], "required: --policy.path"),
        (["--policy.path", "a"], "required: --output or --lerobot-dir"),
        (["--policy.path", "a", "--output", "b", "--dtype", "int4"], "invalid choice"),
        (["--policy.path", "a", "--out", "b"], "unrecognized arguments: --out"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rename_map", "{a: b}"], "--rename_map: expected JSON such as"),
        (["--rename_map", '[["a", "b"]]'], "--rename_map: expected JSON such as"),
        (["--rename_map", '{"a": 1}'], "--rename_map: expected JSON such as"),
        (["--rename_map", '{"a": "b", "a": "c"}'], "expected each name once, got a twice"),
        (["--camera", "640x480"], "--camera: expected NAME=WxH[:FORMAT[,KEY=VALUE]]"),
        (["--camera", "640x480:nv12,range=full"], "--camera: expected NAME=WxH"),
        (["--camera", "a=2x2", "--camera", "a=4x4"], "expected each camera once, got a twice"),
        (["--dataset="], "--dataset: expected a value"),
        (["--lerobot-dir="], "--lerobot-dir: expected a value"),
        (["--policy.pretrained_revision="], "--policy.pretrained_revision: expected a value"),
    ],
)
def test_a_malformed_value_is_a_wrong_call(arguments, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--policy.path=a", "--output=b", *arguments])
    assert cause in capsys.readouterr().err


@pytest.fixture
def calls(monkeypatch):
    """Of `export_policy`, which does nothing."""
    made = []
    monkeypatch.setattr(cli, "export_policy", lambda *paths, **options: made.append(options))
    return made


def test_each_flag_reaches_its_keyword(calls):
    arguments = ["--policy.path=a/b", "--policy.pretrained_revision=v2", "--lerobot-dir=out"]
    arguments += ['--rename_map={"x": "y"}', "--dataset=c/d", "--camera=x=4x2:nv12,range=full"]
    assert main(arguments) == 0
    expected = {
        "revision": "v2",
        "lerobot_dir": "out",
        "rename_map": {"x": "y"},
        "dataset": "c/d",
        "cameras": {"x": "4x2:nv12,range=full"},
    }
    assert {name: calls[0][name] for name in expected} == expected


def test_every_example_in_the_help_is_a_valid_call(calls, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    examples = re.findall(
        "^  actuon-export (.*)", capsys.readouterr().out.replace("\\\n", ""), re.M
    )
    for example in examples:
        assert main(shlex.split(example)) == 0
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": None}, "output: expected a bundle's file name, or else lerobot_dir"),
        ({"lerobot_dir": ""}, "lerobot_dir: expected a path"),
        ({"revision": 2}, "revision: expected a branch, tag or commit, got 2"),
        ({"rename_map": '{"a": "b"}'}, "rename_map: expected a mapping of names to names"),
        ({"rename_map": {"a": None}}, "rename_map: expected a mapping of names to names"),
        ({"dataset": ["a/b"]}, "dataset: expected a folder or a Hub id"),
    ],
)
def test_a_wrong_keyword_is_refused_before_any_work(options, cause, output):
    with pytest.raises(actuon.Error, match=cause):
        export_policy("absent", **{"output": output} | options, progress=pytest.fail)


def test_a_refusal_exits_with_1_and_gives_its_cause(tmp_path, output, capsys):
    assert main([f"--policy.path={tmp_path}/absent", f"--output={output}"]) == 1
    assert "absent: expected a checkpoint's folder, found nothing" in capsys.readouterr().err


def test_without_pytorch_the_error_says_what_to_install(tiny_checkpoint, output):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from actuon.export.cli import main; sys.exit(main())"
    )
    arguments = ["--policy.path", tiny_checkpoint, "--output", output]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert "pip install 'actuon[export]'" in result.stderr
