"""The builder means what PyTorch means, and refuses by name what it cannot build."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import actuon
from actuon import _compiler


def new_builder():
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test", "model.layer", "model.py", 12)
    return builder


def write(compiled, path, joints=1, **options):
    compiled.write(
        str(path),
        policy="test",
        joints=[_compiler.Joint()] * joints,
        actions_per_chunk=1,
        **options,
    )
    return path


def pool_case(shape, size, stride, padding, dilation, ceil_mode):
    arguments = (size, stride, padding, dilation, ceil_mode)
    pool = getattr(functional, f"max_pool{len(size)}d")
    return [shape], lambda b, x: b.max_pool(x, *arguments), lambda x: pool(x, *arguments)


def convolution_case(shape, weight, *arguments):
    convolve = getattr(functional, f"conv{len(shape) - 2}d")
    return (
        [shape, weight, weight[:1]],
        lambda b, *tensors: b.convolution(*tensors, *arguments),
        lambda *tensors: convolve(*tensors, *arguments),
    )


# The shapes of the arguments, the builder's call and PyTorch's.
CASES = {
    "views": (
        [(3, 1, 7)],
        lambda b, x: b.expand(b.slice(b.permute(x, [-1, 1, 0]), 0, 1, 7, 4), [2, 2, 5, 3]),
        lambda x: x.permute(-1, 1, 0)[1:7:4].expand(2, 2, 5, 3),
    ),
    "concatenate": (
        [(2, 3), (2, 1)],
        lambda b, x, y: b.concatenate([x, y, x], -1),
        lambda x, y: torch.cat([x, y, x], -1),
    ),
    "broadcast": (
        [(2, 1, 3), (4, 1)],
        lambda b, x, y: b.binary("subtract", 1.5, b.binary("minimum", x, y)),
        lambda x, y: 1.5 - torch.minimum(x, y),
    ),
    "unary": (
        [(9,)],
        lambda b, x: b.unary("silu", b.unary("gelu_tanh", b.unary("negate", x))),
        lambda x: functional.silu(functional.gelu(-x, approximate="tanh")),
    ),
    "matmul": ([(2, 1, 3, 4), (5, 4, 2)], lambda b, x, y: b.matmul(x, y), torch.matmul),
    "linear": ([(2, 3, 4), (5, 4), (5,)], lambda b, *t: b.linear(*t), functional.linear),
    "linear of a vector": ([(4,), (5, 4)], lambda b, *t: b.linear(*t), functional.linear),
    "convolution 1d": convolution_case((2, 4, 9), (6, 2, 3), [2], [1], [2], 2),
    "convolution 2d": convolution_case((2, 3, 6, 7), (4, 3, 3, 2), [1, 2], [2, 0], [2, 1], 1),
    "convolution 3d": convolution_case(
        (1, 2, 4, 5, 6), (3, 2, 2, 3, 1), [2, 1, 3], [1, 0, 0], [1, 2, 1], 1
    ),
    "pool": pool_case((2, 3, 7, 8), [3, 2], [2, 3], [1, 0], [1, 2], False),
    "pool rounded up": pool_case((1, 2, 6, 9), [3, 2], [2, 2], [0, 0], [1, 1], True),
    "pool that would start in the padding": pool_case((1, 2, 5), [2], [2], [1], [1], True),
    "layer norm": (
        [(2, 3, 4), (3, 4), (3, 4)],
        lambda b, x, scale, shift: b.norm("layer", x, 2, scale, shift, 1e-3),
        lambda x, scale, shift: functional.layer_norm(x, (3, 4), scale, shift, 1e-3),
    ),
    "rms norm": (
        [(2, 5)],
        lambda b, x: b.norm("rms", x, 1, None, None, 1e-3),
        lambda x: functional.rms_norm(x, (5,), eps=1e-3),
    ),
    "softmax": ([(2, 3, 4)], lambda b, x: b.softmax(x, 0), lambda x: x.softmax(0)),
    "attention": (
        [(2, 3, 4, 5), (2, 3, 6, 5), (2, 3, 6, 2), (4, 6)],
        lambda b, *t: b.attention(*t, 0.3),
        lambda *t: functional.scaled_dot_product_attention(*t, scale=0.3),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operation_gives_pytorchs_values(name, tmp_path):
    shapes, build, compute = CASES[name]
    random = np.random.default_rng(0)
    first, *others = (random.standard_normal(shape, dtype=np.float32) for shape in shapes)
    expected = compute(*map(torch.from_numpy, [first, *others])).numpy()

    builder = new_builder()
    value = builder.reshape(builder.input("x", "vector", [first.size]), first.shape)
    result = build(builder, value, *map(builder.constant, others))
    assert result.shape == expected.shape

    path = write(builder.compile(builder.reshape(result, [expected.size, 1])), tmp_path / "bundle")
    chunk = actuon.Policy(path, backend="reference").predict_chunk({"x": first.ravel()})
    np.testing.assert_allclose(chunk.ravel(), expected.ravel(), atol=1e-5)


def test_a_constant_may_have_any_strides(tmp_path):
    array = np.arange(24, dtype=np.float32).reshape(4, 6).T[::-2, 1:]
    builder = new_builder()
    total = builder.binary("add", builder.constant(array), builder.input("x", "vector", [1]))
    policy = actuon.Policy(write(builder.compile(total), tmp_path / "bundle", 3), "reference")
    np.testing.assert_array_equal(policy.predict_chunk({"x": np.ones(1, np.float32)}), array + 1)


MATRIX = np.arange(-12_000, 12_000).reshape(200, 120) % 255 - 127
SCALES = 2.0 ** -np.arange(200, dtype=np.float32).clip(max=8)


@pytest.mark.parametrize(
    "encode",
    [
        lambda values: (values,),
        lambda values: (values.astype(np.float16),),
        lambda values: ((values.view(np.uint32) >> 16).astype(np.uint16),),
        lambda values: (MATRIX.astype(np.int8), SCALES),
    ],
)
def test_a_weight_stands_for_float32_and_outlives_the_callers_array(tmp_path, encode):
    values = (MATRIX * SCALES[:, None]).astype(np.float32)
    builder = new_builder()
    zero = builder.input("x", "vector", [1])
    compiled = builder.compile(builder.binary("add", builder.weight(*encode(values.copy())), zero))
    policy = actuon.Policy(write(compiled, tmp_path / "bundle", 120), "reference")
    np.testing.assert_array_equal(policy.predict_chunk({"x": np.zeros(1, np.float32)}), values)


def compile_doubling():
    builder = new_builder()
    value = builder.input("x", "vector", [2])
    builder.set_source("double", "aten.mul", "model.head", "head.py", 3)
    return builder.compile(builder.reshape(builder.binary("multiply", value, 2.0), [2, 1]))


def test_the_summary_names_each_steps_sources():
    compiled = compile_doubling()
    (step,) = compiled.steps
    assert (step.operator, step.input_shapes, step.output_shape) == ("pointwise", [(2,)], (2,))
    assert "fuse_pointwise" in step.passes
    source = compiled.sources[step.sources[-1]]
    assert (source.name, source.operator, source.module) == ("double", "aten.mul", "model.head")
    assert (source.file, source.line, source.fate, source.removed_by) == ("head.py", 3, "step", "")


def test_compiling_twice_gives_the_same_file(tmp_path):
    first, second = (write(compile_doubling(), tmp_path / name) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_one_program_is_written_again_with_other_cases(tmp_path):
    compiled = compile_doubling()

    def verify(expected):
        call = _compiler.TestCall("predict_chunk", [0], np.array(expected, np.float32))
        blobs = [np.array([1, 2], np.float32).tobytes()]
        cases = [_compiler.TestCase("doubling", 1e-6, [call])]
        path = write(compiled, tmp_path / "bundle", blobs=blobs, cases=cases)
        return actuon.Policy(path, backend="reference").verify()

    assert verify([2, 4]).calls == 1
    with pytest.raises(actuon.Error, match="doubling"):
        verify([2, 5])


REFUSALS = {
    r"reshape: .*\[2, 3\], got \[4\]": lambda b, x: b.reshape(x, [4]),
    r"at most 6 axes, got 7": lambda b, x: b.reshape(x, [6, 1, 1, 1, 1, 1, 1]),
    r"permute: .* once, got \[0, -2\]": lambda b, x: b.permute(x, [0, -2]),
    r"slice: .* <= 3 .* got 1:4:1": lambda b, x: b.slice(x, 1, 1, 4),
    r"softmax: expected an axis of \[2, 3\], got 2": lambda b, x: b.softmax(x, 2),
    r"expand: .* got \[2, 4\]": lambda b, x: b.expand(x, [2, 4]),
    r"concatenate: .* got float32 \[6\]": lambda b, x: b.concatenate([x, b.reshape(x, [6])], 0),
    r"broadcast, got \[2, 3\] and \[6\]": lambda b, x: b.binary("add", x, b.reshape(x, [6])),
    r'unary: expected one of negate, .* got "tan"': lambda b, x: b.unary("tan", x),
    r"matmul: right: expected shape": lambda b, x: b.matmul(x, x),
    r"convolution: input: expected 3 to 5 axes": lambda b, x: b.convolution(x, x, None, [], [], []),
    r"pool: stride: .* at least 1, got \[0\]": lambda b, x: b.max_pool(
        b.reshape(x, [1, 2, 3]), [1], [0], [0], [1]
    ),
    r"norm: .* of \[3\], got \[2, 3\]": lambda b, x: b.norm("layer", x, 1, x, None, 1e-5),
    r"weight: expected float32, float16, uint16 or int8": lambda b, x: b.weight(np.zeros(2)),
    r"weight: expected 200 scales, got 0": lambda b, x: b.weight(MATRIX.astype(np.int8)),
    r"constant: expected float32, int32 or uint8": lambda b, x: b.constant(np.zeros(2)),
    r"scatter: expected indices and updates of \[2, 3\] .* got \[1, 2\]": lambda b, x: b.scatter(
        x, 1, b.constant(np.zeros((1, 2), np.int32)), x
    ),
    r"scatter: indices: expected int32": lambda b, x: b.scatter(x, 1, x, x),
    r"resize: input: expected 4 axes": lambda b, x: b.resize(x, (x, x), (x, x)),
    r'dtype: expected one of fp32, fp16, bf16; got "int8"': lambda b, x: b.compile(x, "int8"),
    r"observation: expected 1 inputs, got 0": lambda b, x: b.compile(
        b.linear(x, x), "fp16"
    ).check_overflow([[]], 1, 60),
    r"input 0: expected 24 bytes, got 1": lambda b, x: b.compile(
        b.linear(x, x), "fp16"
    ).check_overflow([[b"1"]], 1, 60),
    r"input: expected a new name, got x again": lambda b, x: b.input("x", "vector", [1]),
    r"input y: expected \[height, width, 3\]": lambda b, x: b.input("y", "image", [3, 4], "rgb8"),
    r"chunk: expected float32 \[chunk length, joints\]": lambda b, x: b.compile(b.reshape(x, [6])),
    r"joints: expected 3 .* got 1": lambda b, x: write(b.compile(x), "unwritten"),
    r"got one of another": lambda b, x: new_builder().unary("exp", x),
    r"has compiled its graph": lambda b, x: (b.compile(x), b.unary("exp", x)),
    r"call set_source first": lambda b, x: _compiler.Builder().input("x", "vector", [1]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_wrong_call_is_refused_by_name(message):
    builder = new_builder()
    with pytest.raises(_compiler.Error, match=message):
        REFUSALS[message](builder, builder.input("x", "vector", [2, 3]))
