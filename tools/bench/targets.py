"""What is measured of a case, and the limits that some cases must keep."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from race import Runner
from runners import ACTUON, ONNX_RUNTIME, PYTORCH

RESIDENT = "resident MB"
OVER_WEIGHTS = "resident over weights"
OPENING = "median opening ms"
OVER_ONNX = "time over ONNX Runtime's"
OVER_PYTORCH = "time over PyTorch's"
OVER_FASTEST = "time over the fastest peer's"

LIMITS: Mapping[str, Mapping[str, float]] = {
    "standard": {RESIDENT: 300, OPENING: 500, OVER_ONNX: 1},
    "diffusion": {OVER_WEIGHTS: 1.15},
    "diffusion-10": {OVER_ONNX: 0.8},
    "vqbet": {OVER_FASTEST: 1},
    "tdmpc": {OVER_FASTEST: 1},
    "gaussian_actor": {OVER_FASTEST: 1},
    "smolvla": {OVER_PYTORCH: 0.8, OVER_ONNX: 1},
}


@dataclass(frozen=True)
class Timing:
    runner: Runner
    error: float
    milliseconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)


def ratios(timings: Sequence[Timing], threads: int) -> dict[str, float]:
    """Actuon's time over that of the peers that were timed."""
    peers = {each.runner.runtime: each.median for each in timings if each.runner.threads == threads}
    ours = peers.pop(ACTUON)
    named = {OVER_ONNX: ONNX_RUNTIME, OVER_PYTORCH: PYTORCH}
    figures = {figure: ours / peers[peer] for figure, peer in named.items() if peer in peers}
    return figures | ({OVER_FASTEST: ours / min(peers.values())} if peers else {})


def print_timings(timings: Sequence[Timing]) -> None:
    print(
        f"{'threads':<9}{'runtime':<28}{'settings':<28}"
        f"{'median ms':>10}{'min':>10}{'max':>10}{'error':>9}"
    )
    for timing in timings:
        runner = timing.runner
        print(
            f"{runner.threads:<9}{runner.runtime:<28}{runner.settings:<28}{timing.median:>10.2f}"
            f"{min(timing.milliseconds):>10.2f}{max(timing.milliseconds):>10.2f}"
            f"{timing.error:>9.1e}"
        )


def judge(figures: Mapping[int, Mapping[str, float]], limits: Mapping[str, float]) -> bool:
    """Prints the figures of each thread count. A limit whose figure is missing is not met."""
    print(f"\n{'threads':<9}{'figure':<32}{'measured':>10}{'limit':>8}")
    all_met = True
    for threads, measured in figures.items():
        for name in {**measured, **limits}:
            line = f"{threads:<9}{name:<32}"
            line += f"{measured[name]:>10.2f}" if name in measured else f"{'nothing':>10}"
            if name in limits:
                met = name in measured and measured[name] <= limits[name]
                line += f"{limits[name]:>8g}  {'met' if met else 'MISSED'}"
                all_met &= met
            print(line)
    return all_met
