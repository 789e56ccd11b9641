"""The `actuon-export` program."""

import subprocess
import sys
from pathlib import Path

import pytest

import actuon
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
        (["--policy.path", "a"], "required: --output"),
        (["--policy.path", "a", "--output", "b", "--dtype", "int4"], "invalid choice"),
        (["--policy.path", "a", "--out", "b"], "unrecognized arguments: --out"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr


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
