"""Times standard cases on the CPU with Actuon, ONNX Runtime and eager PyTorch, in one run.

The exit status is 1 if a target is missed or Actuon's answer is wrong.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import race
import runners
import targets
from race import BenchError, Runner, say
from targets import Timing
from workload import Workload

import actuon
from actuon.export.standard_cases import CASES

_ROOT = Path(__file__).resolve().parents[2]
_FRESH_PROCESSES = 5
# A peer only has to show that it computes the same function.
_PEER_TOLERANCE = 1e-4


def choose(
    families: Sequence[runners.Family], work: Workload, threads: int, tolerance: float, trials: int
) -> dict[Runner, float]:
    """A peer's fastest settings among those that are right, with their error, if there are any."""
    for family in families:
        errors = {}
        # Each peer raises exceptions of its own at what it cannot export or run.
        try:
            candidates = family(work, threads)
        except Exception as error:
            say(f"  left out: {type(error).__name__}: {first_line(error)}")
            continue
        for runner in candidates:
            try:
                errors[runner] = work.reference.check(runner, tolerance)
            except BenchError as error:
                say(f"  left out: {error}")
            except Exception as error:
                say(f"  left out: {runner}: {first_line(error)}")
        if errors:
            best = race.fastest(list(errors), trials)
            return {best: errors[best]}
    return {}


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def time_runtimes(work: Workload, options: argparse.Namespace) -> list[Timing]:
    with actuon.Policy(work.bundle, backend="cpu") as policy:
        tolerance = policy.verify().tolerance
    peer_tolerance = max(tolerance, _PEER_TOLERANCE)
    chosen: dict[Runner, float] = {}
    for threads in options.threads:
        say(f"Checking answers and choosing settings for {threads} thread(s)")
        ours = runners.actuon_runner(work, threads)
        chosen[ours] = work.reference.check(ours, tolerance)
        for peer in options.peers:
            chosen |= choose(runners.PEERS[peer], work, threads, peer_tolerance, options.trials)

    say(f"Timing {options.rounds} rounds")
    times = race.race(list(chosen), options.rounds)
    return [Timing(*entry, own) for entry, own in zip(chosen.items(), times, strict=True)]


def ask(program: Path, *arguments: object) -> Any:
    command = [str(each) for each in (program, *arguments, "--backend", "cpu", "--json")]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise BenchError(f"{program} failed: {finished.stderr.strip()}")
    return json.loads(finished.stdout)


def measure_processes(program: Path, bundle: Path, threads: int, count: int) -> dict[str, float]:
    """In fresh processes, which hold no Python and no peer."""
    reports = [
        ask(program, "bench", bundle, "--threads", threads, "--iterations", 1) for _ in range(count)
    ]
    resident = max(report["resident_bytes"] for report in reports)
    openings = [report["open_ms"] for report in reports]
    say(f"Opened for {threads} thread(s) in {', '.join(f'{ms:.0f}' for ms in openings)} ms")
    return {
        targets.RESIDENT: resident / 1e6,
        targets.OVER_WEIGHTS: resident / ask(program, "inspect", bundle)["weight_bytes"],
        targets.OPENING: statistics.median(openings),
    }


def benchmark(name: str, program: Path, options: argparse.Namespace) -> bool:
    work = Workload(CASES[name], _ROOT / "build/bench" / name)
    # Before the peers take their gigabytes of the machine's memory.
    processes = min(options.rounds, _FRESH_PROCESSES)
    figures = {
        threads: measure_processes(program, work.bundle, threads, processes)
        for threads in options.threads
    }
    timings = time_runtimes(work, options)
    for threads in options.threads:
        figures[threads] |= targets.ratios(timings, threads)

    limits = dict(targets.LIMITS.get(name, {}))
    if "onnx" not in options.peers:
        limits.pop(targets.OVER_ONNX, None)
    if "pytorch" not in options.peers:
        limits.pop(targets.OVER_PYTORCH, None)
    if set(options.peers) != set(runners.PEERS):
        limits.pop(targets.OVER_FASTEST, None)
    print(f"\n{name}")
    targets.print_timings(timings)
    return targets.judge(figures, limits)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="example:\n  ./dev bench diffusion-10 vqbet --threads 1 --rounds 5",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (standard, which is ACT)"
    )
    parser.add_argument("--rounds", type=int, default=15, help="turns for each runner (15)")
    parser.add_argument(
        "--trials", type=int, default=3, help="turns that choose among a peer's settings (3)"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="(1 2)")
    parser.add_argument(
        "--peers", nargs="*", choices=runners.PEERS, default=list(runners.PEERS), help="(both)"
    )
    options = parser.parse_args()
    for name in options.cases:
        if name not in CASES:
            parser.error(f"expected a case among {', '.join(CASES)}; got {name}")
    counts = {"rounds": options.rounds, "trials": options.trials, "threads": min(options.threads)}
    for flag, count in counts.items():
        if count < 1:
            parser.error(f"--{flag}: expected at least 1, got {count}")
    return options


def main() -> int:
    options = parse_options()
    program = _ROOT / os.environ.get("ACTUON_BUILD", "build/host") / "bin/actuon"
    try:
        if not program.exists():
            raise BenchError(f"{program} is missing: run ./dev build")
        runners.keep_freed_memory()
        verdicts = [benchmark(name, program, options) for name in options.cases or ["standard"]]
    except (BenchError, actuon.Error) as error:
        say(f"bench: {error}")
        return 1
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
