"""Every command answers --help with an example that it takes.

The commands are found in the sources, so a new one is held to this without being listed.
"""

import argparse
import importlib
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest
import tomllib

from tests.conftest import ROOT

TOOLS = ROOT / "tools"
WRONG_CALL = 2
REACHED_THE_BUILD = 77


def scripts(suffix, mark):
    paths = sorted(TOOLS.rglob(f"*{suffix}"))
    return [str(path.relative_to(ROOT)) for path in paths if mark in path.read_text()]


def names_in(path, pattern):
    return re.findall(pattern, path.read_text(), re.MULTILINE)


def compiled_programs():
    """Those of tools/, and those of tests/ that the GPU kit carries. `actuon` has its own test."""
    built = (names_in(path, r"add_executable\((\S+)") for path in TOOLS.rglob("CMakeLists.txt"))
    (carried,) = names_in(TOOLS / "kit/assemble.py", r"^PROGRAMS = \(([^)]*)")
    return sorted(set(re.findall(r"[\w-]+", carried)).union(*built) - {"actuon", "actuon_cli"})


ENTRY_POINTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
PYTHON_SCRIPTS = scripts(".py", '__name__ == "__main__"')
# The launcher stands in for a compiled program, and gives it every argument.
SHELL_SCRIPTS = [path for path in scripts(".sh", "#!/") if path != "tools/kit/launcher.sh"]
DEV_COMMANDS = [
    name.replace("_", "-")
    for path in (ROOT / "dev", *sorted(TOOLS.glob("dev/*.sh")))
    for name in names_in(path, r"^command_(\w+)\(\)")
]
NEED_CUDA = {"actuon-probe", "actuon-qualify"}

# The script that each of these commands runs, and the arguments that ./dev itself gives it.
BEHIND_DEV = {
    "bench": ("tools/bench/main.py", []),
    "policies": ("tools/coverage/update_policies.py", ["--program", "actuon"]),
    "gpu-kit": ("tools/kit/assemble.py", ["--build", "build", "--output", "kit"]),
    "image": ("tools/image/pack_image.py", ["--program", "actuon", "--checker", "actuon"]),
}


def split_help(text):
    """What comes before the examples, and the words of each."""
    parts = re.split(r"^[Ee]xamples?:\n((?:  .*\n?)+)", text, maxsplit=1, flags=re.MULTILINE)
    assert len(parts) == 3, f"there is no example in:\n{text}"
    return parts[0], [shlex.split(line) for line in parts[1].replace("\\\n", "").splitlines()]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w.-]*\w", text)) - {"--help"}


def examples_of(text, name):
    """The arguments of each example that calls `name`."""
    found = [
        words[place + 1 :]
        for words in split_help(text)[1]
        for place, word in enumerate(words)
        if word == name or word.endswith(f"/{name}")
    ]
    assert found, f"no example calls {name} in:\n{text}"
    return found


@pytest.fixture
def call(tmp_path):
    """Runs a command in an empty folder, where an example finds none of its files."""

    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


def help_of(command, *arguments):
    result = command(*arguments, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def check_flags_are_listed(text, name):
    for arguments in examples_of(text, name):
        assert flags_in(" ".join(arguments)) <= flags_in(split_help(text)[0])


def test_the_program_and_each_subcommand(program, call):
    actuon = partial(call, program)
    overview = help_of(actuon)
    subcommands = re.findall(
        r"^  (\w+) ", overview.lower().split("subcommands:")[1].split("\n\n")[0], re.MULTILINE
    )
    assert {"inspect", "doctor"} <= set(subcommands)
    examples = examples_of(overview, "actuon")
    for subcommand in subcommands:
        own = examples_of(help_of(actuon, subcommand), "actuon")
        assert {arguments[0] for arguments in own} == {subcommand}
        examples += own
    for arguments in examples:
        result = actuon(*arguments, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
        assert result.returncode == 1, result.stderr


@pytest.mark.parametrize("name", compiled_programs())
def test_a_compiled_program(build_folder, call, name):
    if name in NEED_CUDA and not (build_folder / "vgpu").exists():
        pytest.skip("it was not built: it needs nvcc")
    check_flags_are_listed(help_of(call, build_folder / "bin" / name), name)


@pytest.mark.parametrize("script", SHELL_SCRIPTS)
def test_a_shell_script(call, tmp_path, script):
    text = help_of(partial(call, env={**os.environ, "DESTDIR": str(tmp_path)}), "sh", ROOT / script)
    check_flags_are_listed(text, re.match(r"usage: (\S+)", text)[1])
    assert not any(tmp_path.iterdir())


class Parsed(BaseException):
    """Ends a command once its arguments have been taken."""


class PythonCommands:
    """They run in this process, since importing LeRobot for each would take a minute."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch = monkeypatch
        self.capsys = capsys
        parse = argparse.ArgumentParser.parse_args

        def parse_and_stop(*arguments):
            parse(*arguments)
            raise Parsed

        monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)

    def run(self, command, arguments):
        self.monkeypatch.setattr(sys, "argv", [command, *arguments])
        if command in ENTRY_POINTS:
            module, function = ENTRY_POINTS[command].split(":")
            getattr(importlib.import_module(module), function)()
            return
        if not command.endswith("__main__.py"):
            self.monkeypatch.syspath_prepend((ROOT / command).parent)
        runpy.run_path(str(ROOT / command), run_name="__main__")

    def help_of(self, command):
        with pytest.raises(SystemExit) as ending:
            self.run(command, ["--help"])
        assert ending.value.code == 0
        return self.capsys.readouterr().out

    def check_takes(self, command, arguments):
        with pytest.raises(Parsed):
            self.run(command, arguments)


@pytest.fixture
def python(monkeypatch, capsys):
    return PythonCommands(monkeypatch, capsys)


@pytest.mark.parametrize(
    "command",
    sorted({*ENTRY_POINTS, *PYTHON_SCRIPTS} - {script for script, _ in BEHIND_DEV.values()}),
)
def test_a_python_command(python, command):
    name = command.rpartition("/")[2]
    if name == "__main__.py":
        name = ".".join(command.split("/")[2:-1])
    for arguments in examples_of(python.help_of(command), name):
        python.check_takes(command, arguments)


@pytest.fixture
def dev(call, tmp_path):
    """A copy of ./dev that has no tools, and exits where it would begin to install or build."""
    shutil.copytree(TOOLS / "dev", tmp_path / "tools/dev")
    with (tmp_path / "tools/dev/cross.sh").open("a") as last_sourced:
        for function in ("install_build_tools", "build_board"):
            last_sourced.write(f"{function}() {{ exit {REACHED_THE_BUILD}; }}\n")
    (tmp_path / "bin").mkdir()
    for tool in ("bash", "cat", "dirname", "realpath"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    return partial(call, shutil.copy(ROOT / "dev", tmp_path), env=environment)


def test_dev_lists_its_commands(dev):
    text = help_of(dev)
    assert set(re.findall(r"^  ([a-z-]+) ", text, re.MULTILINE)) == set(DEV_COMMANDS)
    for arguments in examples_of(text, "dev"):
        assert dev(*arguments).returncode == REACHED_THE_BUILD
    assert dev("deploy", "--help").returncode == WRONG_CALL


@pytest.mark.parametrize("command", DEV_COMMANDS)
def test_a_command_of_dev_gives_its_help_without_building(dev, command):
    text = help_of(dev, command)
    assert dev("help", command).stdout == dev(command, "-h").stdout == text
    for arguments in examples_of(text, "dev"):
        assert arguments[0] == command
        assert dev(*arguments).returncode == REACHED_THE_BUILD
        # After vgpu's command, --help is that command's own.
        assert dev(*arguments, "--help").stdout == ("" if command == "vgpu" else text)


@pytest.mark.parametrize("command", BEHIND_DEV)
def test_dev_has_the_flags_of_the_script_that_it_runs(dev, python, command):
    script, given = BEHIND_DEV[command]
    ours, theirs = help_of(dev, command), python.help_of(script)
    assert flags_in(split_help(ours)[0]) == flags_in(split_help(theirs)[0])
    for arguments in examples_of(ours, "dev") + examples_of(theirs, "dev"):
        python.check_takes(script, [*given, *arguments[2 if command == "image" else 1 :]])


def test_dev_demo_has_flags_of_rollout(dev, program, call):
    assert flags_in(help_of(dev, "demo")) <= flags_in(help_of(call, program, "rollout"))
