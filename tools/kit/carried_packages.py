"""Packs what the exporter and the kit's policies import, beyond PyTorch and its dependencies.

The files are those of the wheels that are installed here, so nothing is downloaded, and the server
runs the versions that were tested. One archive takes a third less room than the wheels would.
"""

import io
import json
import sys
import tarfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1] / "python/actuon"

_DISTRIBUTIONS = (
    "anyio certifi charset-normalizer diffusers draccus einops farama-notifications gymnasium h11 "
    "httpcore httpx huggingface-hub idna lerobot mergedeep mypy-extensions numpy packaging pillow "
    "pyyaml regex requests safetensors termcolor tokenizers toml torchvision tqdm transformers "
    "typing-inspect urllib3 "
    # For Wall-X.
    "accelerate peft psutil qwen-vl-utils torchdiffeq"
)
# LeRobot imports OpenCV, which is as large as all the rest, for a policy that the kit does not run.
_OPENCV = b'"""Stands in for OpenCV, which LeRobot imports and the kit does not use."""\n'
# The one module of torchdiffeq that imports SciPy, which is as large.
_SCIPY_SOLVER = Path("torchdiffeq/_impl/scipy_wrapper.py")
_NO_SOLVER = b'"""Stands in for a solver that needs SciPy."""\n\nScipyWrapperODESolver = None\n'
# Most of diffusers, which imports them on demand.
_PIPELINES = (("diffusers", "pipelines"), ("diffusers", "modular_pipelines"))
# Image and video codecs, which both packages load only if they are there.
_UNUSED_PREFIXES = ("libavif", "_avif", "libnvjpeg", "image.so")
_UNUSED_SUFFIXES = (".pyc", ".pyi", ".a", ".h")
_XZ_PRESET = 1


def _is_needed(file: Path) -> bool:
    return not (
        file.parts[0] == ".."
        or (file.parts[0] == "numpy" and "tests" in file.parts)
        or file.parts[:2] in _PIPELINES
        # Its models are generated from these.
        or (file.parts[0] == "transformers" and file.name.startswith("modular_"))
        or file == _SCIPY_SOLVER
        or file.name.startswith(_UNUSED_PREFIXES)
        or file.suffix in _UNUSED_SUFFIXES
    )


def _files() -> Iterator[tuple[Path, Path]]:
    """Each file, and its name in the archive."""
    for name in _DISTRIBUTIONS.split():
        for file in metadata.distribution(name).files or []:
            yield Path(file.locate()), Path(file)
    # Ours is an editable install. Export records its version, which only its metadata has.
    for file in metadata.distribution("actuon").files or []:
        if file.name == "METADATA":
            yield Path(file.locate()), Path(file)
    for path in sorted(_PACKAGE.rglob("*")):
        yield path, path.relative_to(_PACKAGE.parent)


def pack(folder: Path) -> None:
    """Writes the archive, and what it needs of a server."""
    with tarfile.open(
        folder / "packages.tar.xz", "w:xz", preset=_XZ_PRESET, dereference=True
    ) as archive:
        for path, name in _files():
            if _is_needed(name) and path.is_file():
                archive.add(path, str(name))
        for name, source in {Path("cv2.py"): _OPENCV, _SCIPY_SOLVER: _NO_SOLVER}.items():
            stand_in = tarfile.TarInfo(str(name))
            stand_in.size = len(source)
            archive.addfile(stand_in, io.BytesIO(source))
    needs = {
        "python": "{}.{}".format(*sys.version_info),
        "torch": ".".join(metadata.version("torch").split(".")[:2]),
    }
    (folder / "packages.json").write_text(json.dumps(needs))
