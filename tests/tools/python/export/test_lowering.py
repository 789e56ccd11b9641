"""Each supported ATen operator against PyTorch, the limits of lowering, and provenance."""

import functools
import itertools
import linecache
import math
from pathlib import Path

import lerobot
import numpy as np
import pytest
import torch
from torch.nn import functional

import actuon
from actuon import _compiler
from actuon.export import pillow
from actuon.export.cases import tensors_of
from actuon.export.lowering import compile_trace
from actuon.export.operators import OPERATORS, SHAPE_READERS
from actuon.export.operators.resizing import resize
from actuon.export.original import Original
from actuon.export.standard_cases import Case, make_checkpoint
from actuon.export.trace import capture
from actuon.export.wrapper import ChunkWrapper
from tests.tools.python.export.helpers import small

GENERATOR = torch.Generator().manual_seed(0)
VECTOR = torch.randn(24, generator=GENERATOR)
FRAME = torch.randint(256, (9, 7, 3), dtype=torch.uint8, generator=GENERATOR)
FILTERS = torch.randn(6, 1, 3, 2, generator=GENERATOR)
STATISTICS = torch.rand(4, 3, generator=GENERATOR).unbind()


class Function(torch.nn.Module):
    """Joins the tensors that a function gives into one row, which serves as a chunk."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, vector, frame):
        results = self.function(vector.view(2, 3, 4), frame)
        return torch.cat([result.reshape(1, -1).float() for result in results], dim=1)


def lower(function, dtype="fp32"):
    trace = capture(Function(function), [VECTOR, FRAME])
    return trace, compile_trace(trace, ["vector", "frame"], dtype)


def run(compiled, size, folder, backend="reference"):
    bundle = str(folder / "function.actuon")
    joints = [_compiler.Joint()] * size
    compiled.write(bundle, policy="test", joints=joints, actions_per_chunk=1)
    with actuon.Policy(bundle, backend=backend) as policy:
        return policy.predict_chunk({"vector": VECTOR.numpy(), "frame": FRAME.numpy()})


def views(x, frame):
    yield from (x[:], x[:, -2:], x[..., 1:100:2], x[-1], x.select(-1, 2), torch.ops.aten.alias(x))
    yield from (x.transpose(-1, 0), x.permute(1, -1, 0), x[:1].squeeze(0), x.unsqueeze(-2))
    yield from (x[:, :1].expand(5, -1, 3, -1).contiguous(), x.flatten(1), x.clone())
    yield from (*x.unbind(-2)[::-1], *x.split(3, dim=-1)[::-1])
    yield from (torch.stack([x, -x], dim=-1), torch.cat([x, torch.ones(2, 1, 4)], dim=-2))
    yield from (x[0].T, x[1].t(), x[:1, :, :1].squeeze(), x.detach(), *x.chunk(2, dim=1)[::-1])
    yield from (*x.split([1, 3], dim=-1)[::-1], torch.cat([x[:, :0], x, torch.ones(2, 0, 4)], 1))
    yield from (x[0, 0].expand_as(x), functional.pad(x, (0, 3)), functional.pad(x, (0, 0)))
    yield from (functional.pad(x, (1, 2, 0, 0, 2, 0), value=-1.5), x.unflatten(-1, (2, 2)))


def repeats_and_many_axes(x, frame):
    yield from (x.repeat(2, 1, 3, 2), x.repeat_interleave(3, dim=-2), x.repeat_interleave(2))
    many = torch.cat([x.flatten() * factor for factor in range(1, 33)]).view(*[2] * 8, 1, 3)
    for axes in ((9, 8, 7, 6, 5, 4, 3, 2, 1, 0), (0, 1, 4, 7, 5, 8, 3, 2, 6, -1), range(10)):
        yield many.permute(*axes).reshape(-1, 3)


def assignments(x, frame):
    filled = torch.empty(2, 3, 4)
    filled[0] = x[1]
    filled[-1] = filled[0].exp()
    changed = torch.empty_like(x)
    changed[:] = x
    changed[:, 1:2] = x[0, 0]
    changed[..., ::3] = x[..., :2].argmax(0)
    changed[:, 3:] = x[:, :0]
    long = x.flatten().clone()
    long[1:20:3] = x[1].flatten()[:7]
    yield from (long, filled, changed, functional.batch_norm(x, *STATISTICS))


def slice_assignments(x, frame):
    halves = torch.empty_like(x)
    halves[..., :2] = x[..., 2:] * 2
    halves[..., 2:] = -x[..., :2]
    product = x @ x[0].T
    product *= 3
    yield from (halves, product)


def a_slice_assignment_behind_a_view(x, frame):
    product = x @ x[0].T
    view = product.view(6, 3)
    product[:, 1:] = x[:, 1:, 1:]
    yield view


def arithmetic(x, frame):
    yield from (x.square(), x.clamp(-1, 1).arcsin(), frame.type_as(x))
    yield from (x.abs().sqrt(), x.abs().log(), x.exp(), x.tanh(), x.sigmoid(), x.relu())
    yield from (functional.silu(x), functional.gelu(x), functional.gelu(x, approximate="tanh"))
    yield from (torch.add(x, x[0], alpha=3), torch.sub(x, 2, alpha=0.5), x * torch.arange(4))
    yield from (torch.tensor(2.0) / x, x.maximum(x[:, :1]), x.minimum(torch.zeros_like(x)))
    yield from (x + torch.ones_like(x).cumsum(1), x - torch.full_like(x, 3), frame / 255)
    yield from (
        functional.dropout((x * 2).add_(x).relu_(), training=False),
        torch.as_tensor(x),
    )
    yield from (functional.mish(x), functional.elu(x), (9 * x).sin(), (9 * x).cos(), x.floor())
    yield from (1 - x, torch.rsub(x, 2, alpha=3), x.reciprocal(), x.abs().rsqrt())
    yield from (x.sign(), (x - x).sign(), x.round(), ((4 * x).floor() / 2).round())
    yield (x.abs() * 70).to(torch.uint8).transpose(0, 1)[1:]
    yield from (x**exponent for exponent in (0, 1, 2, 5, -2))
    yield from (x.abs() ** exponent for exponent in (0.5, 1.7, -0.3))
    yield from (x.clamp(-1, 0.5), x.clamp(max=0), x.clamp(1, -1), x.clamp(x[0], x[1]))
    yield from ((x / 0).nan_to_num() / 1e38, x + x.new_ones(4) * 2, x + x.new_zeros(5, 1, 1, 1))


def truth_values_and_integers(x, frame):
    whole = (3 * x).long()
    for other in (whole[0], 1):
        yield from (whole < other, whole <= other, whole == other)
        yield from (whole > other, whole >= other, whole != other)
    yield from (~(x > 0), (x > 0) & (x < 1), (x < 0) | (x > 1), (x > 0) + (x > 1), whole.bool())
    yield from (whole * 2 + 1, whole / 2, whole.int(), frame.long() - 3, (x > 0).sum(1))
    yield torch.ops.aten.to.dtype_layout(whole, dtype=torch.float32)
    yield from (torch.where(x > 0, *pair) for pair in ((x, x[0]), (x, 2), (1.5, x), (1, 2)))
    yield from (x.masked_fill(x > 1, 7), x.masked_fill(x[0] > 1, -math.inf).exp())


def reductions(x, frame):
    yield from (x.sum(), x.mean(), x.max(), x.min(), x.argmax(), x[0, 0, 0].sum(0))
    for axes in (0, -1, (1, 2), (2, 0)):
        yield from (x.sum(axes), x.mean(axes, keepdim=True), x.amax(axes), x.amin(axes))
        yield from (x.std(axes), x.var(axes, unbiased=False))
        yield from (x.std(axes, correction=0.5), x.var(axes, correction=1, keepdim=True))
    yield from ((x > 0).cumsum(-1), x[0, 0, 0].cumsum(0))
    for axis in range(3):
        yield from (
            x.cumsum(axis),
            *x.max(axis),
            *x.min(axis, keepdim=True),
            x.argmin(axis),
            x.floor().argmax(axis),
        )
        yield from (*x.topk(2, axis), *x.topk(1, axis, largest=False))


def picks(x, frame):
    rows, columns = x.argmax(1), x.argmax(2)
    for index in (rows, indices(3, 2, 4)):
        yield from (x.gather(1, index[:, None]), x.gather(2, index[:1, None, :3]))
        yield from (x.take_along_dim(index[:1, :, None], 1), x.take_along_dim(index))
        yield from (x.index_select(-2, index[0]), functional.embedding(index, x[0]))
        yield from (x[:, index], x[:, -1 - index], x[:, index[0, 0][None]])
        yield from (x[:, index, columns[:, :1] - 4], x[torch.tensor([[1], [-2]]), :, index])
        yield x.scatter(1, index[:, None], 9.0)
        yield from (x.transpose(0, 1)[index[0, 0]], x[:, -1 - index[0, 1], torch.arange(2)])
    yield from (functional.one_hot(rows, 5), rows.gather(1, columns), rows.scatter(1, columns, 7))
    yield x[0, 0, 0].gather(0, torch.tensor(0))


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
    yield functional.conv2d(image, FILTERS, padding="valid", groups=3)
    volumes = x.view(2, 1, 1, 3, 4)
    yield functional.conv3d(volumes, FILTERS.view(3, 1, 1, 3, 4), FILTERS[:3, 0, 0, 0])
    yield functional.conv3d(volumes, FILTERS[:, None], padding=(0, 1, 0))
    yield from (functional.adaptive_avg_pool2d(each, (4, 10)) for each in (image, image[0]))
    yield pillow.RESIZE(frame.permute(2, 0, 1)[None], [5, 11])
    yield functional.max_pool2d(image, 2)
    yield functional.max_pool2d(image, (3, 2), stride=2, padding=(1, 0), ceil_mode=True)
    yield from (torch.bmm(x, x.transpose(1, 2)), x @ x[0].transpose(0, 1))
    yield from (functional.linear(x, x[1]), x.softmax(1), functional.layer_norm(x, (3, 4), eps=0.1))
    yield from (x[0].mm(x[1].T), x @ x[0, 0], x[0, 0, :3] @ x)
    yield functional.conv1d(x, FILTERS[:, 0], FILTERS[:, 0, 0, 0], stride=2, padding=1)
    yield from (functional.group_norm(x, 1, *STATISTICS[:2]), functional.group_norm(image, 3))
    yield from (
        functional.batch_norm(image, *STATISTICS),
        functional.batch_norm(x, *STATISTICS[:2]),
    )
    yield torch.linalg.cholesky(torch.diag_embed(x.exp()))


def complex_rotation(x, frame):
    turns = torch.polar(torch.ones(3, 2), torch.arange(6.0).view(3, 2))
    pairs = torch.view_as_complex(x.reshape(2, 3, 2, 2))
    yield from (torch.view_as_real(pairs * each).flatten(-2) for each in (turns, pairs))


def attention(x, frame):
    heads, attend = x[None], functional.scaled_dot_product_attention
    yield from (attend(heads, -heads, heads), attend(heads, heads, heads, is_causal=True))
    yield attend(heads, heads, heads, x[0, :, :3] >= x[0, :, :1], scale=0.3)
    yield attend(heads.view(1, 6, 1, 4), heads, -heads, x[0, :1, :3], enable_gqa=True)


def transposed_convolutions(x, frame):
    weight, bias = FILTERS.view(3, 2, 6), FILTERS[:2, 0, 0, 0]
    geometries = [
        (4, 2, 1, 0),
        (1, 1, 0, 0),
        (3, 1, 2, 0),
        (5, 3, 1, 2),
        (2, 3, 0, 2),
        (6, 2, 3, 1),
    ]
    for size, *geometry in geometries:
        yield functional.conv_transpose1d(x, weight[..., :size], bias, *geometry)
    yield functional.conv_transpose1d(x, weight)


def indices(limit, *shape):
    return torch.from_numpy(np.random.default_rng(0).integers(limit, size=shape))


def scatters(x, frame):
    # Equal indices occur in most of these, and the last of them wins.
    for axis, size in ((0, 2), (1, 3), (-1, 4)):
        yield x.scatter(axis, indices(size, 2, 3, 4), -x)
        yield x.scatter(axis, indices(size, 1, 2, 3), x.exp())
        yield x.scatter(axis, indices(size, 2, 2, 2), 0.5)
    yield x.scatter(1, indices(3, 2, 7, 4), -3)
    yield x.scatter(1, torch.zeros(2, 0, 4, dtype=torch.int64), 1.0)
    yield x[0, 0, 0].scatter(0, torch.tensor(0), x[1, 1, 1])
    yield torch.ones(2, 5, 4).scatter_(1, indices(5, 2, 3, 4), x)
    columns, rows, grid = x.clone(), x.clone(), x.clone()
    columns[..., (3, 1)] = 0.0
    rows[:, [-1, 0]] = x[:, :2].exp()
    grid[..., torch.tensor([[2], [0]])] = x[0, 0, :2, None]
    yield from (columns, rows, grid)


def resizes(x, frame):
    image = (frame.float() / 255).permute(2, 0, 1).unsqueeze(0)
    geometries = [{"size": size} for size in ((4, 3), (14, 5), (9, 1))]
    geometries.append({"scale_factor": (0.6, 1.7)})
    for geometry in geometries:
        for mode in ("nearest", "nearest-exact"):
            yield functional.interpolate(image, mode=mode, **geometry)
        for mode, corners, smooth in itertools.product(
            ("bilinear", "bicubic"), *[(False, True)] * 2
        ):
            yield functional.interpolate(
                image, mode=mode, align_corners=corners, antialias=smooth, **geometry
            )


def test_every_operator_in_the_table_matches_pytorch(tmp_path):
    traced = set()
    moves = (views, assignments, mutation_through_a_view, mutation_behind_a_view, scatters, picks)
    elements = (arithmetic, truth_values_and_integers, reductions, complex_rotation)
    moves += (slice_assignments, a_slice_assignment_behind_a_view, repeats_and_many_axes)
    for function in (*moves, *elements, layers, attention, transposed_convolutions, resizes):
        trace, compiled = lower(function)
        traced |= {node.target for node in trace.calls}
        expected = Function(function)(VECTOR, FRAME).numpy()
        for backend in ("reference", "cpu"):
            chunk = run(compiled, expected.size, tmp_path, backend)
            np.testing.assert_allclose(chunk, expected, 1e-5, 1e-6, err_msg=function.__name__)
    assert (OPERATORS.keys() | SHAPE_READERS) - traced == set()


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize(("dtype", "element"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_a_scatter_before_a_product_runs_in_16_bits(dtype, element, backend, tmp_path):
    def scattered(x):
        return x.scatter(1, indices(3, 2, 2, 4), -x).scatter(-1, indices(4, 2, 3, 1), 0.1)

    _, compiled = lower(lambda x, frame: [functional.linear(scattered(x), torch.eye(4))], dtype)
    types = [step.output_dtype for step in compiled.steps if step.operator == "scatter"]
    assert types == [str(element).removeprefix("torch.")] * 2
    expected = scattered(VECTOR.view(2, 3, 4).to(element)).float().view(1, -1)
    np.testing.assert_array_equal(run(compiled, 24, tmp_path, backend), expected)


def test_positions_and_their_rotary_angles_are_not_rounded_to_16_bits(tmp_path):
    def angles(x, frame):
        positions = frame.flatten()[:40].long().cumsum(0).float()
        return [x.view(24, 1) @ positions[None]]

    expected = Function(angles)(VECTOR, FRAME).numpy()
    np.testing.assert_array_equal(run(lower(angles, "bf16")[1], expected.size, tmp_path), expected)


def test_a_resize_takes_only_the_taps_that_it_needs():
    def halve(x, frame):
        image = frame.float()[None, None, :, :, 0]
        return [
            functional.interpolate(image, (4, 3), mode=mode) for mode in ("nearest", "bilinear")
        ]

    weights = [step.input_shapes[2] for step in lower(halve)[1].steps if step.operator == "resize"]
    assert weights == [(4, 1), (4, 2)]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "pillow"])
@pytest.mark.parametrize("size", [(13, 150), (90, 4), (31, 29), (200, 70)])
def test_bytes_are_resized_to_the_bit_even_in_a_16_bit_bundle(mode, size, tmp_path):
    def resized(x, frame):
        # Bright, so that the sums are at their largest, and with edges that overshoot.
        picture = frame.repeat(10, 10, 1).permute(2, 0, 1)[None] / 255
        levels = ((picture * 3).clamp(0, 1) * 255).to(torch.uint8)
        if mode == "pillow":
            return [pillow.RESIZE(levels, size).transpose(1, 3)]
        return [functional.interpolate(levels, size, mode=mode, antialias=True).transpose(1, 3)]

    class Rows(Function):
        def forward(self, vector, frame):
            return super().forward(vector, frame).view(-1, 3)

    compiled = compile_trace(capture(Rows(resized), [VECTOR, FRAME]), ["vector", "frame"], "bf16")
    for backend in ("reference", "cpu"):
        chunk = run(compiled, 3, tmp_path, backend)
        np.testing.assert_array_equal(chunk, Rows(resized)(VECTOR, FRAME))


def test_an_interpolation_that_tables_cannot_reproduce_is_refused(monkeypatch):
    bicubic = torch.ops.aten.upsample_bicubic2d.vec
    clamped = functools.partial(resize, lambda *arguments: bicubic(*arguments).clamp(0, 1))
    monkeypatch.setitem(OPERATORS, bicubic, clamped)
    with pytest.raises(actuon.Error, match="upsample_bicubic2d.*each axis on its own"):
        lower(lambda x, frame: [functional.interpolate(x[None], (7, 9), mode="bicubic")])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, frame: [torch.poisson(x)], "aten.poisson.default is not supported"),
        (lambda x, frame: [functional.dropout(x)], "aten.dropout.default is not supported"),
        (lambda x, frame: [x.half().float()], "PyTorch gives float16"),
        (lambda x, frame: [(frame + frame).float()], "PyTorch gives uint8"),
        (lambda x, frame: [x.view(1, 1, 1, 1, 2, 3, 4) + 1], "aten.add.Tensor.*at most 6 axes"),
        (lambda x, frame: [x if x.sum() > 0 else -x], "torch.export cannot trace"),
        (lambda x, frame: [x.add_(1)], "change nothing"),
        (lambda x, frame: [x.short()], "PyTorch gives int16"),
        (lambda x, frame: [x[x > 0]], "aten.index.Tensor.*shape depends on the data"),
        (lambda x, frame: [x.long() & x.long()], "expected booleans"),
        (lambda x, frame: [functional.elu(x, 0.5)], "aten.elu.default.*got .0.5, 1, 1"),
        (lambda x, frame: [x.nan_to_num(0, 1, -1)], "stand-ins for infinity, got 1"),
        (lambda x, frame: [torch.linalg.cholesky(x @ x.transpose(1, 2))], "from diag_embed"),
        (lambda x, frame: [torch.diag_embed(x, 1)], "got diagonal 1"),
        (lambda x, frame: [functional.batch_norm(x, None, None, training=True)], "of its batch"),
        (lambda x, frame: [functional.conv_transpose1d(x, x[0, :, None], groups=3)], "3 groups"),
        (lambda x, frame: [x.scatter(0, torch.full((1, 1, 1), 2), x)], "from 0 to 1, got 2"),
        (lambda x, frame: [x.index_put([indices(2, 1)], x[:1], True)], "got accumulation"),
        (lambda x, frame: [x.index_put([indices(2, 1)] * 2, x[0, 0])], "got indices on 2 axes"),
        (lambda x, frame: [x.scatter_add(0, indices(2, 1, 1, 1), x)], "aten.scatter_add.default"),
        (lambda x, frame: [functional.interpolate(x, 5, mode="linear")], "upsample_linear1d"),
        (lambda x, frame: [functional.interpolate(frame[None], 5).float()], "got uint8"),
        (lambda x, frame: [torch.view_as_complex(x.view(12, 2)).abs()], "aten.abs.*complex"),
        (lambda x, frame: [functional.pad(x, (1, 1), "reflect")], "got reflect"),
        (
            lambda x, frame: [functional.conv2d(x[:, None], FILTERS[..., :1], padding="same")],
            "same",
        ),
    ],
    ids=[
        "noise",
        "dropout",
        "cast",
        "wrapping bytes",
        "seven axes",
        "branch",
        "changed input",
        "short integers",
        "mask as index",
        "bits",
        "scaled ELU",
        "chosen infinities",
        "full covariance",
        "other diagonal",
        "batch statistics",
        "grouped transposed convolution",
        "index out of range",
        "summing assignment",
        "assignment on two axes",
        "summing scatter",
        "1-D resize",
        "resized bytes",
        "complex modulus",
        "reflected padding",
        "padding to the same size",
    ],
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
