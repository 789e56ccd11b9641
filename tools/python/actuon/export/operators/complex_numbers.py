"""What a rotary embedding does with complex64. A last axis holds the real and imaginary parts."""

from actuon._compiler import Builder, Error, Value
from actuon.export.operators.entry import Shape, Table, aten
from actuon.export.operators.views import same


def _multiply(builder: Builder, shape: Shape, left: Value, right: Value) -> Value:
    def parts(value: Value) -> list[Value]:
        return [builder.slice(value, -1, part, part + 1) for part in (0, 1)]

    def times(first: Value, second: Value) -> Value:
        return builder.binary("multiply", first, second)

    if not isinstance(right, Value):
        raise Error("expected two complex tensors, got a number")
    (real, imaginary), (cosine, sine) = parts(left), parts(right)
    # With a constant on the right this is one more, and the product is one pointwise step.
    turned = builder.concatenate([builder.unary("negate", sine), cosine], -1)
    return builder.binary("add", times(real, right), times(imaginary, turned))


TABLE: Table = {
    aten.view_as_complex.default: same,
    aten.view_as_real.default: same,
    aten.mul.Tensor: _multiply,
}
