"""Each supported ATen operator against PyTorch, the limits of lowering, and provenance."""

import linecache
from pathlib import Path

import lerobot
import numpy as np
import pytest
import torch
from torch.nn import functional

import actuon
from actuon import _compiler
from actuon.export.cases import tensors_of
from actuon.export.lowering import compile_trace
from actuon.export.operators import OPERATORS, SHAPE_READERS
from actuon.export.original import Original
from actuon.export.standard_cases import Case, make_checkpoint
from actuon.export.trace import capture
from actuon.export.wrapper import ChunkWrapper
from tests.tools.python.export.helpers import small

GENERATOR = torch.Generator().manual_seed(0)
VECTOR = torch.randn(24, generator=GENERATOR)
FRAME = torch.randint(256, (9, 7, 3), dtype=torch.uint8, generator=GENERATOR)
FILTERS = torch.randn(6, 1, 3, 2, generator=GENERATOR)


class Function(torch.nn.Module):
    """Joins the tensors that a function gives into one row, which serves as a chunk."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, vector, frame):
        results = self.function(vector.view(2, 3, 4), frame)
        return torch.cat([result.reshape(1, -1) for result in results], dim=1)


def lower(function):
    trace = capture(Function(function), [VECTOR, FRAME])
    return trace, compile_trace(trace, ["vector", "frame"])


def views(x, frame):
    yield from (x[:], x[:, -2:], x[..., 1:100:2], x[-1], x.select(-1, 2), torch.ops.aten.alias(x))
    yield from (x.transpose(-1, 0), x.permute(1, -1, 0), x[:1].squeeze(0), x.unsqueeze(-2))
    yield from (x[:, :1].expand(5, -1, 3, -1).contiguous(), x.flatten(1), x.clone())
    yield from (*x.unbind(-2)[::-1], *x.split(3, dim=-1)[::-1])
    yield from (torch.stack([x, -x], dim=-1), torch.cat([x, torch.ones(2, 1, 4)], dim=-2))


def arithmetic(x, frame):
    yield from (x.abs().sqrt(), x.abs().log(), x.exp(), x.tanh(), x.sigmoid(), x.relu())
    yield from (functional.silu(x), functional.gelu(x), functional.gelu(x, approximate="tanh"))
    yield from (torch.add(x, x[0], alpha=3), torch.sub(x, 2, alpha=0.5), x * torch.arange(4))
    yield from (torch.tensor(2.0) / x, x.maximum(x[:, :1]), x.minimum(torch.zeros_like(x)))
    yield from (x + torch.ones_like(x).cumsum(1), x - torch.full_like(x, 3), frame / 255)
    yield from (
        functional.dropout((x * 2).add_(x).relu_(), training=False),
        torch.as_tensor(x),
    )


def mutation_through_a_view(x, frame):
    changed = x.clone()
    changed.view(6, 4).add_(1)
    yield from (changed, frame.float(), x.transpose(0, 2))


def mutation_behind_a_view(x, frame):
    changed = x * 2
    view = changed.view(6, 4)
    changed.relu_()
    yield view


def layers(x, frame):
    image = (frame.float() / 255).permute(2, 0, 1).unsqueeze(0)
    yield functional.conv2d(image, FILTERS, FILTERS[:, 0, 0, 0], (2, 1), (1, 0), (1, 2), groups=3)
    yield functional.max_pool2d(image, 2)
    yield functional.max_pool2d(image, (3, 2), stride=2, padding=(1, 0), ceil_mode=True)
    yield from (torch.bmm(x, x.transpose(1, 2)), x @ x[0].transpose(0, 1))
    yield from (functional.linear(x, x[1]), x.softmax(1), functional.layer_norm(x, (3, 4), eps=0.1))


def test_every_operator_in_the_table_matches_pytorch(tmp_path):
    traced = set()
    for function in (views, arithmetic, layers, mutation_through_a_view, mutation_behind_a_view):
        trace, compiled = lower(function)
        traced |= {node.target for node in trace.calls}
        expected = Function(function)(VECTOR, FRAME).numpy()
        bundle = str(tmp_path / function.__name__)
        joints = [_compiler.Joint()] * expected.size
        compiled.write(bundle, policy="test", joints=joints, actions_per_chunk=1)
        policy = actuon.Policy(bundle, backend="reference")
        chunk = policy.predict_chunk({"vector": VECTOR.numpy(), "frame": FRAME.numpy()})
        np.testing.assert_allclose(chunk, expected, 1e-5, 1e-6, err_msg=function.__name__)
    assert (OPERATORS.keys() | SHAPE_READERS) - traced == set()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, frame: [x + torch.randn(4)], "aten.randn.default is not supported"),
        (lambda x, frame: [functional.dropout(x)], "aten.dropout.default is not supported"),
        (lambda x, frame: [x.half().float()], "PyTorch gives float16"),
        (lambda x, frame: [(frame + frame).float()], "PyTorch gives uint8"),
        (lambda x, frame: [x.view(1, 1, 1, 1, 2, 3, 4) + 1], "aten.view.default, used by"),
        (lambda x, frame: [x if x.sum() > 0 else -x], "torch.export cannot trace"),
        (lambda x, frame: [x.add_(1)], "change nothing"),
    ],
    ids=["noise", "dropout", "cast", "wrapping bytes", "seven axes", "branch", "changed input"],
)
def test_what_a_bundle_cannot_do_is_refused(function, cause):
    with pytest.raises(actuon.Error, match=cause):
        lower(function)


def test_every_step_comes_from_a_line_and_every_node_is_accounted_for(tmp_path):
    make_checkpoint(Case({"top": (33, 40)}, settings=small()), tmp_path)
    original = Original(tmp_path)
    trace = capture(ChunkWrapper(original), tensors_of(original.sample(0)))
    compiled = compile_trace(trace, [feature.name for feature in original.inputs])
    steps, sources = compiled.steps, compiled.sources

    assert all(step.sources for step in steps)
    in_steps = {index for step in steps for index in step.sources}
    for index, source in enumerate(sources):
        assert (source.fate == "step") == (index in in_steps), source.name
        assert source.fate == "step" or source.removed_by, source.name
        if source.operator != "input":
            assert source.line > 0
            assert source.file.split("/")[0] in ("lerobot", "torchvision", "actuon")

    by_module = {sources[index].module: sources[index] for index in in_steps}
    backbone = {
        f"policy.{name}"
        for name, module in original.policy.named_modules()
        if name.startswith("model.backbone") and not list(module.children())
    }
    assert backbone | {"decode", "preprocessor", "postprocessor"} <= by_module.keys()
    head = by_module["policy.model.action_head"]
    packages = Path(lerobot.__file__).parents[1]
    assert "self.action_head(" in linecache.getline(str(packages / head.file), head.line)
