"""Assembles the GPU kit: a folder that checks and times Actuon on an offline GPU server."""

import argparse
import gzip
import hashlib
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError
from pathlib import Path

import carried_packages

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tools/kit"
PROGRAMS = ("actuon", "actuon-conformance", "actuon-kit", "actuon-probe", "actuon-qualify")
# Each of these holds the kernels for every architecture.
COMPRESSED = ("actuon", "actuon-conformance", "actuon-qualify")
# With the repository beside it, the kit still fits in 64 MiB.
MAX_BYTES = 58_000_000
# What every glibc system with a C++ runtime has.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d+")


class KitError(Exception):
    """A reason why the kit cannot be made."""


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise KitError(f"{Path(command[0]).name} failed: {result.stderr.strip()}")
    return result.stdout


def pieces_of(program: bytes, kernels: list[bytes]) -> Iterator[bytes]:
    """Cuts it before and after each of the kernels that it holds."""
    found = [(start, start + len(each)) for each in kernels if (start := program.find(each)) >= 0]
    cuts = sorted({0, len(program), *itertools.chain(*found)})
    return (program[start:end] for start, end in itertools.pairwise(cuts))


def compress(program: Path, kernels: list[bytes]) -> None:
    """Leaves a launcher in its place. Pieces are named by content, so programs share kernels."""
    names = []
    for piece in pieces_of(program.read_bytes(), kernels):
        names.append(f"pieces/{hashlib.sha256(piece).hexdigest()[:16]}.gz")
        path = program.parent / names[-1]
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(gzip.compress(piece, 6, mtime=0))
    program.with_suffix(".pieces").write_text("".join(f"{name}\n" for name in names))
    shutil.copyfile(SOURCES / "launcher.sh", program)


def add_program(program: Path, folder: Path, kernels: list[bytes]) -> None:
    if not program.is_file():
        raise KitError(f"{program} is missing: run ./dev build")
    for library in re.findall(r"NEEDED\s+(\S+)", run("objdump", "--private-headers", program)):
        if not SYSTEM_LIBRARIES.fullmatch(library):
            raise KitError(f"{program} needs {library}, which a bare server lacks")
    copy = folder / program.name
    run("strip", "-o", copy, program)
    if program.name in COMPRESSED:
        compress(copy, kernels)


def add_scripts(kit: Path) -> None:
    for name in ("run.sh", "stages.sh", "parts.sh"):
        shutil.copy(SOURCES / name, kit)
    shutil.copytree(SOURCES / "python", kit / "python", ignore=shutil.ignore_patterns("__*"))
    try:
        revision = run("git", "-C", ROOT, "describe", "--always", "--dirty", "--exclude=*")
    except (KitError, OSError):
        revision = "of unknown revision"
    (kit / "revision").write_text(revision.strip())


def export_standard_act(folder: Path) -> Path:
    # These imports take seconds, which a call with --bundle should not pay.
    from actuon import Error
    from actuon.export import export_policy, standard_cases

    bundle = folder / "standard-act.actuon"
    standard_cases.make_checkpoint(standard_cases.CASES["standard"], folder / "checkpoint")
    try:
        export_policy(folder / "checkpoint", bundle, progress=print)
    except Error as error:
        raise KitError(f"cannot export the standard ACT: {error}") from error
    return bundle


def add_skeleton(bundle: Path, kit: Path) -> None:
    skeleton = kit / "skeletons" / f"{bundle.stem}.skeleton"
    # The name becomes part of file names and JSON keys in run.sh.
    if not re.fullmatch(r"\w[\w.-]*", bundle.stem, re.ASCII):
        raise KitError(f"{bundle}: expected a name of letters, digits, '.', '_' and '-'")
    if bundle.stem == "demo" or skeleton.exists():
        raise KitError(f"{bundle}: the kit already has a case named {bundle.stem}")
    run(kit / "bin/actuon-kit", "strip", bundle, skeleton)
    # A case that the server would refuse should not travel.
    with tempfile.TemporaryDirectory() as scratch:
        run(kit / "bin/actuon-kit", "fill", skeleton, Path(scratch) / "filled.actuon")


def assemble(build: Path, output: Path, bundles: list[Path], with_python: bool) -> int:
    """Makes the kit, in place of an older one, and returns its size in bytes."""
    is_kit = (output / "run.sh").is_file() and (output / "skeletons").is_dir()
    if output.exists() and not is_kit and any(output.iterdir()):
        raise KitError(f"{output}: expected a new folder or an older kit, got other files")
    output.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        kit = Path(scratch) / "kit"
        (kit / "bin").mkdir(parents=True)
        (kit / "skeletons").mkdir()
        kernels = [path.read_bytes() for path in build.glob("backends/cuda/*.fatbin")]
        for name in PROGRAMS:
            add_program(build / "bin" / name, kit / "bin", kernels)
        add_scripts(kit)
        shutil.copy(ROOT / "docs/gpu-kit.md", kit / "README.md")
        shutil.copy(ROOT / "tools/examples/demo/arm.actuon", kit / "demo.actuon")
        for bundle in bundles or [export_standard_act(Path(scratch))]:
            add_skeleton(bundle, kit)
        if with_python:
            carried_packages.pack(kit / "python")

        size = sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())
        if size >= MAX_BYTES:
            raise KitError(f"expected a kit under {MAX_BYTES:,} bytes, got {size:,}")
        if output.exists():
            shutil.rmtree(output)
        kit.rename(output)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev gpu-kit",
        description=__doc__,
        epilog="example:\n  ./dev gpu-kit --bundle pick.actuon --bundle place.actuon",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    # ./dev gives these two, and a later --output wins.
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, required=True, help="the kit's folder")
    parser.add_argument(
        "--bundle",
        type=Path,
        action="append",
        default=[],
        help="carry this bundle without its weights, in place of the standard ACT; repeatable",
    )
    parser.add_argument(
        "--no-python",
        action="store_true",
        help="leave out the Python packages, and so export and the comparison with PyTorch",
    )
    arguments = parser.parse_args()
    build, output = arguments.build.resolve(), arguments.output.resolve()
    try:
        size = assemble(build, output, arguments.bundle, not arguments.no_python)
    except (KitError, OSError, PackageNotFoundError) as error:
        sys.exit(f"gpu-kit: error: {error}")
    print(f"Wrote {arguments.output} ({size / 1e6:.1f} MB). Run its run.sh on the GPU server.")


if __name__ == "__main__":
    main()
