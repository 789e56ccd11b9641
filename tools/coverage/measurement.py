"""The figures of one policy type, from its standard case."""

import dataclasses
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from actuon import Error
from actuon.export import export_policy, stages, standard_cases
from actuon.export.recipe import find_recipe

_FLOOR_DEVICES = ("h100", "orin-agx")


def _ask(program: Path, *words: str | Path) -> dict[str, Any]:
    result = subprocess.run([program, *words, "--json"], capture_output=True, text=True)
    if result.returncode != 0:
        raise Error(f"actuon {words[0]} failed: {result.stderr.strip()}")
    answer: dict[str, Any] = json.loads(result.stdout)
    return answer


def _checkpoint(policy: str, size: str, folder: Path, shapes_only: bool = False) -> Path:
    name = size if policy == "act" else {"standard": policy, "reduced": f"{policy}-reduced"}[size]
    if not (folder / name).exists():
        case = dataclasses.replace(standard_cases.CASES[name], shapes_only=shapes_only)
        standard_cases.make_checkpoint(case, folder / name)
    return folder / name


def measure(policy: str, checked_size: str, program: Path) -> dict[str, Any]:
    """The costs are those of the standard case, in the type in which the GPU kit times it."""
    dtype = "bf16" if find_recipe(policy).reads_text else "fp32"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bundle = folder / "policy.actuon"
        export_policy(_checkpoint(policy, checked_size, folder), bundle)
        check = _ask(program, "verify", bundle, "--backend", "cpu")
        bundle.unlink()
        shapes = _checkpoint(policy, "standard", folder, shapes_only=True)
        stages.write_unchecked(shapes, bundle, dtype)
        on = {
            device: _ask(program, "inspect", bundle, "--backend", "cuda", "--device", device)
            for device in _FLOOR_DEVICES
        }
    costs = on[_FLOOR_DEVICES[0]]
    return {
        "checked_size": checked_size,
        "error": check["max_error"],
        "dtype": dtype,
        "steps": costs["steps_per_chunk"],
        "flops": costs["flops_per_chunk"],
        "bytes": costs["bytes_per_chunk"],
        "device_memory": costs["memory"]["device"],
        "floor_ms": {device: each["floor_ms"] for device, each in on.items()},
    }
