"""A standard case on disk, with one observation, LeRobot's draws for it, and LeRobot's answer."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from race import Reference, say

import actuon
from actuon.export import export_policy, standard_cases
from actuon.export.draws import recording
from actuon.export.original import Original

_PACKAGE = Path(actuon.__file__).parent


class Workload:
    def __init__(self, case: standard_cases.Case, folder: Path) -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint"
        self.bundle = folder / "policy.actuon"
        folder.mkdir(parents=True, exist_ok=True)
        makers = _PACKAGE.glob("export/standard_cases/*.py")
        refresh(self.checkpoint, makers, lambda path: standard_cases.make_checkpoint(case, path))
        refresh(
            self.bundle,
            [*self.weights(), *_PACKAGE.glob("export/**/*.py"), *_PACKAGE.glob("_compiler*")],
            lambda path: export_policy(self.checkpoint, path),
        )

        self.original = Original(self.checkpoint)
        self.observation = standard_cases.make_observation(case, seed=1)
        with recording(torch.Generator().manual_seed(1)) as self.noise:
            chunk = self.original.predict_chunk(self.observation)
        spreads = np.array([joint.spread for joint in self.original.joints], np.float32)
        self.reference = Reference(chunk, spreads)

    def weights(self) -> list[Path]:
        return list(self.checkpoint.iterdir())


def refresh(path: Path, sources: Iterable[Path], write: Callable[[Path], None]) -> None:
    """Writes `path` unless it was completed after the last change to any of `sources`."""
    stamp = path.with_name(f"{path.name}.done")
    newest = max(source.stat().st_mtime for source in sources)
    if path.exists() and stamp.exists() and stamp.stat().st_mtime >= newest:
        return
    say(f"Writing {path}")
    stamp.unlink(missing_ok=True)
    write(path)
    stamp.touch()
