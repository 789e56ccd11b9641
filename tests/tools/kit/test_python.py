"""The kit's Python: the packages that it carries, the timing of PyTorch, and the summary."""

import importlib
import json
import shutil
import subprocess
import venv

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from actuon.export import standard_cases
from actuon.export.original import Original
from actuon.export.recipe import find_recipe
from actuon.export.recipes import policy_types


@pytest.fixture
def load(repository, monkeypatch):
    for folder in ("tools/kit", "tools/kit/python"):
        monkeypatch.syspath_prepend(repository / folder)
    return importlib.import_module


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reduced")
    standard_cases.make_checkpoint(standard_cases.CASES["reduced"], folder)
    return folder


def output_of(*command):
    process = subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_a_server_with_torch_alone_exports_and_times_pytorch(load, repository, tmp_path):
    server = tmp_path / "server"
    venv.create(server, symlinks=True)
    load("unpack").link_with_dependencies("torch", next(server.glob("lib/*/site-packages")), set())
    scripts = shutil.copytree(repository / "tools/kit/python", tmp_path / "the kit")
    load("carried_packages").pack(scripts)

    unpacked = output_of(server / "bin/python", scripts / "unpack.py", tmp_path / "unpacked")
    assert unpacked["packages"] == "carried packages and torch alone"
    run = tmp_path / "unpacked/run"
    # Wall-X needs these, and the first imports SciPy unless that is replaced.
    solver = "import torchdiffeq, qwen_vl_utils; print(int(callable(torchdiffeq.odeint)))"
    assert output_of(run, "-c", solver) == 1
    # The transformer imports the most, and has a history, draws and a task.
    for policy in ("act", "multi_task_dit"):
        checkpoint, bundle = tmp_path / policy, tmp_path / f"{policy}.actuon"
        case = (policy, "reduced", "fp32")
        exported = output_of(run, scripts / "export_case.py", *case, checkpoint, bundle)
        assert exported["bytes"] == bundle.stat().st_size
        timed = output_of(run, scripts / "time_pytorch.py", checkpoint, "fp32", "2", "--cpu")
        eager = timed["eager"]
        assert eager["on_gpu"]["max_error"] < 1e-4 > eager["from_host"]["max_error"]
        assert eager["from_host"].keys() >= {"back_to_back", "at_30_hz"}


@pytest.mark.parametrize(
    "policy", [each for each in policy_types() if find_recipe(each).reads_text]
)
def test_a_policy_that_reads_text_is_checked_and_timed(load, tmp_path, policy):
    standard_cases.make_checkpoint(standard_cases.CASES[f"{policy}-reduced"], tmp_path)
    timing = load("time_pytorch")
    # Only in float32 does pi0_fast choose the tokens of the expected chunk.
    dtype, least, most = ("fp32", 0, 1e-4) if policy == "pi0_fast" else ("bf16", 1e-4, 0.3)
    trial = timing.Trial(tmp_path, dtype, torch.device("cpu"), 1)
    with torch.inference_mode():
        errors = [way(timing.eager)["max_error"] for way in (trial.on_gpu, trial.from_host)]
    assert all(least <= error < most for error in errors)


@pytest.mark.parametrize("way", ["on_gpu", "from_host"])
def test_a_replay_that_ignores_new_inputs_is_not_timed(load, reduced, way):
    def frozen(work, device):
        output = work()
        return lambda: output

    trial = load("time_pytorch").Trial(reduced, "fp32", torch.device("cpu"), 1)
    with torch.inference_mode(), pytest.raises(ValueError, match="expected an error of at most"):
        getattr(trial, way)(frozen)


class HostTraffic(TorchDispatchMode):
    """Notes the operators that take a tensor from the CPU, which a capture refuses."""

    def __init__(self):
        super().__init__()
        self.operators = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]
        if any(tensor.is_cpu for tensor in tensors):
            self.operators.append(str(function))
        return function(*arguments, **(keywords or {}))


def test_the_captured_work_neither_uploads_nor_reads_back(load, reduced):
    # Tensors on the meta device have no values, so reading one back raises.
    timing, device, original = load("time_pytorch"), torch.device("meta"), Original(reduced)
    raw = {name: torch.tensor(array, device=device) for name, array in original.sample(0).items()}
    pipeline = timing.ActPipeline(original, device, torch.bfloat16)
    pipeline.keep_positions()
    pipeline.whole(raw)
    with HostTraffic() as stock:
        pipeline.whole(raw)
    with HostTraffic() as captured:
        timing.without_uploads(lambda: pipeline.whole(raw), device)
    assert (stock.operators, captured.operators) == (["aten._to_copy.default"], [])


def test_the_summary_gives_speed_ups_and_marks_what_did_not_verify(load):
    def times(milliseconds):
        return {"on_gpu": {"back_to_back": {"p50_ms": milliseconds, "p99_ms": 9}}}

    stages = {
        "bf16-rules-verify": {"exit_status": 1, "result": None},
        "bf16-rules-time": {"exit_status": 0, "result": times(2)},
        "bf16-pytorch": {"exit_status": 1, "result": {"eager": times(8), "graph": {}}},
    }
    results = {"device": "A card", "revision": "1", "finished": True, "skipped": {}}
    lines = list(load("summarise").Summary(results | {"stages": stages}).lines())
    assert [line.split(" | ")[1:3] for line in lines if line.startswith("| act, bf16")] == [
        ["Actuon, fixed rules (**NOT VERIFIED**)", "2.00 (9.00), 4.00x"],
        ["PyTorch, eager", "8.00 (9.00), 1.00x"],
    ]
    assert "- **FAILED**: `bf16-rules-verify`, `bf16-pytorch`." in lines
