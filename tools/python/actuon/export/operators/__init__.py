"""The ATen operators that export supports, each as calls of the builder.

An entry takes the builder, the result's shape, and then every argument of the operator's schema in
order, with defaults filled in. Tensors arrive as the builder's values, but a constant `index` and
an empty tensor as PyTorch's. An entry may give its result as float32 or int32, whichever comes
naturally: it is converted to PyTorch's type afterwards. Choosing layouts and fusing is the
compiler's business, so each entry is as plain as it can be.
"""

import torch

from actuon.export.operators import (
    arithmetic,
    complex_numbers,
    indexing,
    layers,
    logic,
    reductions,
    views,
)
from actuon.export.operators.entry import Table

aten = torch.ops.aten

# These take the place of the others where a tensor is complex.
OF_COMPLEX_NUMBERS = complex_numbers.TABLE

OPERATORS: Table = (
    OF_COMPLEX_NUMBERS
    | views.TABLE
    | arithmetic.TABLE
    | logic.TABLE
    | layers.TABLE
    | reductions.TABLE
    | indexing.TABLE
)

# Where PyTorch's result is boolean, these give only 0 and 1. Any other may give 2 for true.
TRUTH_KEEPERS = views.TABLE.keys() | logic.TABLE.keys()

# Those that may give uint8. Arithmetic on bytes would wrap around.
OF_BYTES: Table = views.TABLE | arithmetic.CONVERSIONS | layers.OF_BYTES

# Their first two arguments are the factors that a 16-bit bundle rounds.
PRODUCTS = set(layers.PRODUCTS)

# These read only the shape and type of their tensor, so their result never depends on an input.
SHAPE_READERS = {
    aten.empty_like.default,
    aten.zeros_like.default,
    aten.ones_like.default,
    aten.full_like.default,
    aten.new_zeros.default,
    aten.new_ones.default,
}
