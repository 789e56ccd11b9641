"""An export from start to finish."""

import ctypes
import dataclasses
import gc
import importlib.metadata
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from actuon import Error, Policy, _compiler
from actuon.export.cases import Answers, Cases, HintedCases, SixteenBitCases
from actuon.export.chunks import chunks_of
from actuon.export.declarations import parse_declaration
from actuon.export.destination import Destination, checking, drafting
from actuon.export.effort import effort_for
from actuon.export.guidance import settings_of
from actuon.export.hints import hint_count
from actuon.export.locating import locate
from actuon.export.lowering import compile_trace
from actuon.export.near_ties import makes_choices
from actuon.export.original import Original
from actuon.export.pixel_formats import Bgr, Rgb
from actuon.export.plug_in_agreement import check_agreement
from actuon.export.quantisation import Quantisation, Unquantised
from actuon.export.side_files import report_written, write_side_files
from actuon.export.trace import Trace
from actuon.export.weight_files import unchanged
from actuon.export.wrapper import trace_of

# Seconds. The exporting machine may be slow or busy, and no robot is waiting.
_CHECK_TIMEOUT = 600.0
# Releasing takes most of a second, which a smaller bundle does not repay.
_LEAST_BYTES_RELEASED = 64 << 20

_Report = Callable[[str], object]


class Options(NamedTuple):
    """The arguments of `export_policy`."""

    task: str | None
    dtype: str
    tokenizer: str | os.PathLike[str] | None
    without_cameras: Sequence[str]
    cameras: Mapping[str, str]
    max_error: float | None
    """Set for int8 weights, and only then."""
    revision: str | None
    rename_map: Mapping[str, str]
    dataset: str | os.PathLike[str] | None
    statistics_prefix: str | None
    for_lerobot: bool
    """Whether LeRobot's own commands are to run the bundle."""


def run(
    checkpoint: str | os.PathLike[str],
    destination: Destination,
    options: Options,
    report: _Report,
) -> None:
    if options.for_lerobot:
        _require_rgb(options.cameras)
    with drafting(destination) as draft:
        report(f"Loading {checkpoint}")
        folder = locate(checkpoint, options.revision, report)
        with unchanged(folder):
            cases, unquantised = _build(folder, draft, options, report)
        if draft.bundle.stat().st_size >= _LEAST_BYTES_RELEASED:
            _release_memory()

        report("Checking the bundle against LeRobot")
        with checking(draft, destination):
            lines = _check(draft.bundle, cases, unquantised)
        for line in lines:
            report(f"  {line}")
    report_written(destination, report)


def write_unchecked(folder: Path, bundle: Path, dtype: str) -> None:
    """A bundle that shows what a policy costs. It has no test cases, and is not for a robot."""
    original = Original(folder, mapped=True)
    compiled = compile_original(original, trace_of(original), dtype, "float")
    _write(Destination.of(bundle, False, None), compiled, original, None, {})


def _require_rgb(cameras: Mapping[str, str]) -> None:
    """LeRobot's frames cannot be turned into any other format without loss."""
    for name, text in cameras.items():
        pixel_format = parse_declaration(name, text).format
        if not isinstance(pixel_format, Rgb | Bgr):
            raise Error(
                f"{name}: expected rgb or bgr with --lerobot-dir, as LeRobot's cameras give RGB, "
                f"got {pixel_format}; leave the format out, and export again for the firmware"
            )


def _build(
    folder: Path, draft: Destination, options: Options, report: _Report
) -> tuple[Cases, Unquantised | None]:
    """Writes the bundle, and gives what it is to be checked against, which holds no weights."""
    dtype = options.dtype
    original = _load(folder, options, report)

    quantisation = None
    if options.max_error is not None:
        report("Tracing, and quantising")
        quantisation = Quantisation(original.policy, trace_of(original))
        report(f"  {quantisation.count:,} weights of linear layers and embeddings are now int8")

    report("Running LeRobot on test observations")
    answers = Answers(original, effort_for(original, dtype != "fp32" or quantisation is not None))

    if quantisation is None:
        report("Tracing")
    trace = quantisation.trace if quantisation else trace_of(original)
    answers.check_draws(trace.draws)

    report(f"Compiling {len(trace.calls)} nodes")
    weights = "int8" if quantisation else "float"
    compiled = compile_original(original, trace, dtype, weights, draft.intermediates is not None)
    methods = [step.method for step in compiled.steps]
    report(f"  {methods.count('chunk') + methods.count('finish')} steps a chunk")
    if "loop" in methods:
        report(f"  {methods.count('loop')} more for each run of its loop")
    if "prompt" in methods:
        report(f"  {methods.count('prompt')} more when the task changes")
    sizes = (f"{size / 1e6:.2f} MB of {name}" for name, size in compiled.constant_bytes.items())
    report(f"  constants: {', '.join(sizes) or 'none'}")

    if makes_choices(trace):
        report("Looking for test observations without near-ties")
        answers = answers.without_near_ties(original, trace, dtype)
    check_agreement(original, answers, trace)

    if options.dataset is not None:
        count, recorded = len(answers.observations), answers.recorded_count
        made_up = f", and {count - recorded} made up" if recorded < count else ""
        report(f"  test observations: {recorded} of the dataset's{made_up}")

    spreads = [joint.spread for joint in original.joints]
    unquantised = None
    if quantisation is not None and options.max_error is not None:
        report("Running LeRobot with the original weights")
        with quantisation.undone():
            unquantised = Unquantised(answers.chunks_again(original), spreads, options.max_error)
        report(f"  int8 weights alone: {unquantised.describe(answers.chunks)}")

    if dtype == "fp16":
        report("Looking for overflow")
        _check_overflow(compiled, answers, trace)

    cases: Cases
    if hint_count(trace):
        report("Measuring how far rounding moves the scores of its choices")
        cases = HintedCases(answers, trace, spreads, dtype)
    elif dtype == "fp32":
        report("Measuring rounding against float64")
        cases = Cases(answers, trace, spreads)
    else:
        report(f"Measuring rounding to float32, and to {dtype}")
        cases = SixteenBitCases(answers, trace, spreads, dtype)

    report("Writing the bundle")
    metadata = unquantised.metadata(answers.chunks) if unquantised else {}
    _write(draft, compiled, original, cases, metadata)
    write_side_files(draft, compiled, trace, answers.chunk_inputs(), dtype, report)
    return cases, unquantised


def _load(folder: Path, options: Options, report: _Report) -> Original:
    return Original(
        folder,
        task=options.task,
        tokenizer=options.tokenizer,
        without_cameras=options.without_cameras,
        cameras=options.cameras,
        rename_map=options.rename_map,
        dataset=options.dataset,
        statistics_prefix=options.statistics_prefix,
        mapped=True,
        report=report,
    )


def compile_original(
    original: Original, trace: Trace, dtype: str, weights: str, tapped: bool = False
) -> _compiler.Compiled:
    inputs = original.inputs
    return compile_trace(
        trace,
        [each.name for each in inputs],
        dtype,
        original.recipe.history(),
        weights,
        {each.name: each.camera.declaration.format.stored_as for each in inputs if each.camera},
        {each.name: each.names for each in inputs},
        tapped,
    )


def _release_memory() -> None:
    """So that PyTorch's weights are gone before the bundle's are loaded."""
    # A traced graph is full of cycles.
    gc.collect()
    # glibc keeps freed tensors of up to 32 MB, and the runtime takes its pages from the system.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _check_overflow(compiled: _compiler.Compiled, answers: Answers, trace: Trace) -> None:
    chunks = chunks_of(trace, answers.chunk_inputs())
    observations = [chunk.input_buffers(trace) for chunk in chunks]
    try:
        compiled.check_overflow(observations, torch.get_num_threads(), _CHECK_TIMEOUT)
    except _compiler.Error as error:
        raise Error(f"on the test observations, {error}") from error


def _write(
    draft: Destination,
    compiled: _compiler.Compiled,
    original: Original,
    cases: Cases | None,
    metadata: dict[str, str],
) -> None:
    playback = original.recipe.playback()
    versions = {
        f"{package}_version": importlib.metadata.version(package)
        for package in ("actuon", "lerobot", "torch")
    }
    prompting, guidance = original.prompting, original.recipe.guidance()
    dataset = original.signature.dataset
    try:
        compiled.write(
            str(draft.bundle),
            policy=original.recipe.config.type,
            joints=[_compiler.Joint(**dataclasses.asdict(joint)) for joint in original.joints],
            actions_per_chunk=playback.actions_per_chunk,
            actions_in_first_chunk=playback.actions_in_first_chunk or 0,
            playback="queue" if playback.ensemble_coefficient is None else "ensemble",
            ensemble_coefficient=playback.ensemble_coefficient or 0.0,
            robot_type=dataset.robot_type if dataset else "",
            frame_rate=dataset.frame_rate if dataset else 0.0,
            metadata=list((versions | original.signature.metadata() | metadata).items()),
            blobs=cases.blobs() if cases else [],
            cases=cases.embedded() if cases else [],
            text=prompting.section if prompting else b"",
            fixed_task=prompting.fixed_task if prompting else None,
            guidance=settings_of(guidance) if guidance else None,
            strip=draft.provenance is not None,
        )
    except _compiler.Error as error:
        raise Error(f"cannot write the bundle: {error}") from error


def _check(path: Path, cases: Cases, unquantised: Unquantised | None) -> list[str]:
    threads = torch.get_num_threads()
    open_bundle = partial(Policy, path, backend="cpu", threads=threads, timeout=_CHECK_TIMEOUT)
    lines = cases.check(open_bundle)
    if unquantised is not None:
        errors = unquantised.describe(cases.bundle_chunks(open_bundle))
        lines.append(f"against the original weights: {errors}")
    return lines
