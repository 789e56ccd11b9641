"""The steps of SmolVLA and pi05, as deep as their standard cases. Width changes no step count."""

import collections
import functools
import re

import pytest

from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint
from actuon.export.wrapper import trace_of

ITERATIONS = 10
ACTIONS = 50
# Vision, prefix and expert.
LAYERS = {"smolvla": (12, 16, 16), "pi05": (27, 18, 18)}


class Chunk:
    """In bfloat16, which has the steps of float32 and a conversion of the sample besides."""

    def __init__(self, name, folder):
        make_checkpoint(CASES[f"{name}-narrow"], folder)
        original = Original(folder)
        names = [feature.name for feature in original.inputs]
        compiled = compile_trace(trace_of(original), names, "bf16")
        self.sources = compiled.sources
        self.steps = [step for step in compiled.steps if step.method == "chunk"]
        self.prompt_steps = [step for step in compiled.steps if step.method == "prompt"]
        self.operators = collections.Counter(step.operator for step in self.steps)

    def products_of(self, pattern):
        """The matmul steps that compute a linear layer whose module's name ends so."""
        layers = {
            number
            for number, source in enumerate(self.sources)
            if source.operator == "aten.linear.default" and re.search(f"{pattern}$", source.module)
        }
        return [s for s in self.steps if s.operator == "matmul" and layers.intersection(s.sources)]


@pytest.fixture(scope="module")
def chunk_of(tmp_path_factory):
    return functools.cache(lambda name: Chunk(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize(("name", "most"), [("smolvla", 1600), ("pi05", 1900)])
def test_a_chunk_is_within_its_budget_of_steps(chunk_of, name, most):
    assert 8 * LAYERS[name][2] * ITERATIONS < len(chunk_of(name).steps) <= most


@pytest.mark.parametrize("name", LAYERS)
def test_every_attention_is_one_step_and_the_cameras_share_theirs(chunk_of, name):
    vision, prefix, expert = LAYERS[name]
    operators = chunk_of(name).operators
    assert operators["attention"] == vision + (prefix - 1) + expert * ITERATIONS
    assert operators["softmax"] == 0


@pytest.mark.parametrize("name", LAYERS)
def test_no_keys_or_values_are_copied(chunk_of, name):
    chunk = chunk_of(name)
    assert chunk.operators["copy"] < LAYERS[name][1]
    attentions = [step for step in chunk.steps if step.operator == "attention"]
    shapes = [step.input_shapes for step in attentions if step.output_shape[2] == ACTIONS]
    assert len(shapes) == LAYERS[name][2] * ITERATIONS
    assert all(key[1] < query[1] for query, key, *_ in shapes)


def test_smolvla_computes_the_keys_and_values_of_cross_attention_once(chunk_of):
    for layer in range(LAYERS["smolvla"][2]):
        for projection in ("k_proj", "v_proj"):
            steps = chunk_of("smolvla").products_of(
                rf"lm_expert\.layers\.{layer}\.self_attn\.{projection}"
            )
            # Odd layers attend to the prefix alone: two cameras, the task and the state.
            expected = [2 * 64 + 48 + 1] if layer % 2 else [ACTIONS] * ITERATIONS
            assert [step.output_shape[1] for step in steps] == expected


def test_smolvla_embeds_its_task_and_builds_its_tables_only_when_the_task_changes(chunk_of):
    chunk = chunk_of("smolvla")
    assert chunk.operators["gather"] == chunk.operators["reduce"] == 0
    assert {"gather", "reduce"} <= {step.operator for step in chunk.prompt_steps}


def test_pi05_has_no_prompt_method_since_its_prompt_holds_the_state(chunk_of):
    assert chunk_of("pi05").prompt_steps == []


def test_pi05_computes_no_modulation_and_of_the_last_prefix_layer_only_keys_and_values(chunk_of):
    chunk = chunk_of("pi05")
    assert chunk.products_of(r"(norm\.dense|time_mlp_in|time_mlp_out)") == []
    before, last = (chunk.products_of(rf"language_model\.layers\.{n}\..*") for n in (16, 17))
    assert len(before) == 5
    head_depth = next(s for s in reversed(chunk.steps) if s.operator == "attention").output_shape[3]
    assert [step.output_shape[2] for step in last] == [2 * head_depth]
