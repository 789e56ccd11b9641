"""Every step of the conformance suite, recomputed with PyTorch's own functions in float64."""

import functools
import math
from collections import defaultdict

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.backends.reference.records import read_case_steps


def gelu_tanh(x):
    return functional.gelu(x, approximate="tanh")


def of_an_angle(function):
    return lambda x: function(x).masked_fill(x.abs() > LARGEST_EXACT_INTEGER, math.nan)


def as_truth(function):
    return lambda x, y: function(x, y).double().masked_fill(x.isnan() | y.isnan(), math.nan)


NOT_AN_INTEGER = -(2**31)
LARGEST_EXACT_INTEGER = 2**24
BYTE_OF_ZERO = 128

# In the order of the enumerators in core/program/operators.h.
ACTIVATIONS = [torch.clone, torch.relu, functional.gelu, gelu_tanh, functional.silu]
ACTIVATIONS += [functional.mish, functional.elu, torch.tanh, torch.sigmoid]
BINARY = [torch.add, torch.sub, torch.mul, torch.div, torch.maximum, torch.minimum]
UNARY = [torch.neg, torch.abs, torch.exp, torch.log, torch.sqrt, torch.tanh, torch.sigmoid]
COMPARISONS = [as_truth(torch.lt), as_truth(torch.eq)]
OPCODES = ["input", "constant", *BINARY, *UNARY, *ACTIVATIONS[1:7], torch.floor]
OPCODES += [of_an_angle(torch.sin), of_an_angle(torch.cos), *COMPARISONS, "select"]
REDUCTIONS = [torch.sum, torch.mean, functools.partial(torch.var, correction=0)]
REDUCTIONS += [torch.amax, torch.amin, torch.argmax, torch.argmin]


def epilogue(step, x, bias=None, gate=None, residual=None):
    first, last = (ACTIVATIONS[number] for number in step["activations"])
    x = first(x if bias is None else x + bias)
    x = x if gate is None else x * gate
    return last(x if residual is None else x + residual)


def padded_channels_first(step, image, value):
    pairs = reversed(list(zip(step["pad_before"], step["pad_after"], strict=True)))
    return functional.pad(image.movedim(-1, 1), [n for pair in pairs for n in pair], value=value)


def matmul(step, left, right, bias, gate, residual, scales=None):
    if scales is not None:
        right = (right - BYTE_OF_ZERO) * scales[:, None]
    sums = torch.bmm(left, right.mT)
    if step["paired"]:
        sums, gate = sums[..., ::2], sums[..., 1::2]
    return epilogue(step, sums, bias, gate, residual)


def convolution(step, image, weight, *rest):
    result = functional.conv3d(
        padded_channels_first(step, image, 0.0),
        weight.movedim(-1, 1).contiguous(),
        stride=step["stride"],
        dilation=step["dilation"],
        groups=step["groups"],
    )
    return epilogue(step, result.movedim(1, -1), *rest)


def pool(step, image):
    padded = padded_channels_first(step, image, -math.inf)
    result = functional.max_pool3d(padded, step["size"], step["stride"], dilation=step["dilation"])
    return result.movedim(1, -1)


def attention(step, query, key, value, mask):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        result = functional.scaled_dot_product_attention(
            query, key, value, mask, scale=step["scale"], enable_gqa=True
        )
    if mask is None:
        return result
    # PyTorch's fused function zeroes a row that has no key left; softmax, and we, give NaN.
    return result.masked_fill((mask == -math.inf).all(-1, keepdim=True), math.nan)


def norm(step, x, scale, *rest):
    function = [functional.layer_norm, functional.rms_norm][step["kind"]]
    return epilogue(step, function(x, x.shape[-1:], scale, eps=step["epsilon"]), *rest)


def softmax(step, x):
    return torch.softmax(x, -1)


def exact_or_nan(x):
    return x.masked_fill(x.abs() > LARGEST_EXACT_INTEGER, math.nan)


def pointwise(step, *inputs):
    *types, result_type = (view["type"] for view in step["views"])
    inputs = [exact_or_nan(x) if t == "int32" else x for x, t in zip(inputs, types, strict=True)]
    results = []
    for number, left, right, condition, constant in step["code"]:
        opcode = OPCODES[number]
        if opcode == "input":
            result = inputs[left]
        elif opcode == "constant":
            result = torch.full_like(inputs[0], constant)
        elif opcode == "select":
            result = torch.where(results[condition] != 0, results[left], results[right])
            result = result.masked_fill(results[condition].isnan(), math.nan)
        elif opcode in BINARY + COMPARISONS:
            result = opcode(results[left], results[right])
        else:
            result = opcode(results[left])
        results.append(result.float().double())
    return exact_or_nan(results[-1]) if result_type == "int32" else results[-1]


def scatter(step, data, indices, updates):
    indices = indices.long()
    outside = (indices < 0) | (indices >= data.shape[1])
    indices = indices.masked_fill(outside, 0)
    # One update at a time, since PyTorch leaves the winner of equal indices open.
    for index, update in zip(indices.split(1, 1), updates.split(1, 1), strict=True):
        data = data.scatter(1, index, update)
    return data.masked_fill(outside.any(1, keepdim=True), math.nan)


def filter_last_axis(image, starts, weights):
    windows = image.unfold(-1, weights.shape[1], 1)
    inside = starts.long().clamp(0, windows.shape[-2] - 1)
    return (windows[..., inside, :] * weights).sum(-1).masked_fill(inside != starts, math.nan)


def resize(step, image, row_starts, row_weights, column_starts, column_weights):
    narrowed = filter_last_axis(image.movedim(-1, 1), column_starts, column_weights)
    return filter_last_axis(narrowed.mT, row_starts, row_weights).mT.movedim(1, -1)


def group_norm(step, x, scale, *rest):
    # The functional form refuses a group of one element.
    result = torch.group_norm(x.mT.contiguous(), step["groups"], scale, eps=step["epsilon"])
    return epilogue(step, result.mT, *rest)


def nan_for_lines_with_nan(x, result):
    return result.double().masked_fill(x.isnan().any(1, keepdim=True), math.nan)


def reduce(step, x):
    return nan_for_lines_with_nan(x, REDUCTIONS[step["kind"]](x, 1, keepdim=True))


def top_k(step, x):
    # A stable sort, since `torch.topk` leaves the order of equal elements open.
    order = x.argsort(dim=1, descending=True, stable=True)
    return nan_for_lines_with_nan(x, order[:, : step["views"][-1]["shape"][1]])


def gather(step, data, indices):
    outside = (indices < 0) | (indices >= data.shape[1])
    return data.gather(1, indices.long().masked_fill(outside, 0)).masked_fill(outside, math.nan)


def philox(counter, key):
    """Philox 4x32-10, on uint64 arrays that each hold 32 bits."""
    for _ in range(10):
        high0, low0 = np.divmod(counter[0] * 0xD2511F53, 2**32)
        high2, low2 = np.divmod(counter[2] * 0xCD9E8D57, 2**32)
        counter = [high2 ^ counter[1] ^ key[0], low2, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def random(step, key, supplied):
    *seed, chunk_low, chunk_high, use_supplied = (int(word) % 2**32 for word in key)
    distribution = ["uniform", "normal", "exponential", "integer"][step["distribution"]]
    if supplied is not None and use_supplied:
        valid = (supplied >= 0) & (supplied < step["bound"]) & (supplied == supplied.floor())
        return supplied.masked_fill(~valid, math.nan) if distribution == "integer" else supplied
    draws, count = step["views"][-1]["shape"]
    rows, blocks = np.indices((draws, math.ceil(count / 4)), dtype=np.uint64)
    chunk = [np.full_like(rows, word) for word in (chunk_low, chunk_high)]
    words = np.stack(philox([blocks, rows + step["first_draw"], *chunk], seed), -1)
    words = torch.from_numpy(words.astype(np.int64)).flatten(1)
    uniform = ((words >> 9).double() + 0.5) / 2**23
    pairs = torch.polar((-2 * uniform[:, ::2].log()).sqrt(), 2 * math.pi * uniform[:, 1::2])
    return {
        "uniform": uniform,
        "normal": torch.view_as_real(pairs).flatten(1),
        "exponential": -uniform.log(),
        "integer": (words * step["bound"] >> 32).double(),
    }[distribution][:, :count]


FUNCTIONS = [matmul, convolution, pool, attention, norm, softmax, pointwise, scatter, resize]
OPERATORS = {f.__name__: f for f in (*FUNCTIONS, group_norm, reduce, top_k, gather, random)}


def stored_as(dtype, values):
    if dtype == torch.int32:
        return values.nan_to_num(NOT_AN_INTEGER).to(dtype)
    if dtype == torch.uint8:
        return values.nan_to_num(0).to(dtype)
    return values.float().to(dtype)


def read_view(view, buffer):
    if view is None:
        return None
    elements = torch.frombuffer(bytearray(buffer), dtype=getattr(torch, view["type"]))
    return elements.as_strided(view["shape"], view["strides"], view["offset"])


@pytest.fixture(scope="module")
def steps(build_folder):
    """By operator: each step's description, inputs, and the reference's answer."""
    found = defaultdict(list)
    for step, buffers in read_case_steps(build_folder):
        *inputs, answer = map(read_view, step["views"], buffers)
        found[step["operator"]].append((step, inputs, answer))
    return found


def test_every_operator_has_a_counterpart(steps):
    assert set(steps) == {*OPERATORS, "copy"}


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_reference_is_within_one_rounding_of_float64(steps, operator):
    assert steps[operator]
    for step, inputs, answer in steps[operator]:
        doubles = [None if tensor is None else tensor.double() for tensor in inputs]
        expected = stored_as(answer.dtype, OPERATORS[operator](step, *doubles))
        torch.testing.assert_close(
            answer,
            expected,
            rtol=2.0**-23 if answer.is_floating_point() else 0,
            atol=1e-11,
            equal_nan=True,
            msg=lambda message, name=step["case"]: f"{name}: {message}",
        )


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_the_antialiased_cases_are_what_interpolate_gives(steps, mode):
    cases = [found for found in steps["resize"] if f"antialiased {mode}" in found[0]["case"]]
    assert cases
    for step, (image, *_), answer in cases:
        expected = functional.interpolate(
            image.double().movedim(-1, 1), answer.shape[1:3], mode=mode, antialias=True
        )
        torch.testing.assert_close(
            answer.double(),
            expected.movedim(1, -1),
            rtol=torch.finfo(answer.dtype).eps / 2,
            atol=3e-7,  # The tables are float32.
            msg=lambda message, name=step["case"]: f"{name}: {message}",
        )


def test_a_copy_keeps_every_bit(steps):
    assert steps["copy"]
    for step, (source,), answer in steps["copy"]:
        bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32}[source.element_size()]
        assert torch.equal(answer.view(bits), source.view(bits)), step["case"]
