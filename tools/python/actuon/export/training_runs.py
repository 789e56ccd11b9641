"""Chooses among the steps that `lerobot-train` saved."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from actuon import Error

STEPS = "checkpoints"
LAST = "last"
MODEL = "pretrained_model"

_LONGEST_LINK = 4096


def numbered(names: Iterable[str]) -> list[str]:
    """Those that are steps, in the order of training."""
    return sorted({name for name in names if name.isdecimal()}, key=lambda name: (int(name), name))


def holds_steps(folder: Path) -> bool:
    return os.path.lexists(folder / LAST) or bool(_steps_in(folder))


def last_step(folder: Path, report: Callable[[str], object]) -> Path:
    """The step's folder that `last` stands for, in whichever form a copy has left that link."""
    last, steps = folder / LAST, _steps_in(folder)
    if (last / MODEL).is_dir():
        chosen = last.resolve()
    elif target := _target_of(last):
        chosen = folder / target
        if target not in steps:
            raise Error(
                f"{last} stands for step {target}, which is not there. Copy that step, or give "
                f"the folder of another; found {', '.join(steps) or 'none'}"
            )
    elif steps:
        chosen = folder / steps[-1]
        report(f"  Taking step {int(steps[-1])}, the highest, as {last} is lost: {chosen}")
        return chosen
    else:
        raise Error(f"{folder}: expected a step's folder with {MODEL}, found none")

    number = _number_of(chosen)
    step = "whose step is unknown" if number is None else f"step {number}"
    report(f"  Taking `{LAST}`, {step}: {chosen}")
    if number is not None and steps and int(steps[-1]) > number:
        report(
            f"  Warning: step {int(steps[-1])} is later; to export it, give {folder / steps[-1]}"
        )
    return chosen


def _steps_in(folder: Path) -> list[str]:
    return numbered(path.parent.name for path in folder.glob(f"*/{MODEL}"))


def _target_of(link: Path) -> str | None:
    """The last part of its path. An archive or Git may have made it a file that holds the path."""
    if link.is_symlink():
        return link.readlink().name
    if link.is_file() and link.stat().st_size <= _LONGEST_LINK:
        name = Path(link.read_text(errors="replace").strip()).name
        return name if name.isdecimal() else None
    return None


def _number_of(step: Path) -> int | None:
    if step.name.isdecimal():
        return int(step.name)
    with suppress(OSError, ValueError, LookupError, TypeError):
        return int(json.loads((step / "training_state/training_step.json").read_bytes())["step"])
    return None
