"""Makes FOLDER/run, a Python with this machine's PyTorch and the packages that the kit carries."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

_HERE = Path(__file__).resolve().parent
_SKIP_STATUS = 77
_TRIAL = "import actuon.export.stages, actuon.export.standard_cases"


def find_obstacle() -> str | None:
    manifest = _HERE / "packages.json"
    if not manifest.exists():
        return "this kit was assembled with --no-python"
    needs = json.loads(manifest.read_text())
    python = "{}.{}".format(*sys.version_info)
    if python != needs["python"]:
        return f"expected Python {needs['python']}, got {python}; ACTUON_KIT_PYTHON names another"
    try:
        torch = metadata.version("torch")
    except metadata.PackageNotFoundError:
        return f"{sys.executable} has no torch; ACTUON_KIT_PYTHON names another Python"
    if not torch.startswith(needs["torch"] + "."):
        return f"expected torch {needs['torch']}, got {torch}"
    return None


def link_with_dependencies(name: str, folder: Path, seen: set[str]) -> None:
    """Optional dependencies stay out. NVIDIA's wheels share one folder, so that comes whole."""
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return
    if distribution.name in seen:
        return
    seen.add(distribution.name)
    for entry in {file.parts[0] for file in distribution.files or []} - {"..", "__pycache__"}:
        if not (folder / entry).is_symlink():
            (folder / entry).symlink_to(str(distribution.locate_file(entry)))
    for requirement in distribution.requires or []:
        if "extra ==" not in requirement:
            link_with_dependencies(re.split(r"[^\w.-]", requirement)[0], folder, seen)


def write_launcher(path: Path, search_path: list[str]) -> None:
    variables = {
        "PYTHONPATH": ":".join(search_path),
        "HF_HUB_OFFLINE": "1",
        "PYTHONUNBUFFERED": "1",
    }
    words = ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, "-S"]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)


def main(folder: Path) -> int:
    if obstacle := find_obstacle():
        print(obstacle, file=sys.stderr)
        return _SKIP_STATUS
    carried, borrowed = folder / "carried", folder / "borrowed"
    borrowed.mkdir(parents=True)
    with tarfile.open(_HERE / "packages.tar.xz") as archive:
        archive.extractall(carried, filter="data")
    link_with_dependencies("torch", borrowed, set())

    # LeRobot imports whatever optional package it finds, so the first choice hides the machine's
    # others. The last is for a torch that the carried torchvision was not built for.
    installed = [entry for entry in sys.path if entry != str(_HERE)]
    arrangements = {
        "carried packages and torch alone": [str(carried), str(borrowed)],
        "carried packages first": [str(carried), *installed],
        "installed packages first": [*installed, str(carried)],
    }
    for name, search_path in arrangements.items():
        print(f"Trying {name}", file=sys.stderr, flush=True)
        write_launcher(folder / "run", search_path)
        trial = subprocess.run([folder / "run", "-c", _TRIAL], stdout=sys.stderr, cwd=folder)
        if trial.returncode == 0:
            versions = {"python": sys.version.split()[0], "torch": metadata.version("torch")}
            print(json.dumps(versions | {"packages": name}))
            return 0
    return 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  python3 unpack.py /tmp/kit-python",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the packages go")
    sys.exit(main(parser.parse_args().folder.resolve()))
