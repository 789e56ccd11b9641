"""Runs clang-tidy in parallel, and skips what passed before and has not changed.

A pass is remembered under a hash of the tool's version, the configuration and the command, with the
hash of every file that was read. Paths in the checkout and the build folder are stored relative to
them, so that another clone shares the cache. Run it from the root of the checkout.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
GCC_ONLY_FLAGS = {"-mtls-dialect=gnu2", "-fno-schedule-insns"}
EXTRA_FLAGS = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
CUDA_FLAGS = ["-xcuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80", "-nocudainc", "-nocudalib"]
# Clang 14 accepts the toolkit's headers, which this source includes, only as host C++.
READ_AS_HOST_CODE = ROOT / "tests/vgpu/self_test/kernels.cu"
ARM_SOURCES = "kernels/neon*.cpp"
# With -H, Clang prints each file that it includes after a dot for each level of nesting.
INCLUDE_LINE = re.compile(r"^\.+ (.*)\n", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    source: Path
    flags: list[str]


@functools.cache
def hash_file(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


class Cache:
    def __init__(self, folder: Path, build: Path, tool_version: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._build = build
        self._tool_version = tool_version

    def has_passed(self, job: Job) -> bool:
        try:
            hashes: dict[str, str] = json.loads(self._entry(job).read_text())
        except (OSError, ValueError):
            return False
        return all(hash_file(self._to_path(name)) == digest for name, digest in hashes.items())

    def record_pass(self, job: Job, includes: list[Path]) -> None:
        hashes = {self._to_portable(str(path)): hash_file(path) for path in [job.source, *includes]}
        with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
            json.dump(hashes, file)
        Path(file.name).replace(self._entry(job))

    def _entry(self, job: Job) -> Path:
        folders = [folder for folder in job.source.parents if folder.is_relative_to(ROOT)]
        configuration = [hash_file(folder / ".clang-tidy") for folder in folders]
        command = [self._to_portable(word) for word in [str(job.source), *job.flags, *EXTRA_FLAGS]]
        key = json.dumps([self._tool_version, configuration, command])
        return self._folder / hashlib.sha256(key.encode()).hexdigest()

    def _to_portable(self, text: str) -> str:
        return text.replace(str(self._build), "<build>").replace(str(ROOT), "<root>")

    def _to_path(self, name: str) -> Path:
        return Path(name.replace("<build>", str(self._build)).replace("<root>", str(ROOT)))


def read_compile_flags(build: Path) -> dict[Path, list[list[str]]]:
    """For each source, the flags of each time that the build compiles it."""
    flags: dict[Path, list[list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        # CMake ends every command with: -o OBJECT -c SOURCE
        kept = [word for word in words[1 : words.index("-o")] if word not in GCC_ONLY_FLAGS]
        known = flags.setdefault(Path(entry["file"]), [])
        if kept not in known:
            known.append(kept)
    return flags


def arm_target_flags(build: Path) -> list[str]:
    """What makes Clang see the headers of the GCC that a Jetson's build uses."""
    entry = json.loads((build / "compile_commands.json").read_text())[0]
    command = [shlex.split(entry["command"])[0], "-xc++", "-E", "-v", os.devnull]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = [Path(name).resolve() for name in re.findall(r"^ (/\S+)$", listing, re.MULTILINE)]
    # The folder of GCC's intrinsics is of no use to Clang, whose own come between these two kinds.
    library = [f"-isystem{folder}" for folder in folders if "c++" in folder.parts]
    system = [f"-idirafter{folder}" for folder in folders if "gcc" not in folder.parts]
    return ["--target=aarch64-linux-gnu", "-nostdlibinc", *library, *system]


def find_cuda_headers(build: Path) -> Path | None:
    settings = (build / "CMakeCache.txt").read_text()
    match = re.search(r"^ACTUON_CUDA_INCLUDE_DIR:PATH=(/.*)$", settings, re.MULTILINE)
    return Path(match[1]) if match else None


def fallback_flags(source: Path, build: Path, cuda_headers: Path) -> list[str]:
    """For a source that the build leaves to nvcc, or compiles only in another configuration."""
    flags = [f"-I{ROOT}", f"-I{ROOT}/core/include", f"-isystem{build}/generated"]
    flags.append(f"-isystem{cuda_headers}")
    if source.suffix == ".cu":
        flags += ["-xc++"] if source == READ_AS_HOST_CODE else CUDA_FLAGS
        nearest = (folder / "lint_declarations.h" for folder in source.parents)
        flags.append(f"-include{next(path for path in nearest if path.exists())}")
    return ["-std=c11" if source.suffix == ".c" else "-std=c++20", *flags]


def plan_jobs(sources: list[Path], build: Path, arm_build: Path | None) -> list[Job]:
    compile_flags = read_compile_flags(build)
    if arm_build:
        target = arm_target_flags(arm_build)
        for source, commands in read_compile_flags(arm_build).items():
            if source.match(ARM_SOURCES):
                compile_flags[source] = [[*target, *flags] for flags in commands]
    cuda_headers = find_cuda_headers(build)
    jobs = []
    for source in sources:
        if source in compile_flags:
            jobs += [Job(source, flags) for flags in compile_flags[source]]
        elif source.match(ARM_SOURCES):
            print(f"left out without a build for a Jetson: {source.relative_to(ROOT)}")
        elif cuda_headers:
            jobs.append(Job(source, fallback_flags(source, build, cuda_headers)))
        else:
            print(f"left out of a build without nvcc: {source.relative_to(ROOT)}")
    return jobs


def run_job(job: Job, clang_tidy: str, build: Path, cache: Cache) -> bool:
    command = [clang_tidy, "--quiet", str(job.source), "--", *job.flags, *EXTRA_FLAGS, "-H"]
    result = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + INCLUDE_LINE.sub("", result.stderr), end="", flush=True)
        return False
    # -H does not list a file that the command itself includes.
    forced = [flag.removeprefix("-include") for flag in job.flags if flag.startswith("-include")]
    cache.record_pass(job, [build / name for name in forced + INCLUDE_LINE.findall(result.stderr)])
    return True


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n"
        "  python3 tools/dev/tidy.py --build build/host --cache /tmp/tidy platform/file.cpp",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--clang-tidy", default="clang-tidy", help="the program")
    parser.add_argument("--build", type=Path, required=True, help="a finished build's folder")
    parser.add_argument("--arm-build", type=Path, help="a Jetson's, which need only be configured")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+", help="sources and their headers")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    files = [ROOT / file for file in arguments.files]
    # Hashed before any run, a file that is edited meanwhile cannot be recorded as having passed.
    for file in files:
        hash_file(file)
    about = subprocess.check_output([arguments.clang_tidy, "--version"], text=True)
    version = "".join(line for line in about.splitlines() if "Host CPU" not in line)
    cache = Cache(arguments.cache, build, version)

    sources = [file for file in files if file.suffix not in (".h", ".cuh")]
    jobs = plan_jobs(sources, build, arguments.arm_build)
    pending = [job for job in jobs if not cache.has_passed(job)]
    print(f"{len(pending)} to check, {len(jobs) - len(pending)} unchanged", flush=True)
    run = functools.partial(run_job, clang_tidy=arguments.clang_tidy, build=build, cache=cache)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(run, pending))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
