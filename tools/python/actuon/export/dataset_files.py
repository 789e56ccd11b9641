"""Finds the files of a LeRobot dataset. From the Hub, each is fetched only when it is asked for."""

import os
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, RevisionNotFoundError
from lerobot.utils import constants

from actuon import Error
from actuon.export.errors import explained
from actuon.export.locating import HUB_ID

INFO = "meta/info.json"

# LeRobot trains on the tag of its format. A dataset in an older format has none.
_TAG = "v3.0"


@dataclass(frozen=True)
class DatasetFiles:
    root: Path
    hub_id: str | None = None
    revision: str | None = None

    def find(self, name: str) -> Path | None:
        if self.hub_id is None:
            return self.root / name if (self.root / name).is_file() else None
        with explained(f"the Hugging Face Hub did not give {name} of {self.hub_id}"):
            try:
                return _download(self.hub_id, self.revision, name)
            except EntryNotFoundError:
                return None


def locate_dataset(dataset: str | os.PathLike[str]) -> DatasetFiles:
    """A string like "owner/name" may be a folder, a recording of LeRobot's, or on the Hub."""
    folder = Path(dataset).expanduser()
    if not folder.exists() and isinstance(dataset, str) and HUB_ID.fullmatch(dataset):
        folder = constants.HF_LEROBOT_HOME / dataset
        if not (folder / INFO).is_file():
            return _on_hub(dataset)
    if folder.name == "meta" and (folder / "info.json").is_file():
        folder = folder.parent
    if not (folder / INFO).is_file():
        found = (
            f"no {INFO} in it" if folder.is_dir() else "a file" if folder.exists() else "nothing"
        )
        raise Error(f"dataset {dataset}: expected a LeRobot dataset's folder, found {found}")
    return DatasetFiles(folder)


def _on_hub(hub_id: str) -> DatasetFiles:
    with explained(
        f"dataset {hub_id} is no folder, here or in {constants.HF_LEROBOT_HOME}, and the Hugging "
        "Face Hub did not give it"
    ):
        try:
            return DatasetFiles(_download(hub_id, _TAG, INFO).parents[1], hub_id, _TAG)
        except (RevisionNotFoundError, EntryNotFoundError):
            return DatasetFiles(_download(hub_id, None, INFO).parents[1], hub_id)


def _download(hub_id: str, revision: str | None, name: str) -> Path:
    # Training has left its files in this cache.
    cache = constants.HF_LEROBOT_HUB_CACHE
    return Path(
        huggingface_hub.hf_hub_download(
            hub_id, name, repo_type="dataset", revision=revision, cache_dir=cache
        )
    )
