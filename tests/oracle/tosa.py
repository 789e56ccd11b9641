"""Builds graphs of TOSA 1.0 operators. Nothing here computes: model.py runs them."""

import functools
import itertools
import math
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from tosa_tools.tosa_serializer import DType, NanPropagationMode

BOOL, INT8, INT32, SHAPE = DType.BOOL, DType.INT8, DType.INT32, DType.SHAPE
FP32, FP16, BF16 = DType.FP32, DType.FP16, DType.BF16
PROPAGATE = NanPropagationMode.PROPAGATE
# Of CONCAT's operands, at TOSA's 8K level.
LONGEST_LIST = 64

NUMPY_TYPES = {BOOL: np.bool_, INT8: np.int8, INT32: np.int32, SHAPE: np.int64}
NUMPY_TYPES |= {FP32: np.float32, FP16: np.float16, BF16: ml_dtypes.bfloat16}


def operator(name, *attributes, result=None, swapped=False):
    """A method of Tensor that is one elementwise operator of two operands."""

    def method(self, other):
        operands = (other, self) if swapped else (self, other)
        return elementwise(name, *operands, attributes=attributes, result=result)

    return method


@dataclass(eq=False, repr=False)
class Tensor:
    """The result of one TOSA operator. A constant has `values`."""

    operator: str
    shape: tuple[int, ...]
    type: DType
    inputs: tuple["Tensor", ...] = ()
    attributes: tuple = ()
    values: np.ndarray | None = None
    # Greater than that of any input.
    number: int = field(default_factory=itertools.count().__next__)

    __add__ = __radd__ = operator("ADD")
    __sub__ = operator("SUB")
    __rsub__ = operator("SUB", swapped=True)
    __gt__ = operator("GREATER", result=BOOL)
    __lt__ = operator("GREATER", result=BOOL, swapped=True)
    __ge__ = operator("GREATER_EQUAL", result=BOOL)
    __le__ = operator("GREATER_EQUAL", result=BOOL, swapped=True)
    __xor__ = operator("BITWISE_XOR")
    __lshift__ = operator("LOGICAL_LEFT_SHIFT")
    __rshift__ = operator("LOGICAL_RIGHT_SHIFT")
    equals = operator("EQUAL", result=BOOL)
    maximum = operator("MAXIMUM", PROPAGATE)
    minimum = operator("MINIMUM", PROPAGATE)

    def __and__(self, other):
        return elementwise("LOGICAL_AND" if self.type == BOOL else "BITWISE_AND", self, other)

    def __or__(self, other):
        return elementwise("LOGICAL_OR" if self.type == BOOL else "BITWISE_OR", self, other)

    def __invert__(self):
        return elementwise("LOGICAL_NOT", self)

    def __neg__(self):
        return Tensor("NEGATE", self.shape, self.type, (self, zero(self.type), zero(self.type)))

    def __mul__(self, other):
        shape, operands = broadcast(self, other)
        return Tensor("MUL", shape, self.type, (*operands, zero(INT8)))

    __rmul__ = __mul__

    def __truediv__(self, other):
        _, (_, divisor) = broadcast(self, other)
        return self * elementwise("RECIPROCAL", divisor)

    def cast(self, result):
        return self if result == self.type else Tensor("CAST", self.shape, result, (self,))

    def reshape(self, *shape):
        if -1 in shape:
            rest = math.prod(self.shape) // -math.prod(shape)
            shape = tuple(rest if size == -1 else size for size in shape)
        if shape == self.shape:
            return self
        return Tensor("RESHAPE", shape, self.type, (self, constant(shape, SHAPE)))

    def transpose(self, *axes):
        shape = tuple(self.shape[axis] for axis in axes)
        return Tensor("TRANSPOSE", shape, self.type, (self,), (list(axes),))

    def slice(self, axis, start, size):
        if size == self.shape[axis]:
            return self
        starts = replaced((0,) * len(self.shape), axis, start)
        shape = replaced(self.shape, axis, size)
        operands = (self, constant(starts, SHAPE), constant(shape, SHAPE))
        return Tensor("SLICE", shape, self.type, operands)

    def expand(self, *shape):
        """Repeats each axis of size 1."""
        if shape == self.shape:
            return self
        source = self.reshape(*[1] * (len(shape) - len(self.shape)), *self.shape)
        repeats = [size // own for size, own in zip(shape, source.shape, strict=True)]
        return Tensor("TILE", shape, self.type, (source, constant(repeats, SHAPE)))

    def take(self, axis, indices):
        """With the axes of `indices` in place of `axis`."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        rows = self.reshape(math.prod(before), self.shape[axis], -1)
        places = indices.reshape(1, -1).expand(rows.shape[0], math.prod(indices.shape))
        return gather(rows, places).reshape(*before, *indices.shape, *after)

    def reduce(self, name, axis, *attributes):
        axis %= len(self.shape)
        return Tensor(name, replaced(self.shape, axis, 1), self.type, (self,), (axis, *attributes))

    def sum(self, axis):
        return self.reduce("REDUCE_SUM", axis)

    def mean(self, axis):
        return self.sum(axis) / self.shape[axis]

    def max(self, axis):
        return self.reduce("REDUCE_MAX", axis, PROPAGATE)

    def min(self, axis):
        return self.reduce("REDUCE_MIN", axis, PROPAGATE)

    def any(self, axis):
        return self.reduce("REDUCE_ANY", axis)

    def argmax(self, axis):
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        places = Tensor("ARGMAX", shape, INT32, (self,), (axis, PROPAGATE))
        return places.reshape(*replaced(self.shape, axis, 1))

    def is_nan(self):
        return ~self.equals(self)


def replaced(shape, axis, size):
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def constant(values, result):
    values = np.asarray(values, NUMPY_TYPES[result])
    return Tensor(
        "CONST_SHAPE" if result == SHAPE else "CONST", values.shape, result, values=values
    )


@functools.cache
def zero(result):
    """A zero point, a bias or a shift that changes nothing."""
    return constant([0], result)


def broadcast(*operands):
    """The result's shape, and the operands at its rank. A number takes the last tensor's type."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    shape = np.broadcast_shapes(*(x.shape for x in tensors))
    return shape, tuple(
        x.reshape(*[1] * (len(shape) - len(x.shape)), *x.shape)
        if isinstance(x, Tensor)
        else constant(np.reshape(x, [1] * len(shape)), tensors[-1].type)
        for x in operands
    )


def elementwise(name, *operands, attributes=(), result=None):
    shape, operands = broadcast(*operands)
    return Tensor(name, shape, result or operands[-1].type, operands, attributes)


def select(condition, chosen, otherwise):
    return elementwise("SELECT", condition, chosen, otherwise)


def concatenate(parts, axis):
    if len(parts) > LONGEST_LIST:
        return concatenate([concatenate(parts[:LONGEST_LIST], axis), *parts[LONGEST_LIST:]], axis)
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return Tensor("CONCAT", shape, parts[0].type, tuple(parts), (axis,))


def matmul(left, right):
    shape = (*left.shape[:2], right.shape[2])
    return Tensor("MATMUL", shape, FP32, (left, right, zero(FP32), zero(FP32)))


def gather(rows, indices):
    """[batch, length, width] and [batch, count] give [batch, count, width]."""
    return Tensor("GATHER", (*indices.shape, rows.shape[2]), rows.type, (rows, indices))


def scatter(rows, indices, updates):
    return Tensor("SCATTER", rows.shape, rows.type, (rows, indices, updates))


def rounded(x):
    """Marks a value that is rounded to float32 even where the model computes in float64."""
    return elementwise("IDENTITY", x)


def is_rounding(tensor):
    return tensor.operator == "IDENTITY"
