"""Finds the folder of the checkpoint that a user names."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from actuon import Error
from actuon.export import hub
from actuon.export.configuration import CONFIG
from actuon.export.errors import explained
from actuon.export.training_runs import LAST, MODEL, STEPS, holds_steps, last_step
from actuon.export.weight_files import (
    ADAPTER_WEIGHTS,
    INDEX,
    PICKLE_CURE,
    PICKLES,
    WEIGHTS,
    has_whole_weights,
    mapped,
)
from actuon.export.weight_places import listed

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

# Any other file of weights is not what an export of its folder would read.
_OWN_FILES = ("*.json", WEIGHTS, ADAPTER_WEIGHTS, "model-*-of-*.safetensors", "policy_*")

_Report = Callable[[str], object]


def locate(checkpoint: str | os.PathLike[str], revision: str | None, report: _Report) -> Path:
    """The folder with config.json. A string like "owner/name" that is no local path is downloaded.

    No link leads to the result, so a training run that goes on cannot change what it means.
    """
    with explained(f"cannot read {checkpoint}"):
        folder = _find(checkpoint, revision, report, weights_only=False)
        if not (folder / CONFIG).is_file():
            raise Error(
                f"{folder}: expected a LeRobot checkpoint, found no {CONFIG}. Copy the one that "
                "was saved with these weights; it is also the `policy` entry of train_config.json"
            )
        # LeRobot, which reads the processors' statistics, would not say what is wrong with a file.
        for path in sorted(folder.glob("policy_*.safetensors")):
            mapped(path)
    return folder


def locate_weights(checkpoint: str | Path, revision: str | None, report: _Report) -> Path:
    """The same for an adapter's base, of which only the weights count."""
    with explained(f"cannot read {checkpoint}"):
        return _find(checkpoint, revision, report, weights_only=True)


def _find(
    checkpoint: str | os.PathLike[str], revision: str | None, report: _Report, weights_only: bool
) -> Path:
    path = _expanded(checkpoint)
    if isinstance(checkpoint, str) and not os.path.lexists(path):
        name, _, pinned = checkpoint.partition("@")
        is_local = bool(name) and _expanded(name).exists()
        if is_local or HUB_ID.fullmatch(name):
            if pinned and revision and pinned != revision:
                raise Error(f"{checkpoint}: expected one revision, got {pinned} and {revision}")
            path, revision = _expanded(name), revision or pinned or None
            if not is_local and not _leads_to_last(path):
                return hub.download(name, revision, report, weights_only)
    if revision and path.exists():
        raise Error(
            f"{path}: expected no revision with a local folder, got {revision}. Leave it out, or, "
            "for a model of that name on the Hugging Face Hub, export from another folder"
        )
    return _local(path, report).resolve()


def _expanded(path: str | os.PathLike[str]) -> Path:
    # A shell leaves the tilde of `--policy.path=~/run` as it is. `Path` raises for an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _leads_to_last(path: Path) -> bool:
    return path.name == LAST and holds_steps(path.parent)


def _local(path: Path, report: _Report) -> Path:
    step = path.parent if path.name == MODEL else path
    # A folder named `last` may also be a checkpoint itself.
    if _leads_to_last(step) and not _is_checkpoint(step):
        return last_step(step.parent, report) / MODEL
    if path.is_file():
        return _folder_of(path, report)
    if not path.is_dir():
        raise Error(
            f"{path}: expected a checkpoint's folder, found nothing. Give a folder that LeRobot "
            "saved, or an id such as owner/name on the Hugging Face Hub"
        )
    if _is_checkpoint(path):
        return path
    if (path / MODEL).is_dir():
        report(f"  Taking {path / MODEL}")
        return path / MODEL
    for steps in (path / STEPS, path):
        if holds_steps(steps):
            return last_step(steps, report) / MODEL
    raise Error(f"{path}: expected a LeRobot checkpoint, found {_instead_in(path)}")


def _is_checkpoint(folder: Path) -> bool:
    names = (CONFIG, ADAPTER_WEIGHTS)
    return has_whole_weights(folder) or any((folder / name).exists() for name in names)


def _folder_of(file: Path, report: _Report) -> Path:
    problem = f"{file}: expected a checkpoint's folder, found"
    if file.suffix in PICKLES:
        raise Error(f"{problem} a pickle. {PICKLE_CURE}")
    if not _is_checkpoint(file.parent):
        raise Error(f"{problem} a file with no {CONFIG} beside it. If it is an archive, unpack it")
    if not any(fnmatch(file.name, pattern) for pattern in _OWN_FILES):
        raise Error(
            f"{problem} a file that export would not read. Give {file.parent}, whose weights are "
            f"those of {WEIGHTS} or {INDEX}"
        )
    report(f"  Taking its folder, {file.parent}")
    return file.parent


def _instead_in(folder: Path) -> str:
    if (folder / "meta/info.json").is_file():
        return "a dataset. Give a policy that was trained on it, and the dataset with --dataset"
    patterns = (f"*/{CONFIG}", f"*/{MODEL}", f"*/{STEPS}", f"*/*/{STEPS}", f"../{MODEL}")
    nearby = {os.path.normpath(path.parent) for each in patterns for path in folder.glob(each)}
    if nearby:
        return f"no {CONFIG}; try {listed(nearby)}"
    if (folder / STEPS).is_dir() or (folder / "wandb").is_dir():
        return "a training run that has saved no step"
    return f"no {CONFIG}, {MODEL}/ or {STEPS}/"
