"""`actuon verify`."""

import json
import struct

import pytest


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_demo_matches_pytorch(actuon, demo_bundle, backend):
    report = actuon.json("verify", demo_bundle, "--backend", backend)
    assert (report["backend"], report["passed"]) == (backend, True)
    assert report["calls"] >= report["cases"] > 0
    assert 0 < report["max_error"] <= report["tolerance"] < 1e-4


def test_the_largest_error_and_the_limit_are_printed(actuon, tiny):
    text = actuon.call("verify", tiny / "right.actuon").stdout
    assert "0 in normalised units; the limit is 0.125" in text
    assert text.endswith("passed\n")


def test_a_wrong_answer_fails_with_its_report(actuon, tiny):
    result = actuon.call("verify", tiny / "wrong.actuon", "--json", status=1)
    assert "first tick" in result.stderr
    report = json.loads(result.stdout)
    # The answer is out by 1, on a joint whose spread is 2.
    assert report["max_error"] == pytest.approx(0.5, abs=1e-6)
    assert (report["passed"], report["tolerance"]) == (False, 0.125)


def test_a_bundle_with_no_cases_does_not_pass(actuon, tiny):
    assert "no test cases" in actuon.call("verify", tiny / "untested.actuon", status=1).stderr


def test_every_section_is_checked(actuon, demo_bundle, tmp_path):
    data, altered = demo_bundle.read_bytes(), tmp_path / "altered.actuon"
    (sections,) = struct.unpack_from("<I", data, 12)
    assert sections == 4
    for section in range(sections):
        (offset,) = struct.unpack_from("<Q", data, 40 + 32 * section + 8)
        altered.write_bytes(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])
        assert "checksum" in actuon.refusal("verify", altered)
