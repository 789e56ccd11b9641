"""The clang-tidy cache must never hide a finding."""

import json
import shutil
import subprocess
import sys

import pytest

CLANG_TIDY = shutil.which("clang-tidy-14") or shutil.which("clang-tidy")
pytestmark = pytest.mark.skipif(not CLANG_TIDY, reason="no clang-tidy: ./dev lint installs it")

CONFIGURATION = "Checks: -*,modernize-use-nullptr\nWarningsAsErrors: '*'\nHeaderFilterRegex: .*\n"
SOURCE = '#include "part.h"\ntypedef int Count;\n#ifdef OLD\nint* old = 0;\n#endif\n'


def write_checkout(root, header="", configuration=CONFIGURATION, flags=""):
    (root / "build").mkdir(parents=True, exist_ok=True)
    (root / ".clang-tidy").write_text(configuration)
    (root / "part.h").write_text(header)
    (root / "part.cpp").write_text(SOURCE)
    command = f"c++ -I{root} {flags} -o part.o -c {root}/part.cpp"
    entries = [{"file": f"{root}/part.cpp", "command": command}]
    (root / "build/compile_commands.json").write_text(json.dumps(entries))
    (root / "build/CMakeCache.txt").write_text("")
    return root


@pytest.fixture
def tidy(repository, tmp_path):
    def run(root):
        command = [sys.executable, repository / "tools/dev/tidy.py", "--clang-tidy", CLANG_TIDY]
        command += ["--build", "build", "--cache", tmp_path / "cache", "part.cpp", "part.h"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    return run


def test_a_pass_serves_a_clone_in_another_folder(tidy, tmp_path):
    assert tidy(write_checkout(tmp_path / "first")).stdout == "1 to check, 0 unchanged\n"
    assert tidy(write_checkout(tmp_path / "second")).stdout == "0 to check, 1 unchanged\n"


@pytest.mark.parametrize(
    "change",
    [
        {"header": "int* pointer = 0;\n"},
        {"flags": "-DOLD"},
        {"configuration": CONFIGURATION.replace("nullptr", "using")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_is_checked_again_and_a_finding_is_never_cached(tidy, tmp_path, change):
    assert tidy(write_checkout(tmp_path / "first")).returncode == 0
    clone = write_checkout(tmp_path / "second", **change)
    for _ in range(2):
        result = tidy(clone)
        assert result.returncode == 1
        assert "modernize-use-" in result.stdout
