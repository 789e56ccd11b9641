"""Export keeps one copy of the weights, in whichever float type the checkpoint has them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import actuon
from actuon.export import effort, export_policy, operators, stages
from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.packed import Packed
from actuon.export.parameters import without_weights
from actuon.export.quantisation import quantised
from actuon.export.trace import capture
from tests.tools.compiler.test_builder import write
from tests.tools.python.export.helpers import editing_tensors

WEIGHTS = "model.safetensors"


def mapped_ranges(path):
    lines = Path("/proc/self/maps").read_text().splitlines()
    bounds = [line.split()[0].split("-") for line in lines if line.endswith(str(path.resolve()))]
    return [range(int(start, 16), int(end, 16)) for start, end in bounds]


def convert(checkpoint, *dtypes):
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        for dtype in dtypes:
            weights.update({name: weight.to(dtype) for name, weight in weights.items()})


def test_a_module_is_built_without_weights_but_with_its_buffers_and_ties():
    with without_weights():
        module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(3, 4)).to("cpu")
        module[2].weight = module[0].weight
        shape = module[:2](torch.zeros(2, 3)).shape
    assert shape == (2, 4)
    assert all(weight.is_meta for weight in module.parameters())
    assert module[2].weight is module[0].weight
    assert module[1].running_var.tolist() == [1] * 4
    assert not nn.Linear(1, 1).weight.is_meta


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_matrix_stays_in_the_map_of_the_checkpoint(checkpoint, dtype):
    convert(checkpoint, dtype)
    matrices = [w for w in Original(checkpoint, mapped=True).policy.parameters() if w.ndim > 1]
    ranges = mapped_ranges(checkpoint / WEIGHTS)
    assert matrices
    for matrix in matrices:
        assert matrix.dtype is torch.float32
        address = (matrix.elements if isinstance(matrix, Packed) else matrix).data_ptr()
        assert any(address in each for each in ranges)


def test_a_bfloat16_checkpoint_gives_the_bundle_of_its_values_in_float32(checkpoint, tmp_path):
    wide = shutil.copytree(checkpoint, tmp_path / "wide")
    convert(checkpoint, torch.bfloat16)
    convert(wide, torch.bfloat16, torch.float32)
    observation = Original(wide).sample(7)
    chunks = []
    for folder in (checkpoint, wide):
        export_policy(folder, tmp_path / "bundle")
        with actuon.Policy(tmp_path / "bundle", backend="cpu") as policy:
            assert policy.verify().tolerance == pytest.approx(2e-5)
            chunks.append(policy.predict_chunk(observation))
    np.testing.assert_array_equal(*chunks)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_16_bit_weight_that_is_not_finite_is_named(checkpoint, value):
    convert(checkpoint, torch.bfloat16)
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        weights["model.action_head.weight"][1, 17] = value
    with pytest.raises(actuon.Error, match="weight model.action_head.weight: expected finite"):
        Original(checkpoint, mapped=True)


def test_the_checkpoint_is_unmapped_before_the_bundle_is_opened(checkpoint, output, monkeypatch):
    monkeypatch.setattr(stages, "_LEAST_BYTES_RELEASED", 0)
    mapped = {}

    def note(line):
        mapped[line.split()[0]] = bool(mapped_ranges(checkpoint / WEIGHTS))

    export_policy(checkpoint, output, weights="int8", progress=note)
    assert mapped["Writing"]
    assert not mapped["Checking"]


def test_a_checkpoint_that_changes_under_the_map_leaves_no_bundle(checkpoint, output):
    def overwrite(line):
        if line.startswith("Writing"):
            with (checkpoint / WEIGHTS).open("r+b") as file:
                file.seek(-4, os.SEEK_END)
                file.write(bytes(4))

    with pytest.raises(actuon.Error, match=f"{WEIGHTS} changed during the export"):
        export_policy(checkpoint, output, progress=overwrite)
    assert list(output.parent.iterdir()) == []


def test_a_packed_weight_cannot_be_changed_in_place():
    with pytest.raises(TypeError, match="would change a weight"):
        Packed(torch.ones(2, 2, dtype=torch.bfloat16)).mul_(2)


class Parts(nn.Module):
    """Reads its weight through a slice and a transposition."""

    def __init__(self, weight):
        super().__init__()
        self._parameters["weight"] = weight

    def forward(self, vector):
        return vector[None] @ self.weight.chunk(2)[1].T


@pytest.mark.parametrize(
    "pack", [nn.Parameter, lambda weight: Packed(weight.bfloat16()), quantised]
)
def test_folding_at_export_copies_no_part_of_a_weight(tmp_path, pack):
    weight = pack(torch.randn(400, 100, generator=torch.Generator().manual_seed(0)))
    module, vector = Parts(weight), torch.linspace(-1, 1, 100)
    compiled = compile_trace(capture(module, [vector]), ["x"])
    # Only a compiler that still reads the weight's own memory sees this.
    with torch.no_grad():
        getattr(weight, "elements", weight).neg_()
        expected = module(vector)
    with actuon.Policy(write(compiled, tmp_path / "bundle", 200), "reference") as policy:
        np.testing.assert_allclose(policy.predict_chunk({"x": vector.numpy()}), expected, atol=1e-4)


@pytest.fixture
def as_if_huge(monkeypatch):
    monkeypatch.setattr(effort, "_TIERS", {0: effort._TIERS[max(effort._TIERS)]})


def test_a_huge_policy_carries_one_chunk_and_says_what_it_skips(as_if_huge, checkpoint, output):
    lines = []
    export_policy(checkpoint, output, dtype="bf16", progress=lines.append)
    assert any("not measured for so large a policy" in line for line in lines)
    assert actuon.Policy(output, backend="reference").verify().calls == 1 + 6


def test_a_huge_policy_is_still_refused_for_a_wrong_trace_or_bundle(
    as_if_huge, checkpoint, output, monkeypatch
):
    aten = torch.ops.aten
    monkeypatch.setitem(
        operators.OPERATORS, aten.relu.default, operators.OPERATORS[aten.abs.default]
    )
    with pytest.raises(actuon.Error, match="failed its check"):
        export_policy(checkpoint, output, dtype="bf16")

    def relu(tensor):
        return tensor if torch.compiler.is_exporting() else tensor.clamp(min=0)

    monkeypatch.setattr(torch.nn.functional, "relu", relu)
    with pytest.raises(actuon.Error, match="from the traced graph in float32"):
        export_policy(checkpoint, output, dtype="bf16")
