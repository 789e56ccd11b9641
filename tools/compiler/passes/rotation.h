// The form that a rotary embedding has once it is recognised.
#pragma once

#include "core/program/operators.h"

namespace actuon::compiler {

/// `first * first table + second * second table` over [..., heads, 2, half a head]. The first two
/// inputs are the halves of each head, repeated along the axis of 2; the next two are their tables.
constexpr Pointwise kRotation{.code = {{{Opcode::Input, 0},
                                        {Opcode::Input, 2},
                                        {Opcode::Multiply, 0, 1},
                                        {Opcode::Input, 1},
                                        {Opcode::Input, 3},
                                        {Opcode::Multiply, 3, 4},
                                        {Opcode::Add, 2, 5}}},
                              .length = 7};

/// How many axes, from the heads on, end a rotation's shape.
constexpr int kRotationAxes = 3;

}  // namespace actuon::compiler
