"""An export from start to finish."""

import importlib.metadata
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from actuon import Error, Policy, _compiler
from actuon.export.cases import Answers, Cases, SixteenBitCases, packed
from actuon.export.checkpoint import locate
from actuon.export.choices import makes_choices
from actuon.export.guidance import settings_of
from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.output import replacing
from actuon.export.trace import Trace
from actuon.export.wrapper import trace_of

# Seconds. The exporting machine may be slow or busy, and no robot is waiting.
_CHECK_TIMEOUT = 600.0
_KEY_OF_SUPPLIED_DRAWS = np.array([0, 0, 0, 0, 1], np.int32)


def run(
    checkpoint: str | os.PathLike[str],
    output: str | os.PathLike[str],
    task: str | None,
    dtype: str,
    report: Callable[[str], object],
    tokenizer: str | os.PathLike[str] | None = None,
    without_cameras: Sequence[str] = (),
) -> None:
    with replacing(Path(output)) as temporary:
        report(f"Loading {checkpoint}")
        original = Original(
            locate(checkpoint), task=task, tokenizer=tokenizer, without_cameras=without_cameras
        )
        for feature in original.inputs:
            element = "uint8" if feature.is_image else "float32"
            report(f"  {feature.name}: {element} {list(feature.shape)}")
        for name in original.unread_features:
            cause = "the policy does not read it"
            if name in original.missing_cameras:
                cause = "the robot does not have it"
            report(f"  {name}: left out, as {cause}")
        if original.prompting:
            report(f"  task: {original.prompting.describe()}")

        report("Running LeRobot on test observations")
        answers = Answers(original, dtype)

        report("Tracing")
        trace = trace_of(original)
        answers.check_draws(trace.draws)

        report(f"Compiling {len(trace.calls)} nodes")
        names = [feature.name for feature in original.inputs]
        compiled = compile_trace(trace, names, dtype, answers.history)
        report(f"  {len(compiled.steps)} steps a chunk")

        if makes_choices(trace):
            report("Looking for test observations without near-ties")
            answers = answers.without_near_ties(original, trace, dtype)

        if dtype == "fp16":
            report("Looking for overflow")
            _check_overflow(compiled, answers, trace)

        spreads = [joint.spread for joint in original.joints]
        if dtype == "fp32":
            report("Measuring rounding against float64")
            cases = Cases(answers, trace, spreads)
        else:
            report(f"Measuring rounding against float64, and to {dtype}")
            cases = SixteenBitCases(answers, trace, spreads, dtype)

        report("Checking the bundle against LeRobot")
        _write(temporary, compiled, original, cases)
        for line in _check(temporary, cases):
            report(f"  {line}")
        size = temporary.stat().st_size
    report(f"Wrote {output}: {size / 1e6:.2f} MB")


def _check_overflow(compiled: _compiler.Compiled, answers: Answers, trace: Trace) -> None:
    observations = []
    carried = {name: torch.zeros(before.meta["val"].shape) for name, before, _ in trace.carried}
    for window, noise in answers.chunk_inputs():
        arrays = [tensor.numpy() for tensor in (*window, *carried.values())]
        if noise:
            arrays += [_KEY_OF_SUPPLIED_DRAWS, packed([draw.numpy() for draw in noise])]
        observations.append([array.tobytes() for array in arrays])
        if carried:
            trace.evaluate_rounded(window, torch.float32, noise, carried)
    try:
        compiled.check_overflow(observations, torch.get_num_threads(), _CHECK_TIMEOUT)
    except _compiler.Error as error:
        raise Error(f"on the test observations, {error}") from error


def _write(path: Path, compiled: _compiler.Compiled, original: Original, cases: Cases) -> None:
    playback = original.recipe.playback()
    prompting, guidance = original.prompting, original.recipe.guidance()
    try:
        compiled.write(
            str(path),
            policy=original.recipe.config.type,
            joints=[
                _compiler.Joint(minimum=joint.minimum, maximum=joint.maximum, spread=joint.spread)
                for joint in original.joints
            ],
            actions_per_chunk=playback.actions_per_chunk,
            playback="queue" if playback.ensemble_coefficient is None else "ensemble",
            ensemble_coefficient=playback.ensemble_coefficient or 0.0,
            metadata=[
                (f"{package}_version", importlib.metadata.version(package))
                for package in ("actuon", "lerobot", "torch")
            ],
            blobs=cases.blobs(),
            cases=cases.embedded(),
            text=prompting.section if prompting else b"",
            fixed_task=prompting.fixed_task if prompting else None,
            guidance=settings_of(guidance) if guidance else None,
        )
    except _compiler.Error as error:
        raise Error(f"cannot write the bundle: {error}") from error


def _check(path: Path, cases: Cases) -> list[str]:
    threads = torch.get_num_threads()
    try:
        with Policy(path, backend="cpu", threads=threads, timeout=_CHECK_TIMEOUT) as policy:
            return cases.check(policy)
    except Error as error:
        raise Error(f"the new bundle failed its check, and was discarded: {error}") from error
