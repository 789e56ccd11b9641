"""The names and constants of core/program/operators.h, read from it so that none can be missed."""

import re
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "core/program/operators.h"
SOURCE = re.sub(r"//.*", "", HEADER.read_text())

NOT_AN_INTEGER = -(2**31)
LARGEST_EXACT_INTEGER = 2**24
BYTE_OF_ZERO = 128


def names_in(pattern):
    """As `name_of` spells them: GroupNorm is group_norm."""
    names = re.findall(r"\w+", re.search(pattern, SOURCE, re.DOTALL)[1])
    return [re.sub(r"\B([A-Z])", r"_\1", name).lower() for name in names]


def enumerators(enumeration):
    return names_in(rf"enum class {enumeration} :[^{{]*{{(.*?)}}")


OPERATORS = names_in(r"using Operator = std::variant<(.*?)>")
ACTIVATIONS = enumerators("Activation")
DISTRIBUTIONS = enumerators("Distribution")
NORM_KINDS = enumerators("NormKind")
OPCODES = enumerators("Opcode")
POOL_KINDS = enumerators("PoolKind")
REDUCE_KINDS = enumerators("ReduceKind")
