"""A module's own lines, in its bundle or beside it."""

import json
import struct
import subprocess

import pytest
import torch
import xxhash
from torch import nn

import actuon


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(10, 10)
        self.head = nn.Linear(10, 3)
        self.register_buffer("memory", torch.zeros(1, 10))

    def forward(self, state):
        self.memory = torch.tanh(self.mix(state) + self.memory)
        return self.head(self.memory + 0.1 * torch.randn_like(self.memory))


def test_its_steps_are_compared_with_pytorchs_and_named_by_line(example, program, tmp_path):
    output, values = tmp_path / "policy.actuon", tmp_path / "values"
    module = Remembering().eval()
    actuon.export(module, example, output, carried=["memory"], strip=True, intermediates=values)
    assert b"self.mix" not in output.read_bytes()

    arguments = [program, "diff", output, "--backend", "cpu", "--intermediates", values, "--json"]
    report = json.loads(subprocess.check_output(arguments))
    assert report["divergences"] == []
    assert report["compared_steps"] >= 3
    assert report["closest"]["source"]["file"].endswith("test_module_provenance.py")
    assert "self.memory" in report["closest"]["source"]["text"]


class Spread(nn.Module):
    def forward(self, state):
        return state.std(-1, keepdim=True)


def test_a_step_with_no_value_of_its_own_is_named_as_a_suspect(example, program, tmp_path):
    output, values = tmp_path / "policy.actuon", tmp_path / "values"
    actuon.export(Spread(), example, output, intermediates=values)
    # The file ends with the input. Another one makes the variance wrong, and then its root.
    header, payload = values.read_bytes()[:56], values.read_bytes()[64:-4] + struct.pack("f", 9)
    values.write_bytes(header + struct.pack("Q", xxhash.xxh3_64_intdigest(payload)) + payload)

    arguments = [program, "diff", output, "--backend", "cpu", "--intermediates", values, "--json"]
    report = json.loads(subprocess.run(arguments, capture_output=True, check=False).stdout)
    assert [each["step"]["operator"] for each in report["divergences"]] == ["pointwise"]
    assert [step["operator"] for step in report["unseen_steps"]] == ["reduce"]


def test_a_temporary_bundle_cannot_be_stripped(example):
    with pytest.raises(actuon.Error, match="strip: expected an output"):
        actuon.export(nn.Linear(10, 3), example, strip=True)
