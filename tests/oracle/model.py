"""Runs graphs on Arm's TOSA reference model.

It is run as a program. Its Python binding returns no values in float64, and a fatal error in it
would end the whole suite.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tosa_tools
from tosa_tools import tosa_serializer

from tests.oracle import tosa

PROGRAM = Path(tosa_tools.__path__[0]) / "bin/tosa_reference_model"
SPECIFICATION = {"targetMajor": 1, "targetMinor": 0, "targetPatch": 0, "targetDraft": False}
# Starting the model costs more than most steps do, but its time grows faster than a graph's size.
TENSORS_PER_GRAPH = 500


class ModelError(Exception):
    """The model found a graph to be illegal, or its result to be unpredictable."""


def name_of(tensor):
    return f"t{tensor.number}"


def graph_of(results, known):
    """The tensors that `results` need, with inputs first. It stops at those in `known`."""
    found, waiting = set(), list(results)
    while waiting:
        tensor = waiting.pop()
        if tensor not in found:
            found.add(tensor)
            waiting += () if tensor in known else tensor.inputs
    return sorted(found, key=lambda tensor: tensor.number)


def serialize(results, known):
    serializer = tosa_serializer.TosaSerializer(**SPECIFICATION)
    block = serializer.currRegion.currBasicBlock
    for tensor in graph_of(results, known):
        name, values = name_of(tensor), known.get(tensor, tensor.values)
        if values is not None:
            serializer.addConst(tensor.shape, tensor.type, values, name)
            continue
        operator = getattr(tosa_serializer.Op, tensor.operator)
        attributes = tosa_serializer.TosaSerializerAttribute()
        attributes.setAttribute(operator, *tensor.attributes)
        block.addTensor(name, tensor.shape, tensor.type)
        block.addOperator(operator, list(map(name_of, tensor.inputs)), [name], attributes)
    for tensor in dict.fromkeys(results):
        block.addOutput(name_of(tensor))
    return serializer.serialize()


def load(folder, tensor):
    values = np.load(folder / f"{name_of(tensor)}.npy").reshape(tensor.shape)
    # A NumPy file has no name for bfloat16.
    return values.view(tosa.NUMPY_TYPES[tosa.BF16]) if values.dtype.kind == "V" else values


def run(results, *, float64=False, known=None):
    """The values of `results`, from one graph. With `float64`, every float is one, unrounded."""
    names = list(map(name_of, dict.fromkeys(results)))
    description = {"tosa_file": "graph.tosa", "ifm_name": [], "ifm_file": [], "ofm_name": names}
    description["ofm_file"] = [f"{name}.npy" for name in names]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "graph.tosa").write_bytes(serialize(results, known or {}))
        (folder / "test.json").write_text(json.dumps(description))
        command = [PROGRAM, f"--test_desc={folder}/test.json", "--tosa_level=EIGHTK"]
        command.append(f"--precise_mode={int(float64)}")
        # On an error the model starts a debugger, if PATH has one.
        environment = {"PATH": name, "OMP_NUM_THREADS": "1"}
        ending = subprocess.run(command, env=environment, capture_output=True, text=True)
        if ending.returncode != 0:
            raise ModelError(f"exit status {ending.returncode}:\n{ending.stdout}{ending.stderr}")
        return [load(folder, tensor) for tensor in results]


def run_in_parts(result):
    """The value that `run` gives in float32, from graphs that hand their results on unchanged."""
    tensors = [tensor for tensor in graph_of([result], {}) if tensor.values is None]
    known = {}
    for end in range(TENSORS_PER_GRAPH, len(tensors), TENSORS_PER_GRAPH):
        needed = {source for tensor in tensors[end:] for source in tensor.inputs}
        handed_on = [x for x in tensors[end - TENSORS_PER_GRAPH : end] if x in needed]
        known |= zip(handed_on, run(handed_on, known=known), strict=True)
    return run([result], known=known)[0]


def to_float32(values):
    with np.errstate(over="ignore"):
        return values.astype(np.float32) if values.dtype == np.float64 else values


def run_with_roundings(results):
    """Computes in float64, and rounds to float32 at each `tosa.rounded` and at the end.

    No operator rounds in that mode, so the graph runs in stages that end at those marks.
    """
    marks_before, stages = {}, {}
    for tensor in graph_of(results, {}):
        depth = max((marks_before[x] + tosa.is_rounding(x) for x in tensor.inputs), default=0)
        marks_before[tensor] = depth
        if tosa.is_rounding(tensor):
            stages.setdefault(depth, []).append(tensor)
    known = {}
    for _, marks in sorted(stages.items()):
        values = run(marks, float64=True, known=known)
        known |= zip(marks, map(to_float32, values), strict=True)
    return list(map(to_float32, run(results, float64=True, known=known)))
