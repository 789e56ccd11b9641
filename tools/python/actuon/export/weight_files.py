"""The tensors that a checkpoint's files hold."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from actuon import Error
from actuon.export.errors import explained

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")
PICKLE_CURE = (
    "Export does not read pickles, which can run code. If you trust it, load it into its LeRobot "
    "policy, and call save_pretrained"
)

_SHARDS = "model-*-of-*.safetensors"
_LFS_POINTER = b"version https://git-lfs"
_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000

_Version = tuple[int, ...] | None
_watched: ContextVar[dict[Path, _Version] | None] = ContextVar("watched", default=None)


def has_whole_weights(folder: Path) -> bool:
    """As opposed to an adapter's."""
    return (folder / WEIGHTS).exists() or (folder / INDEX).exists()


def saved_tensors(folder: Path) -> dict[str, torch.Tensor]:
    """They stay in maps of the files. Of a folder with only an adapter, they are the adapter's."""
    single, index = folder / WEIGHTS, folder / INDEX
    if not index.exists():
        if single.exists() or single.is_symlink():
            return mapped(single)
        if (folder / ADAPTER_WEIGHTS).exists():
            return mapped(folder / ADAPTER_WEIGHTS)
        raise Error(f"{folder}: expected {WEIGHTS} or {INDEX}, found {_instead_in(folder)}")
    tensors = _sharded(index)
    if single.exists() and not _are_equal(tensors, mapped(single)):
        raise Error(
            f"{folder}: expected one set of weights, found {WEIGHTS} and the shards of {INDEX}, "
            "which differ. Remove whichever is stale; LeRobot reads only the first"
        )
    return tensors


def mapped(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of one safetensors file."""
    if path.is_symlink() and not path.exists():
        raise Error(
            f"{path} links to {path.readlink()}, which does not exist. Copy the checkpoint again, "
            "following its links (cp -rL)"
        )
    _watch(path)
    with explained(f"cannot read {path}"):
        try:
            return load_file(path)
        except SafetensorError as error:
            raise Error(f"{path}: expected a safetensors file, {_fault_of(path, error)}") from error


@contextmanager
def unchanged(folder: Path) -> Iterator[None]:
    """Raises at the end if a file of weights has changed, since a map of it would have too.

    That covers the folder's from the start, and any other from when it is mapped.
    """
    watched: dict[Path, _Version] = {}
    token = _watched.set(watched)
    try:
        for pattern in (WEIGHTS, INDEX, _SHARDS, ADAPTER_WEIGHTS):
            for path in folder.glob(pattern):
                _watch(path)
        yield
    finally:
        _watched.reset(token)
        for path, before in watched.items():
            if _version_of(path) != before:
                raise Error(f"{path} changed during the export; export again when it is complete")


def _sharded(index: Path) -> dict[str, torch.Tensor]:
    _watch(index)
    with explained(f"cannot read the weight_map of {index}"):
        places = dict(json.loads(index.read_bytes())["weight_map"])
    for shard in places.values():
        if not isinstance(shard, str) or Path(shard).name != shard:
            raise Error(f"{index}: expected the names of files beside it, got {shard!r}")
    shards = sorted(set(places.values()))
    if absent := [shard for shard in shards if not (index.parent / shard).exists()]:
        raise Error(
            f"{index} lists {len(shards)} shards, but its folder lacks {', '.join(absent)}. Copy "
            "or download the checkpoint again"
        )

    cure = "The index and its shards must come from one save"
    tensors = {}
    for shard in shards:
        for name, tensor in mapped(index.parent / shard).items():
            if places.get(name) != shard:
                place = places.get(name, "no shard")
                raise Error(f"{index} puts {name} in {place}, but {shard} holds it. {cure}")
            tensors[name] = tensor
    for name in places:
        if name not in tensors:
            raise Error(f"{index} puts {name} in {places[name]}, which lacks it. {cure}")
    return tensors


def _are_equal(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> bool:
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


def _instead_in(folder: Path) -> str:
    if shard := min(folder.glob(_SHARDS), default=None):
        return f"shards such as {shard.name} without their index. Copy it beside them"
    if pickles := sorted(path.name for path in folder.glob("*") if path.suffix in PICKLES):
        return f"{', '.join(pickles)}. {PICKLE_CURE}"
    others = {path.name for path in folder.glob("*.safetensors")}
    if others := {name for name in others if not name.startswith("policy_")}:
        return f"{', '.join(sorted(others))}. Give the policy's weights the first name"
    return "neither. Copy or download the checkpoint again"


def _fault_of(path: Path, error: SafetensorError) -> str:
    size, again = path.stat().st_size, "Copy or download it again"
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
        if start == _LFS_POINTER:
            return "found a Git LFS pointer. Run `git lfs install` and `git lfs pull` in its clone"
        if start.lower().startswith((b"<!doctype", b"<html")):
            return "found a web page. Download the file itself, as `hf download` does"
        if start.startswith(b"PK\x03\x04"):
            return f"found a zip archive, as torch.save writes. {PICKLE_CURE}"
        length = int.from_bytes(start[:_LENGTH_BYTES], "little")
        whole = _LENGTH_BYTES + length
        if length <= _LONGEST_HEADER:
            file.seek(_LENGTH_BYTES)
            # A header that is cut short itself, or malformed, says no more than its own length.
            with suppress(ValueError, TypeError, LookupError, AttributeError):
                entries = json.loads(file.read(length))
                entries.pop("__metadata__", None)
                whole += max(entry["data_offsets"][1] for entry in entries.values())
            if size < whole:
                return f"found one cut short, with {size:,} of at least {whole:,} bytes. {again}"
    return f"found a damaged one ({error}). {again}"


def _watch(path: Path) -> None:
    if (watched := _watched.get()) is not None:
        watched.setdefault(path.resolve(), _version_of(path))


def _version_of(path: Path) -> _Version:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
