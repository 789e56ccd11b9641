"""Prints a results.json as Markdown. Any stage may be missing, or have failed without a result."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_TYPES = ("fp32", "bf16", "fp16")
_TYPE_OF_POLICY = dict.fromkeys(("diffusion", "vqbet", "tdmpc", "gaussian_actor"), "fp32")
_TYPE_OF_POLICY |= dict.fromkeys(("smolvla", "multi_task_dit", "pi0", "pi05", "xvla"), "bf16")
_TYPE_OF_POLICY |= dict.fromkeys(
    (
        "evo1",
        "groot",
        "vla_jepa",
        "eo1",
        "molmoact2",
        "pi0_fast",
        "wall_x",
        "fastwam",
        "lingbot_va",
    ),
    "bf16",
)
# What stages are named after: ACT in each type, and the other policies.
_SUBJECTS = (*_TYPES, *_TYPE_OF_POLICY)
_SUITES = ["conformance", "conformance-cublaslt", "conformance-cudnn"]
_SUITES += ["memcheck", "racecheck", "synccheck"]
_SETTINGS = {
    "plan": "Actuon, tuned",
    "rules": "Actuon, fixed rules",
    "no-overlap": "Actuon, `overlap` off",
    "no-libraries": "Actuon, `libraries` off",
    "neither": "Actuon, both off",
}
_PYTORCH = {"eager": "PyTorch, eager", "graph": "PyTorch, CUDA graph"}
_COLUMNS = {
    "On the GPU": ("on_gpu", "back_to_back"),
    "On the GPU, 30 Hz": ("on_gpu", "at_30_hz"),
    "From the host": ("from_host", "back_to_back"),
    "From the host, 30 Hz": ("from_host", "at_30_hz"),
}
_LEGEND = """\
Milliseconds a chunk on the host's clock, TF32 off: the median, the 99th percentile in brackets, and
the speed-up over eager PyTorch in the same case. *On the GPU*: PyTorch runs the policy alone, on
normalised inputs that are there, and leaves its output there; Actuon starts from raw frames there,
and also normalises and returns the actions to the host. *From the host*: both go from raw frames in
host memory to actions in host memory. A policy with a history takes frames only from the host."""


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def title_of(subject: str) -> str:
    return f"act, {subject}" if subject in _TYPES else f"{subject}, {_TYPE_OF_POLICY[subject]}"


def heading(*cells: str) -> list[str]:
    return ["", row(*cells), "|" + "---|" * len(cells)]


class Summary:
    def __init__(self, results: dict[str, Any]) -> None:
        self._results = results
        self._stages: dict[str, Any] = results["stages"]

    def lines(self) -> Iterator[str]:
        yield from self._machine()
        if times := [line for subject in _SUBJECTS for line in self._times(subject)]:
            yield from [*heading("Case", "Runtime", *_COLUMNS), *times, "", _LEGEND]
        if checks := [line for subject in _SUBJECTS for line in self._checks(subject)]:
            titles = ("Largest error (limit)", "Same bits", "Heap calls: ours, driver's a chunk")
            yield from [*heading("Case", "Runtime", *titles), *checks]
        yield ""
        yield from (f"- {note}" for note in self._notes())

    def _result(self, stage: str, *keys: str) -> Any:
        return dig(self._stages, stage, "result", *keys)

    def _passed(self, stage: str) -> bool:
        return bool(dig(self._stages, stage, "exit_status") == 0)

    def _machine(self) -> Iterator[str]:
        device = self._results["device"] or "No device"
        yield f"### {device}\n"
        if device.startswith("Virtual"):
            yield "**This is the virtual GPU: no time below says anything about hardware.**\n"
        versions = {
            "Driver": self._result("machine", "driver_release") or "of unknown release",
            "driver API": self._result("machine", "driver_version") or "unknown",
            "cuBLASLt": self._result("machine", "cublaslt", "version") or "absent",
            "cuDNN": self._result("machine", "cudnn", "version") or "absent",
            "PyTorch": self._result("python", "torch") or "not used",
            "Actuon": self._results["revision"],
        }
        yield ", ".join(f"{name} {version}" for name, version in versions.items()) + "."

    def _times(self, subject: str) -> Iterator[str]:
        runtimes = {}
        for settings, title in _SETTINGS.items():
            sound = all(self._passed(f"{subject}-{settings}-{step}") for step in ("verify", "time"))
            title += "" if sound else " (**NOT VERIFIED**)"
            runtimes[title] = self._result(f"{subject}-{settings}-time")
        for mode, title in _PYTORCH.items():
            runtimes[title] = self._result(f"{subject}-pytorch", mode)
        for title, times in runtimes.items():
            if any(dig(times, *keys) for keys in _COLUMNS.values()):
                cells = (self._cell(subject, times, keys) for keys in _COLUMNS.values())
                yield row(title_of(subject), title, *cells)

    def _cell(self, subject: str, times: Any, keys: tuple[str, str]) -> str:
        latency = dig(times, *keys)
        if not latency:
            return "none"
        eager = self._result(f"{subject}-pytorch", "eager", *keys, "p50_ms")
        speed_up = f", {eager / latency['p50_ms']:.2f}x" if eager else ""
        return f"{latency['p50_ms']:.2f} ({latency['p99_ms']:.2f}){speed_up}"

    def _checks(self, subject: str) -> Iterator[str]:
        for settings, title in _SETTINGS.items():
            stem = f"{subject}-{settings}"
            error, bits, heap = "not run", "not run", "not run"
            if (largest := self._result(f"{stem}-verify", "max_error")) is not None:
                error = f"{largest:.1e} ({self._result(f'{stem}-verify', 'tolerance'):.1e})"
            elif f"{stem}-verify" in self._stages:
                error = "**FAILED**"
            if f"{stem}-repeat" in self._stages:
                same = self._passed(f"{stem}-repeat") and self._passed(f"{stem}-repeat-again")
                bits = "within and across processes" if same else "**NOT SHOWN**"
            if (ours := self._result(f"{stem}-heap", "our_calls")) is not None:
                heap = f"{ours}, {self._result(f'{stem}-heap', 'driver_calls_per_chunk'):g}"
            if (bits, heap) != ("not run", "not run"):
                yield row(title_of(subject), title, error, bits, heap)

    def _notes(self) -> Iterator[str]:
        for subject in _SUBJECTS:
            if case := self._result(f"{subject}-export", "case"):
                yield f"`{subject}-export` made the {case} case on this machine."
            if fallback := self._result(f"{subject}-rules-time", "library_fallback"):
                yield f"In {subject} the fixed rules passed over a library: {fallback}"
            yield from self._tuning(subject)
        if self._passed("fp32-skeleton"):
            yield "fp32 is a filled skeleton, checked against the CPU backend and not LeRobot."
        for stage in _SUITES:
            if suite := self._result(stage):
                left_out = suite.get("not_started", 0) + len(suite.get("unfinished", []))
                yield (
                    f"`{stage}`: {suite.get('passed')} runs of a case by a candidate were right "
                    f"and {suite.get('failed')} wrong; {left_out} cases were left out."
                )
        if instructions := self._result("tensor-cores", "instructions"):
            right = sum(each["wrong"] == 0 for each in instructions)
            roundings = sorted(
                {each["sums_round"] for each in instructions if "sums_round" in each}
            )
            yield (
                f"{right} of {len(instructions)} forms of `mma` and `ldmatrix` agree with the "
                f"virtual GPU. Sums round {' or '.join(roundings)}."
            )
        yield from self._verdict()

    def _tuning(self, subject: str) -> Iterator[str]:
        for stage in (f"{subject}-tune-no-libraries", f"{subject}-tune"):
            if steps := self._result(stage, "steps"):
                timed, dropped = (sum(len(s[key]) for s in steps) for key in ("timed", "dropped"))
                yield (
                    f"`{stage}` timed {timed} candidates and dropped {dropped}. By its own timing "
                    f"a chunk went from {self._result(stage, 'rules_ms'):.2f} to "
                    f"{self._result(stage, 'plan_ms'):.2f} ms."
                )
        if self._passed(f"{subject}-tune-no-libraries") and not self._passed(f"{subject}-tune"):
            yield f"The {subject} plan was tuned without the libraries."

    def _verdict(self) -> Iterator[str]:
        failed = [f"`{name}`" for name in self._stages if not self._passed(name)]
        yield f"{len(self._stages) - len(failed)} of {len(self._stages)} stages passed."
        if failed:
            yield f"**FAILED**: {', '.join(failed)}."
        for name, reason in self._results["skipped"].items():
            yield f"**Skipped** `{name}`: {reason}."
        if not self._results["finished"]:
            yield "**The run was cut short.**"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  python3 summarise.py results/results.json",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("results", type=Path, help="as run.sh writes them")
    print("\n".join(Summary(json.loads(parser.parse_args().results.read_text())).lines()))
