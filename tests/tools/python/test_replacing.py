"""An output's temporary files, when their writer is killed or is not the only one."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from actuon.export.output import replacing, replacing_folder

PRELUDE = """
import os, signal, sys
from pathlib import Path
from actuon.export import output
target = Path(sys.argv[1])
def die():
    os.kill(os.getpid(), signal.SIGKILL)
"""

# It is killed as it makes its `argv[2]`th call that opens, renames or removes something.
REPLACE_A_FOLDER = """
calls = iter(range(int(sys.argv[2])))
def count(event, arguments):
    if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        if next(calls, None) is None:
            die()
sys.addaudithook(count)
with output.replacing_folder(target, lambda folder: None) as temporary:
    for name in "ab":
        (temporary / name).write_text("new")
"""

OLD, NEW = ({"a": text, "b": text} for text in ("old", "new"))


def was_killed(script: str, *arguments: object) -> bool:
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)]
    child = subprocess.run(command, capture_output=True, timeout=600)
    assert child.returncode in (0, -signal.SIGKILL), child.stderr
    return child.returncode != 0


def contents(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text() for path in folder.iterdir()}


def write_old_folder(folder: Path) -> None:
    with replacing_folder(folder, lambda folder: None) as temporary:
        for name, text in OLD.items():
            (temporary / name).write_text(text)


def test_killed_writers_leave_one_partial_file_between_them(tmp_path):
    path = tmp_path / "policy[1].actuon"
    path.write_text("old")
    for _ in range(3):
        assert was_killed("with output.replacing(target): die()", path)
        assert len(list(tmp_path.glob(".*.partial"))) == 1
    assert path.read_text() == "old"


def test_a_writer_that_is_still_at_work_keeps_its_file(tmp_path):
    path = tmp_path / "policy.actuon"
    with replacing(path) as slow:
        slow.write_text("slow")
        assert not was_killed(
            "with output.replacing(target) as file: file.write_text('fast')", path
        )
        with replacing(path) as again:
            again.write_text("again")
    assert contents(tmp_path) == {path.name: "slow"}


def test_only_the_outputs_own_leftovers_are_removed(tmp_path):
    others = [".other.0123abcd.partial", ".policy.notes.partial", ".policy.0123abcd.partial.txt"]
    others += [".policy.89abcdef.old", ".policy.actuon.0123abcd.partial"]
    for name in (*others, ".policy.0123abcd.partial"):
        (tmp_path / name).touch()
    with replacing(tmp_path / "policy"):
        pass
    assert sorted(contents(tmp_path)) == sorted([*others, "policy"])


def test_without_locks_the_output_is_written_and_no_other_file_is_removed(tmp_path, monkeypatch):
    def refuse(descriptor: int, operation: int) -> None:
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with replacing(tmp_path / "policy") as slow:
        slow.write_text("slow")
        with replacing(tmp_path / "policy"):
            pass
    assert contents(tmp_path) == {"policy": "slow"}


def test_a_folder_is_whole_wherever_its_writer_is_killed(tmp_path):
    folder = tmp_path / "lerobot"
    write_old_folder(folder)
    seen = []
    while was_killed(REPLACE_A_FOLDER, folder, len(seen)):
        seen.append(contents(folder))
        write_old_folder(folder)
        assert list(tmp_path.iterdir()) == [folder]
    assert seen == [OLD] * seen.count(OLD) + [NEW] * seen.count(NEW)
    assert (seen[0], seen[-1]) == (OLD, NEW)


def test_a_folder_that_was_killed_between_two_renames_is_put_back(tmp_path):
    folder = tmp_path / "lerobot"
    write_old_folder(folder)
    script = """
        output._exchange = lambda first, second: False
        def before(event, arguments):
            if event == "os.rename" and str(arguments[0]).endswith(".partial"):
                die()
        sys.addaudithook(before)
        with output.replacing_folder(target, lambda folder: None):
            pass
    """
    assert was_killed(script, folder)
    assert not folder.exists()
    with pytest.raises(ZeroDivisionError), replacing_folder(folder, lambda folder: None):
        _ = 1 / 0
    assert (list(tmp_path.iterdir()), contents(folder)) == ([folder], OLD)
