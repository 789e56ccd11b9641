"""Where an export's bundle and its side files go. They appear only once it has passed its check."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from actuon import Error
from actuon._arguments import check_path
from actuon.export.output import replacing, writing


class Destination(NamedTuple):
    bundle: Path
    provenance: Path | None = None
    """If there is one, the bundle is stripped."""
    intermediates: Path | None = None

    @classmethod
    def of(cls, bundle: Path, strip: object, intermediates: object) -> "Destination":
        """From the arguments of `export_policy` and `export_module`."""
        if not isinstance(strip, bool):
            raise Error(f"strip: expected True or False, got {strip!r}")
        provenance = _with_suffix(bundle, "provenance") if strip else None
        if intermediates is None:
            return cls(bundle, provenance)
        path = Path(os.fsdecode(check_path(intermediates, "intermediates")))
        taken = (bundle, _with_suffix(bundle, "provenance"))
        if os.path.realpath(path) in map(os.path.realpath, taken):
            raise Error(
                f"intermediates: expected a file of its own, got {path}, which is the bundle's"
            )
        return cls(bundle, provenance, path)

    def rejected(self) -> "Destination":
        """The places of an export that failed, which leave an earlier one's files as they are."""
        bundle = _with_suffix(self.bundle, "rejected")
        return Destination(
            bundle,
            self.provenance and _with_suffix(bundle, "provenance"),
            self.intermediates and _with_suffix(self.intermediates, "rejected"),
        )


@contextmanager
def drafting(destination: Destination) -> Iterator[Destination]:
    """As `replacing`, for each of the files. The bundle is the last to be put in place."""
    with ExitStack() as stack:
        bundle = stack.enter_context(replacing(destination.bundle))
        sides = [path and stack.enter_context(replacing(path)) for path in destination[1:]]
        yield Destination(bundle, *sides)


@contextmanager
def checking(draft: Destination, destination: Destination) -> Iterator[None]:
    """Explains a failed check. With intermediates, the draft is kept, so that they can be used."""
    try:
        yield
    except Error as error:
        if draft.intermediates is None:
            raise Error(f"the new bundle failed its check, and was discarded: {error}") from error
        kept = destination.rejected()
        for temporary, place in zip(draft, kept, strict=True):
            if temporary is not None and place is not None:
                with writing(place):
                    temporary.replace(place)
        raise Error(
            f"the new bundle failed its check: {error}. It must not run a robot; to find the "
            f"step, run: actuon diff {kept.bundle} --intermediates {kept.intermediates}"
        ) from error


def _with_suffix(path: Path, suffix: str) -> Path:
    return Path(f"{path}.{suffix}")
