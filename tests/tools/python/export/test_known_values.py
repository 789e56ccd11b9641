"""Code that needs a tensor's values exports if no input changes them, and is refused otherwise."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import actuon
from actuon.export.loops import repeat
from actuon.export.lowering import compile_trace
from actuon.export.trace import capture
from tests.tools.python.export.test_lowering import FRAME, VECTOR, Function, lower, run

PLAIN = torch.tensor([True, False, True, True])


def masks(x, frame):
    rows, grid = torch.arange(3) != 1, torch.arange(6).view(2, 3) % 4 > 0
    scattered = torch.arange(24).view(2, 3, 4) % 2 == 0
    yield from (x[:, rows], x[grid], x[grid, :], x[scattered], x[..., PLAIN], x[1, rows, 1:])
    yield from (x.masked_select(PLAIN), torch.masked_select(x[0], scattered))
    yield torch.cat([x[grid & ~grid], x[0]])
    yield from (x.masked_scatter(grid[..., None], -x), x.masked_scatter(scattered, x[1]))


def assignments(x, frame):
    grid, scattered = torch.arange(6).view(2, 3) % 4 > 0, torch.arange(24) % 2 == 0
    first, second, third, fourth = (x.clone() for _ in range(4))
    first[grid] = first[grid] * 2
    second.view(-1)[scattered] = x[0].flatten()
    third[1, grid[0]] = x[0, 0]
    fourth[x[..., 0] > 0] = 7
    return first, second, third, fourth


def finders(x, frame):
    kinds = torch.arange(6).view(2, 3) % 3
    yield from (x[(kinds == 2).nonzero(as_tuple=True)], x[torch.where(kinds == 0)])
    yield x.flatten()[kinds.nonzero()[:, 1]]
    yield x[0, 0, torch.unique_consecutive(torch.tensor([0, 0, 3, 3, 1]))]
    yield x.repeat_interleave(kinds[0], dim=1)


def sizes_and_branches(x, frame):
    bounds = functional.pad(torch.tensor([1, 3]).cumsum(0), (1, 0))
    yield from x.split((bounds[1:] - bounds[:-1]).tolist(), dim=-1)
    yield from (x[..., bounds[1] : bounds[2]], x.view(bounds[2], -1)[0], x * bounds.sum().item())
    yield x * torch.arange(bounds[1], bounds[2] + 1) + torch.full((4,), bounds[1])
    yield from (x[index] for index in range(bounds[1]))
    yield x if (torch.zeros_like(x) + 1).sum() == 24 else -x


def groups(x, frame):
    experts = torch.stack([x.view(6, 4)[start : start + 4] for start in range(3)])
    ends = torch.tensor([1, 0, 5]).cumsum(0, dtype=torch.int32)
    yield functional.grouped_mm(x.view(6, 4), experts, offs=ends)


def changes_in_place(x, frame):
    mask = torch.zeros(2, 4, dtype=torch.bool)
    row, earlier = mask[1], mask[1].clone()
    mask[:, 1:3] = True
    yield x[..., row]
    row[0] = True
    yield from (x[..., mask[1]], x[..., ~earlier])


@pytest.mark.parametrize(
    "function", [masks, assignments, finders, sizes_and_branches, groups, changes_in_place]
)
def test_what_no_input_changes_may_decide_a_shape(function, tmp_path):
    expected = Function(function)(VECTOR, FRAME).numpy()
    chunk = run(lower(function)[1], expected.size, tmp_path)
    np.testing.assert_allclose(chunk, expected, 1e-6, 1e-6)


def test_a_mask_may_come_from_weights(tmp_path):
    class Pruned(Function):
        def __init__(self):
            super().__init__(None)
            self.scores = torch.nn.Parameter(torch.linspace(-1, 1, 24).flip(0))
            self.register_buffer("kept", torch.arange(24) % 5 > 0)

        def forward(self, vector, frame):
            return vector[(self.scores > 0) & self.kept][None]

    compiled = compile_trace(capture(Pruned(), [VECTOR, FRAME]), ["vector", "frame"])
    np.testing.assert_array_equal(run(compiled, 9, tmp_path), Pruned()(VECTOR, FRAME))


def changed_through_a_view(x, frame):
    mask = torch.ones(4, dtype=torch.bool)
    mask[:1] = x[0, 0, :1] > 0
    return [x[..., mask]]


def routed_by_the_input(x, frame):
    rows = torch.ones(6, 8).bfloat16()
    ends = (x[0, 0, :1] > 0).int() * 6
    return [functional.grouped_mm(rows, torch.ones(1, 8, 8).bfloat16(), offs=ends)]


def in_a_loop(x, frame):
    return [repeat(lambda value, time: value if time > 0 else -value, x, torch.arange(2))]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, frame: [x[x > 0]], "aten.index.Tensor.*shape depends on the data"),
        (lambda x, frame: [x.nonzero()], "aten.nonzero.default is not supported.*known_values.py"),
        (lambda x, frame: [x.masked_scatter(x > 0, x)], "aten.masked_scatter.default is not"),
        (lambda x, frame: [x[torch.rand(2) > 0.5]], "shape depends on the data"),
        (changed_through_a_view, "shape depends on the data"),
        (lambda x, frame: [x if x.sum() > 0 else -x], "__bool__, used at .*known_values.py.*input"),
        (routed_by_the_input, "_grouped_mm"),
        (in_a_loop, "__bool__, used at .*known_values.py"),
    ],
)
def test_what_an_input_a_draw_or_an_iteration_changes_is_refused_by_name(function, cause):
    with pytest.raises(actuon.Error, match=cause):
        lower(function)
