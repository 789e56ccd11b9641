"""Carried tensors that stay on the backend give what they give when they pass through the host."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import actuon
from actuon import _compiler
from actuon.export.decoding import repeat_until
from actuon.export.lowering import compile_trace
from actuon.export.trace import capture

WIDTH, ROWS = 8, 64
SHAPES = {"first": (ROWS, WIDTH), "second": (ROWS, WIDTH)}


def swapping(x, first, second):
    return first[:1] + x, second + x, first


def queueing(x, first, second):
    """The first is only ever multiplied. The second is never read."""
    rows = torch.cat([first, x.sin()])
    return (x @ rows.T).softmax(-1) @ rows, rows[1:], x.expand(ROWS, -1).clone()


def looping(x, first, second):
    def run(count, value):
        return [count + 1, torch.where(count < 2, value.cos() + first[:1], value)], count >= 1

    _, last = repeat_until(run, [torch.tensor(0), x], 4)
    return last + second[:1], first + x, second + last


class Remembering(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


def written(function, path, resident, dtype="fp32"):
    trace = capture(Remembering(function), [torch.zeros(1, WIDTH)], SHAPES)
    compiled = compile_trace(dataclasses.replace(trace, carries_on_backend=resident), ["x"], dtype)
    joints = [_compiler.Joint()] * WIDTH
    compiled.write(str(path), policy="test", joints=joints, actions_per_chunk=1)
    return path


def two_episodes(bundle, backend):
    actions = []
    with actuon.Policy(bundle, backend=backend) as policy:
        for episode in np.random.default_rng(0).random((2, 4, 1, WIDTH), np.float32):
            policy.reset()
            actions += [policy.step({"x": x}) for x in episode]
    return np.stack(actions)


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("function", [swapping, queueing, looping])
def test_it_gives_the_same_bits_over_chunks_and_a_reset(function, dtype, tmp_path):
    bundles = [written(function, tmp_path / str(each), each, dtype) for each in (False, True)]
    for backend in ("reference", "cpu"):
        np.testing.assert_array_equal(*(two_episodes(bundle, backend) for bundle in bundles))


def test_it_is_not_in_the_signature_and_a_cache_has_the_type_of_its_products(program, tmp_path):
    call = [program, "inspect", written(queueing, tmp_path / "bundle", True, "bf16"), "--steps"]
    found = json.loads(subprocess.run([*call, "--json"], check=True, capture_output=True).stdout)
    assert found["carried"] == []
    # The last two steps update the tensors.
    assert [step["output"]["dtype"] for step in found["steps"][-2:]] == ["bfloat16"] * 2


def test_a_recording_is_refused(tmp_path):
    with pytest.raises(actuon.Error, match="keeps state on the backend"):
        actuon.Policy(written(swapping, tmp_path / "bundle", True), record=tmp_path / "recording")
