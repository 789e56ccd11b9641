"""The provenance of a stripped bundle, which is in a file of its own."""

import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released") / "version-1"
SIDE_FILE = RELEASED / "stripped.actuon.provenance"
LISTING = ("--steps", "--backend", "cpu")


@pytest.fixture
def bundle(tmp_path):
    return shutil.copyfile(RELEASED / "stripped.actuon", tmp_path / "policy.actuon")


def test_without_it_the_sources_are_said_to_be_unknown(actuon, bundle):
    assert (
        "unknown: the bundle has no provenance" in actuon.call("inspect", bundle, *LISTING).stdout
    )
    assert actuon.json("diff", bundle, "--backend", "cpu")["closest"]["source"] is None


def test_it_is_found_beside_the_bundle_or_by_its_flag(actuon, bundle):
    named = actuon.call("inspect", bundle, *LISTING, "--provenance", SIDE_FILE).stdout
    assert "    at lerobot/policies/act/modeling_act.py:564\n    made by build\n" in named
    assert " folded by evaluate" in named
    shutil.copyfile(SIDE_FILE, f"{bundle}.provenance")
    assert actuon.call("inspect", bundle, *LISTING).stdout == named


def changed(place, value):
    return lambda data: data[:place] + value + data[place + len(value) :]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "got another kind of file"),
        (lambda data: data[:-1], "bytes after the header"),
        (changed(8, b"\x02"), "expected side-file version 1, got 2"),
        (changed(12, b"\x02"), "expected provenance, got intermediates"),
        (changed(16, b"0" * 32), "got another's (0000"),
        (changed(48, b"\xff" * 8), "bytes after the header"),
        (changed(2000, b"damage"), "its checksum is wrong"),
    ],
)
def test_a_faulty_one_is_refused_if_named_and_else_mentioned(actuon, bundle, spoil, cause):
    side_file = Path(f"{bundle}.provenance")
    side_file.write_bytes(spoil(SIDE_FILE.read_bytes()))
    assert cause in actuon.refusal("inspect", bundle, *LISTING, "--provenance", side_file)
    result = actuon.call("inspect", bundle, *LISTING)
    assert cause in result.stderr
    assert "modeling_act" not in result.stdout
