"""Gives each saved tensor its one place in a policy, or says why it has none."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import torch
from torch import Tensor

from actuon import Error
from actuon.export.packed import Packed
from actuon.export.parameters import identity

# Some versions of `transformers` keep a SigLIP or CLIP tower in a module of this name.
_TOWERS = frozenset({"vision_model", "text_model"})
# `torch.compile` adds the other. None of them computes anything.
_WRAPPERS = _TOWERS | {"_orig_mod"}
_MOST_NAMES_LISTED = 5
_NARROW_TYPES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Saved:
    """The tensors of a file or its shards."""

    source: Path
    tensors: Mapping[str, Tensor]
    names: Mapping[str, str]
    """For each weight that they are meant to set, its name among them."""
    config: str
    """The name of the file that says which weights there are to be."""
    cure: str
    """For tensors that do not fit that file."""


def placed(
    saved: Saved,
    expected: Mapping[str, Tensor],
    report: Callable[[str], object],
    unneeded: Collection[Hashable] = (),
) -> dict[Hashable, Tensor]:
    """What replaces each expected weight, by its identity. Those `unneeded` may be absent.

    A matrix stays in the map of its file, and counts as float32 whichever float type it has there.
    """
    names = _rewrapped(saved, expected, report)
    _check_names(saved, names, expected, unneeded)
    weights: dict[Hashable, Tensor] = {}
    sources: dict[Hashable, str] = {}
    for name, saved_name in names.items():
        key = identity(expected[name])
        if key in unneeded:
            continue
        weights[key] = _checked(saved, saved_name, expected[name])
        first = sources.setdefault(key, saved_name)
        if first != saved_name and not saved.tensors[first].equal(saved.tensors[saved_name]):
            raise Error(
                f"{saved.source}: expected the same values in {first} and {saved_name}, which are "
                "one weight of the policy; got different ones. Remove whichever is stale"
            )
    return weights


def listed(names: Collection[str]) -> str:
    shown = sorted(names)[:_MOST_NAMES_LISTED]
    others = len(names) - len(shown)
    return ", ".join(shown) + (f" and {others} more" if others else "")


def _rewrapped(
    saved: Saved, expected: Mapping[str, Tensor], report: Callable[[str], object]
) -> dict[str, str]:
    """`saved.names`, with the policy's own wrappers wherever that leaves no doubt."""
    places = defaultdict(list)
    for name in expected:
        places[_bare(name)].append(name)
    names = {name: saved_name for name, saved_name in saved.names.items() if name in expected}
    moved = {}
    for name in sorted(saved.names.keys() - expected.keys()):
        saved_name = saved.names[name]
        fitting = [place for place in places[_bare(name)] if _towers_agree(name, place)]
        if len({identity(expected[place]) for place in fitting}) > 1:
            raise Error(
                f"{saved.source}: expected one place for {saved_name}, found {listed(fitting)}. "
                "Give it the name of the right one"
            )
        place = fitting[0] if fitting else name
        if place in names:
            raise Error(
                f"{saved.source}: expected one tensor for {place}, found {names[place]} and "
                f"{saved_name}. Remove whichever is stale"
            )
        names[place] = saved_name
        if fitting:
            moved[saved_name] = place
    for saved_name, place in list(moved.items())[:1]:
        report(f"  {saved_name} is taken as {place}, and {len(moved) - 1} more weights likewise")
    return names


def _bare(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.split(".") if part not in _WRAPPERS)


def _towers_agree(name: str, other: str) -> bool:
    towers, others = (_TOWERS.intersection(each.split(".")) for each in (name, other))
    return towers <= others or others <= towers


def _check_names(
    saved: Saved,
    names: Mapping[str, str],
    expected: Mapping[str, Tensor],
    unneeded: Collection[Hashable],
) -> None:
    # A tensor that several modules share is saved under one of its names.
    settled = {identity(expected[name]) for name in expected.keys() & names.keys()} | {*unneeded}
    missing = sorted(name for name in expected if identity(expected[name]) not in settled)
    extra = {names[name] for name in names.keys() - expected.keys()}
    faults = []
    if missing:
        faults.append(f"lacks weights that {saved.config} calls for: {listed(missing)}")
    if extra:
        faults.append(f"has weights that {saved.config} has no place for: {listed(extra)}")
    if not faults:
        return

    sentences = [f"{saved.source} {'; and it '.join(faults)}"]
    if any(".base_layer." in name for name in extra):
        sentences.append(
            "They were saved from within a PEFT model. Call save_pretrained on that model itself, "
            "or on what its merge_and_unload gives"
        )
    else:
        for name in missing[:_MOST_NAMES_LISTED]:
            alike = (each for each in extra if saved.tensors[each].shape == expected[name].shape)
            if nearest := _nearest(name, alike):
                sentences.append(f"{nearest} is probably {name}, renamed; if so, rename it back")
                break
        sentences.append(saved.cure)
    raise Error(". ".join(sentences))


def _nearest(name: str, others: Iterable[str]) -> str | None:
    def likeness(other: str) -> float:
        return SequenceMatcher(None, name, other, autojunk=False).ratio()

    return max(sorted(others), key=likeness, default=None)


def _checked(saved: Saved, name: str, expected: Tensor) -> Tensor:
    weight, place = saved.tensors[name], f"{saved.source}, weight {name}"
    if weight.shape != expected.shape:
        raise Error(
            f"{place}: expected shape {list(expected.shape)}, got {list(weight.shape)}. "
            f"{saved.cure}"
        )
    if expected.is_floating_point() and not (weight.is_floating_point() and weight.itemsize > 1):
        raise Error(
            f"{place}: expected floats of 16 bits or more, got {weight.dtype}. Export the "
            "checkpoint from before it was quantised, with --weights int8"
        )
    stays_narrow = expected.is_meta and weight.ndim > 1 and weight.dtype in _NARROW_TYPES
    if not stays_narrow and weight.is_floating_point():
        weight = weight.to(torch.float32)
    # A NaN is both extremes, and finding those needs no second tensor.
    if weight.numel() and not torch.stack(torch.aminmax(weight)).isfinite().all():
        raise Error(
            f"{place}: expected finite values, got NaN or infinity. If training diverged, export "
            "an earlier step"
        )
    if stays_narrow:
        return Packed(weight)
    return weight.to(torch.float32 if expected.dtype in _NARROW_TYPES else expected.dtype)
