"""A module's export from start to finish."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from actuon import Error, Policy, __version__, _compiler
from actuon.export.destination import Destination, checking, drafting
from actuon.export.lowering import compile_trace
from actuon.export.modules.cases import Cases
from actuon.export.modules.eager import Eager
from actuon.export.modules.options import Options
from actuon.export.modules.tracing import trace_of
from actuon.export.side_files import report_written, write_side_files

# Seconds. The exporting machine may be slow or busy, and no robot is waiting.
_CHECK_TIMEOUT = 600.0


def run(
    module: object,
    example_inputs: object,
    destination: Destination,
    options: Options,
    report: Callable[[str], object],
) -> None:
    with drafting(destination) as draft, _plain_pytorch():
        report("Running the module")
        eager = Eager(module, example_inputs, options)
        _check_options(eager, options)
        for feature in eager.inputs:
            element = "uint8" if feature.is_image else "float32"
            report(f"  {feature.name}: {element} {list(feature.shape)}")
        for name, shape in eager.carried.items():
            report(f"  {name}: carried, float32 {list(shape)}")

        report("Tracing")
        trace = trace_of(eager)
        report(f"Compiling {len(trace.calls)} nodes")
        names, tapped = [each.name for each in eager.inputs], draft.intermediates is not None
        compiled = compile_trace(trace, names, options.dtype, tapped=tapped)
        cases = Cases(eager, trace, options.dtype)
        _write(draft, compiled, eager, cases, options)
        write_side_files(draft, compiled, trace, cases.chunk_inputs(), options.dtype, report)

        report("Checking the bundle against the module")
        with (
            checking(draft, destination),
            Policy(draft.bundle, "cpu", torch.get_num_threads(), timeout=_CHECK_TIMEOUT) as policy,
        ):
            report(f"  {cases.check(policy)}")
    report_written(destination, report)


@contextmanager
def _plain_pytorch() -> Iterator[None]:
    """Whatever modes the caller is in. The caller's random numbers go on as they would have."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.device("cpu"),
        torch.jit.optimized_execution(False),  # type: ignore[attr-defined]
        torch.random.fork_rng(devices=[]),
    ):
        yield


def _check_options(eager: Eager, options: Options) -> None:
    names, played = options.joint_names, options.actions_per_chunk
    if names is not None and len(names) != eager.joints:
        raise Error(f"joint_names: expected {eager.joints}, as an action has; got {len(names)}")
    if played is not None and played > eager.chunk_length:
        raise Error(
            f"actions_per_chunk: expected up to {eager.chunk_length}, as a chunk has; got {played}"
        )


def _write(
    draft: Destination, compiled: _compiler.Compiled, eager: Eager, cases: Cases, options: Options
) -> None:
    played = options.actions_per_chunk or eager.chunk_length
    names = options.joint_names or [""] * eager.joints
    try:
        compiled.write(
            str(draft.bundle),
            policy="module",
            joints=[_compiler.Joint(name, spread=cases.spread) for name in names],
            actions_per_chunk=played,
            robot_type=options.robot_type or "",
            frame_rate=options.frame_rate or 0.0,
            metadata=[
                ("actuon_version", __version__),
                ("torch_version", str(torch.__version__)),
                ("module", eager.name),
            ],
            blobs=cases.blobs(),
            cases=cases.embedded(played),
            strip=draft.provenance is not None,
        )
    except _compiler.Error as error:
        raise Error(f"cannot write the bundle: {error}") from error
