"""Gives llvm-mca's cycles for the inner loops of the Arm products: a model, not a measurement."""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

OBJECTS = "backends/cpu/CMakeFiles/actuon_cpu.dir/kernels"
ITERATIONS = 1000


@dataclass(frozen=True)
class Kernel:
    source: str
    function: str
    instruction: str
    cores: tuple[str, ...]


# LLVM has no model of Orin's Cortex-A78AE or Thor's Neoverse V3AE. These are their predecessors.
KERNELS = [
    Kernel("neon.cpp", "multiply_tile<6, 4>", "fmla", ("neoverse-n1", "neoverse-v2")),
    Kernel("neon_bf16.cpp", "multiply_squares<3, 4>", "bfmmla", ("neoverse-v2",)),
    Kernel("neon_bf16.cpp", "multiply_row<4>", "bfdot", ("neoverse-v2",)),
]


def cache_entry(build: Path, name: str) -> str:
    match = re.search(rf"^{name}:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return match[1] if match else ""


def inner_loops(objdump: str, object_file: Path, instruction: str) -> dict[str, list[str]]:
    """By function, the shortest loop that has `instruction`, without its closing branch."""
    command = [objdump, "--disassemble", "--demangle", "--no-show-raw-insn", str(object_file)]
    loops: dict[str, list[str]] = {}
    for text in subprocess.check_output(command, text=True).split("\n\n"):
        function = re.match(r"[0-9a-f]+ <.*?::(\w+<[^>]*>)\(", text)
        code = {
            int(address, 16): line.split("//")[0].strip()
            for address, line in re.findall(r"^ *([0-9a-f]+):\s+(.*)$", text, re.MULTILINE)
        }
        bodies = [
            [line for address, line in code.items() if int(branch[1], 16) <= address < end]
            for end, last in code.items()
            if (branch := re.match(r"(?:b\.\w+\s+|cbn?z\s+\w+, )([0-9a-f]+) <", last))
        ]
        bodies = [body for body in bodies if any(line.split()[0] == instruction for line in body)]
        if function and bodies:
            loops[function[1]] = min(bodies, key=len)
    return loops


def modelled_cycles(mca: str, core: str, loop: list[str]) -> float:
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(report.partition("Total Cycles:")[2].split()[0]) / ITERATIONS


def peak_cycles(mca: str, core: str, instruction: str, count: int) -> float:
    """For `count` of the instruction alone, with so many sums that none waits for another."""
    lanes = "4s" if instruction == "fmla" else "8h"
    alone = [f"{instruction} v{register}.4s, v30.{lanes}, v31.{lanes}" for register in range(30)]
    return modelled_cycles(mca, core, alone) * count / len(alone)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  ./dev cross jetson-orin\n"
        "  python3 tools/bench/arm_cycles.py build/jetson-orin",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("build", type=Path, help="a finished build for a Jetson")
    parser.add_argument("--llvm-mca", default="llvm-mca-19", help="from LLVM 17 or later")
    arguments = parser.parse_args()

    print("llvm-mca's model, with every load from the first-level cache; not a measurement")
    print(f"{'loop':<36}{'core':<14}{'cycles':>7}{'peak':>7}")
    try:
        objdump = cache_entry(arguments.build, "CMAKE_OBJDUMP")
        for kernel in KERNELS:
            object_file = arguments.build / OBJECTS / f"{kernel.source}.o"
            loop = inner_loops(objdump, object_file, kernel.instruction)[kernel.function]
            count = sum(line.split()[0] == kernel.instruction for line in loop)
            for core in kernel.cores:
                cycles = modelled_cycles(arguments.llvm_mca, core, [*loop, "b.ne ."])
                peak = peak_cycles(arguments.llvm_mca, core, kernel.instruction, count)
                name = f"{kernel.function}, {count} {kernel.instruction}"
                print(f"{name:<36}{core:<14}{cycles:>7.2f}{peak:>7.2f}")
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"arm_cycles: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
