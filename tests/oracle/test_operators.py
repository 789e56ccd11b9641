"""Every step of the conformance suite, on TOSA and on the reference backend."""

import functools

import numpy as np
import pytest

from tests.oracle import model, schema, tosa
from tests.oracle.comparison import CANCELLING, EXACT, MOVED, disagreement, wrong_elements
from tests.oracle.lowering import (
    INEXPRESSIBLE,
    LOWERINGS,
    expressions,
    functions,
    random,
    rows,
    views,
    windows,
)
from tests.oracle.steps import Step, conformance_steps, tosa_answers


@pytest.fixture(scope="module")
def steps(build_folder):
    return conformance_steps(build_folder)


@pytest.fixture(scope="module")
def answered(steps):
    """Gives an operator's steps, each with TOSA's answer."""

    @functools.cache
    def of(operator):
        if operator in INEXPRESSIBLE:
            pytest.skip(f"TOSA cannot express {operator}: {INEXPRESSIBLE[operator]}")
        assert steps.get(operator), f"the conformance suite has no case for {operator}"
        return list(zip(steps[operator], tosa_answers(steps[operator]), strict=True))

    return of


def test_every_operator_is_lowered_or_listed_with_a_reason(steps):
    assert sorted([*LOWERINGS, *INEXPRESSIBLE]) == sorted(schema.OPERATORS) == sorted(steps)
    assert all(INEXPRESSIBLE.values())


@pytest.mark.parametrize(
    ("operator", "field", "names", "lowered"),
    [
        ("matmul", "activations", schema.ACTIVATIONS, functions.ACTIVATIONS),
        ("norm", "kind", schema.NORM_KINDS, rows.NORMS),
        ("pointwise", "code", schema.OPCODES, expressions.OPCODES),
        ("pool", "kind", schema.POOL_KINDS, windows.POOLS),
        ("random", "distribution", schema.DISTRIBUTIONS, random.DISTRIBUTIONS),
        ("reduce", "kind", schema.REDUCE_KINDS, rows.REDUCTIONS),
    ],
    ids=["activation", "norm", "opcode", "pool", "distribution", "reduction"],
)
def test_every_kind_is_lowered_and_has_a_case(steps, operator, field, names, lowered):
    used = set()
    for step in steps[operator]:
        value = step.record[field]
        used.update([line[0] for line in value] if field == "code" else np.ravel(value))
    assert set(names) == set(lowered) == {names[number] for number in used}


@pytest.mark.parametrize("operator", schema.OPERATORS)
def test_the_reference_backend_agrees_with_tosa(answered, report, operator):
    pairs = answered(operator)
    elements = sum(theirs.size for _, theirs in pairs)
    unequal = sum(wrong_elements(step.ours(), theirs, EXACT).sum() for step, theirs in pairs)
    report(f"{operator}: {len(pairs)} steps, {elements} elements, {unequal} not equal")
    failures = [line for step, theirs in pairs if (line := disagreement(step, theirs))]
    if failures:
        pytest.fail("\n".join([f"{len(failures)} steps disagree", *failures[:20]]), pytrace=False)


def slightly_wrong(element):
    if element.dtype.kind == "i":
        return element ^ 1
    if not 1e-5 < abs(float(element)) < np.inf:
        return 1e-4
    places = 4 if element.dtype == np.float32 else 1
    return (np.array(element).view(f"u{element.dtype.itemsize}") - places).view(element.dtype)


def with_a_planted_error(step):
    elements = views.elements_of(step.output, step.buffers[-1]).copy()
    last = views.places_of(step.output).flat[-1]
    elements[last] = slightly_wrong(elements[last])
    return Step(step.record, [*step.buffers[:-1], elements.tobytes()])


@pytest.mark.parametrize("operator", schema.OPERATORS)
def test_one_wrong_element_is_caught_in_every_step(answered, operator):
    for step, theirs in answered(operator):
        case = step.record["case"]
        assert case in (disagreement(with_a_planted_error(step), theirs) or ""), f"missed in {case}"


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [(np.nan, 1, CANCELLING), (1, np.nan, CANCELLING), (1, np.inf, CANCELLING), (0, -0.0, MOVED)],
)
def test_special_values_match_only_themselves(ours, theirs, tolerance):
    assert wrong_elements(np.float32([ours]), np.float32([theirs]), tolerance).all()


def test_a_graph_whose_result_tosa_leaves_open_is_an_error():
    outside = tosa.constant([1, 2], tosa.FP32).take(0, tosa.constant([2], tosa.INT32))
    with pytest.raises(model.ModelError, match="UNPREDICTABLE"):
        model.run([outside])
