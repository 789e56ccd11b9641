"""What a policy costs follows from its shapes, so its weights need not fit in memory."""

import dataclasses
import json
import resource
import subprocess

import pytest
from safetensors.torch import load_file

from actuon.export.stages import write_unchecked
from actuon.export.standard_cases import CASES, make_checkpoint

COSTS = ("steps_per_chunk", "flops_per_chunk", "bytes_per_chunk", "weight_bytes", "memory")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """By `shapes_only`. The policy slices its widest layers' results into three and six."""
    reduced = CASES["multi_task_dit-reduced"]
    wide = reduced.settings | {"hidden_dim": 768, "num_heads": 12, "num_inference_steps": 2}
    made = {}
    for shapes_only in (False, True):
        made[shapes_only] = folder = tmp_path_factory.mktemp("checkpoint")
        case = dataclasses.replace(reduced, settings=wide, shapes_only=shapes_only)
        make_checkpoint(case, folder)
        write_unchecked(folder, folder / "bundle", "fp32")
    return made


def costs_of(program, folder, **options):
    command = [program, "inspect", folder / "bundle", "--backend", "cpu", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True, **options).stdout)
    return {key: report[key] for key in COSTS}


def test_a_checkpoint_of_shapes_has_few_values_and_the_costs_of_a_whole_one(program, folders):
    weights = load_file(folders[True] / "model.safetensors").values()
    assert 5 * sum(w.count_nonzero() for w in weights) < sum(w.numel() for w in weights)
    assert costs_of(program, folders[True]) == costs_of(program, folders[False])


def test_inspect_needs_less_memory_than_the_weights(program, folders):
    costs = costs_of(program, folders[False])

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (costs["weight_bytes"] // 2,) * 2)

    assert costs_of(program, folders[False], preexec_fn=limit_memory) == costs
