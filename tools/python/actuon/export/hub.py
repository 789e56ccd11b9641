"""Fetches a checkpoint from the Hugging Face Hub, and no more of its repository."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

from actuon import Error
from actuon.export.configuration import CONFIG, policy_type_of, read_json
from actuon.export.errors import explained
from actuon.export.recipe import find_recipe
from actuon.export.training_runs import LAST, MODEL, STEPS, numbered
from actuon.export.weight_files import ADAPTER_WEIGHTS, INDEX, PICKLE_CURE, PICKLES, WEIGHTS
from actuon.export.weight_places import listed

# Those of the files of a tokenizer or a backbone's configuration.
_TEXT_SUFFIXES = (".json", ".txt", ".model", ".jinja")
_TIMEOUT = 30.0  # seconds

_Report = Callable[[str], object]


def download(name: str, revision: str | None, report: _Report, weights_only: bool) -> Path:
    """The checkpoint's folder in the Hub's cache, which also serves where the Hub does not."""
    try:
        found = huggingface_hub.HfApi().model_info(name, revision=revision, timeout=_TIMEOUT)
    except RevisionNotFoundError as error:
        raise Error(
            f"{name} has no revision {revision} on the Hugging Face Hub; expected one of its "
            "branches, tags or commits"
        ) from error
    except Exception as error:
        return _cached(name, revision, error, report)

    report(f"  Fetching commit {found.sha} of {name}")
    files = [sibling.rfilename for sibling in found.siblings or ()]
    inner = _choose(name, files, revision, report)
    held = {path.relative_to(inner) for path in map(PurePosixPath, files) if inner in path.parents}
    with explained(f"cannot download {name} from the Hugging Face Hub"):
        return _Download(name, revision, str(found.sha), inner, held).checkpoint(weights_only)


def _cached(name: str, revision: str | None, error: Exception, report: _Report) -> Path:
    first_line, _, _ = str(error).strip().partition("\n")
    reason = f"{type(error).__name__}: {first_line}"
    try:
        snapshot = Path(
            huggingface_hub.snapshot_download(
                name, revision=revision, local_files_only=True, allow_patterns=[]
            )
        )
    except (OSError, ValueError):
        if isinstance(error, GatedRepoError):
            cure = "It is gated: accept its terms there, and run `hf auth login`"
        elif isinstance(error, RepositoryNotFoundError):
            cure = (
                "Check that it names a model, not a dataset; if it is private, run `hf auth login`"
            )
        else:
            cure = "It is not in the cache either: connect, or give a folder that holds it"
        asked = f"revision {revision} of it" if revision else "it"
        raise Error(
            f"{name} is no folder, and the Hugging Face Hub did not give {asked} ({reason}). {cure}"
        ) from error
    report(f"  Taking commit {snapshot.name} from the cache, as the Hub did not give it ({reason})")
    files = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*")]
    return snapshot / _choose(f"{name}, as far as it is cached", files, revision, report)


def _choose(
    name: str, files: Collection[str], revision: str | None, report: _Report
) -> PurePosixPath:
    """The checkpoint's folder within the repository."""
    configs = [PurePosixPath(file) for file in files if PurePosixPath(file).name == CONFIG]
    folders = {config.parent for config in configs}
    steps = {
        folder.parent.name: folder
        for folder in sorted(folders)
        if folder.name == MODEL and str(folder.parent.parent) in (".", STEPS)
    }
    numbers = numbered(steps)
    # Training tags the commit of each step, where the root may still hold an earlier run's model.
    if revision in numbers:
        report(f"  Taking step {int(revision)}: {steps[revision]}")
        return steps[revision]
    for folder in (PurePosixPath(), PurePosixPath(MODEL)):
        if folder in folders:
            if numbers:
                report(
                    f"  Taking {folder / CONFIG}, not one of the steps, which end at {numbers[-1]}"
                )
            return folder
    if LAST in steps:
        report(f"  Taking `{LAST}`: {steps[LAST]}")
        return steps[LAST]
    if numbers:
        report(f"  Taking step {int(numbers[-1])}, the highest: {steps[numbers[-1]]}")
        return steps[numbers[-1]]
    if folders:
        others = listed([str(config) for config in configs])
        raise Error(
            f"{name}: expected {CONFIG} at its root or in {STEPS}/, found {others}. Fetch it with "
            "`hf download`, and give the checkpoint's folder"
        )
    raise Error(f"{name}: expected a LeRobot checkpoint, found no {CONFIG}")


class _Download:
    """Of one folder of one commit."""

    def __init__(
        self,
        name: str,
        revision: str | None,
        commit: str,
        inner: PurePosixPath,
        files: Iterable[PurePosixPath],
    ) -> None:
        self._name, self._commit, self._inner = name, commit, inner
        self._files = {str(file): file for file in files}
        # Asking by the revision's name notes its commit in the cache, for use with no network.
        config = huggingface_hub.hf_hub_download(name, str(inner / CONFIG), revision=revision)
        self._folder = Path(config).parent
        if commit not in self._folder.parts:
            raise Error(f"{name} changed on the Hugging Face Hub just now; export again")

    def checkpoint(self, weights_only: bool) -> Path:
        weights = {WEIGHTS, INDEX} & self._files.keys()
        if not weights_only:
            self._fetch_settings()
            uses_adapter = read_json(self._folder / CONFIG).get("use_peft") or not weights
            if uses_adapter and ADAPTER_WEIGHTS in self._files:
                weights = {ADAPTER_WEIGHTS}
        if not weights:
            pickles = [name for name, file in self._files.items() if file.suffix in PICKLES]
            found = f"{listed(pickles)}. {PICKLE_CURE}" if pickles else listed(self._files)
            raise Error(f"{self._name}: expected {WEIGHTS} or {INDEX}, found {found}")
        self._fetch(weights)
        if INDEX in weights:
            self._fetch(self._named_in(INDEX) & self._files.keys())
        return self._folder

    def _fetch_settings(self) -> None:
        settings = {name for name in self._files if name.endswith(".json") and "/" not in name}
        self._fetch(settings)
        # Before gigabytes of weights.
        find_recipe(policy_type_of(self._folder))
        # The processors name their statistics' files, and a tokenizer may be in a folder here.
        processors = [name for name in settings if name.startswith("policy_")]
        named = self._named_in(CONFIG).union(*map(self._named_in, processors)) - {"."}
        self._fetch(
            name
            for name, file in self._files.items()
            if name in named or (str(file.parent) in named and file.suffix in _TEXT_SUFFIXES)
        )

    def _named_in(self, file: str) -> set[str]:
        return set(_strings_in(read_json(self._folder / file)))

    def _fetch(self, files: Iterable[str]) -> None:
        for file in sorted(files):
            path = str(self._inner / file)
            huggingface_hub.hf_hub_download(self._name, path, revision=self._commit)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)
