"""What --full changes."""

import shutil
import subprocess
import sys

import pytest

TESTS = """
import pytest

def test_quick(): ...

@pytest.mark.full
def test_slow(): ...

@pytest.mark.parametrize("size", [1, pytest.param(2, marks=pytest.mark.full)])
def test_of_both_kinds(size): ...
"""


@pytest.mark.parametrize(
    ("flags", "lines"),
    [([], ["2 passed, 2 skipped", "slow: it runs with --full"]), (["--full"], ["4 passed in"])],
)
def test_a_slow_test_is_skipped_by_name_unless_asked_for(repository, tmp_path, flags, lines):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_some.py").write_text(TESTS)
    for name in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(repository / name, tmp_path / name)
    command = [sys.executable, "-m", "pytest", *flags]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert all(line in printed for line in lines), printed
