"""Merges a PEFT adapter into a policy's weights, and checks the result against the adapter itself.

`peft` builds the layers and does their arithmetic. A bundle's own check sees only the result.
"""

import copy
import mmap
import os
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import peft
import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS, OBS_STATE
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils import ModulesToSaveWrapper
from torch import Tensor, nn

from actuon import Error
from actuon.export.adapters import ADAPTER_CONFIG, MERGE_CURE
from actuon.export.errors import explained
from actuon.export.packed import widened
from actuon.export.parameters import (
    copy_weights,
    identity,
    replace_weights,
    weights_of,
    without_weights,
)
from actuon.export.recipe import Recipe
from actuon.export.weight_files import ADAPTER_WEIGHTS, mapped
from actuon.export.weight_places import Saved, placed

_PREFIX = "base_model.model."
# Normalised units. Merging changes only the order of sums, but a denoising loop amplifies that.
_LIMIT = 5e-4
# A near-tie in a discrete choice can spoil one observation, but a wrong merge spoils them all.
_OBSERVATIONS = 3
_ALIGNMENT = 64

_Report = Callable[[str], object]


class _Place(NamedTuple):
    parent: nn.Module
    name: str
    layer: Any
    """As `peft` wraps it."""


def load_merged(
    policy: PreTrainedPolicy,
    recipe: Recipe,
    base: Saved,
    folder: Path,
    config: Any,
    report: _Report,
) -> None:
    """Gives a policy without weights those of `base`, changed by the adapter in `folder`."""
    _load_unmerged(policy, recipe, base, folder, config, report)
    places = list(_places_in(policy))
    with explained(f"cannot merge the adapter in {folder}"), torch.no_grad():
        # A policy may read a layer's weight and never call it. Its adapter then has no effect.
        called: set[nn.Module] = set()
        with ExitStack() as hooks:
            for place in places:
                hook = place.layer.register_forward_pre_hook(lambda layer, _: called.add(layer))
                hooks.enter_context(hook)
            expected = _chunk(policy, recipe, seed=0)
        merged = _merged([place.layer for place in places], called, report)

        errors = []
        for seed in range(_OBSERVATIONS):
            if seed > 0:
                _put(places, [place.layer for place in places])
                expected = _chunk(policy, recipe, seed)
            _put(places, merged)
            errors.append(float((_chunk(policy, recipe, seed) - expected).abs().max()))
            if errors[-1] <= _LIMIT:
                report(f"  Against the unmerged adapter: largest error {errors[-1]:.1e}")
                return
    raise Error(
        f"merging the adapter in {folder} moves an action by {min(errors):.2e} in normalised "
        f"units; expected at most {_LIMIT:g}. Train with other target_modules, or with no adapter"
    )


def _load_unmerged(
    policy: PreTrainedPolicy,
    recipe: Recipe,
    base: Saved,
    folder: Path,
    config: Any,
    report: _Report,
) -> None:
    own = policy.state_dict(keep_vars=True)
    with (
        explained(f"{folder / ADAPTER_CONFIG} does not fit this policy"),
        torch.random.fork_rng(devices=[]),
        without_weights(),
    ):
        with ExitStack() as hidden:
            for parent, _, name in (part.rpartition(".") for part in recipe.frozen_parts):
                children = policy.get_submodule(parent)._modules
                hidden.enter_context(mock.patch.dict(children, {name: None}))
            peft.inject_adapter_in_model(config, policy)
        state = policy.state_dict(keep_vars=True)
        # Left to decide about embeddings, `peft` would ask the Hub.
        wanted = peft.get_peft_model_state_dict(policy, state, save_embedding_layers=False)
    del policy.peft_config

    tensors = mapped(folder / ADAPTER_WEIGHTS)
    names = {name.removeprefix(_PREFIX): name for name in tensors}
    cure = f"Use the {ADAPTER_CONFIG} and config.json that were saved with this adapter"
    if len(names) < len(tensors):
        raise Error(f"{folder / ADAPTER_WEIGHTS} has weights both with and without {_PREFIX}")
    saved = Saved(folder / ADAPTER_WEIGHTS, tensors, names, ADAPTER_CONFIG, cure)
    weights = placed(saved, wanted, report)
    if getattr(config, "alpha_pattern", None) and names.keys() != wanted.keys():
        raise Error(
            f"{folder / ADAPTER_CONFIG}, alpha_pattern: expected none, as the adapter's layers "
            f"have other names here and it might miss them. {MERGE_CURE}"
        )

    # The base need not have a module that was trained whole.
    read = {identity(each) for name, each in state.items() if ".original_module." not in name}
    unneeded: set[Hashable] = {identity(each) for each in own.values()} - read
    replace_weights(policy, placed(base, own, report, unneeded) | weights)
    policy.eval()
    for part in policy.modules():
        # `peft` runs an attention's adapter by changing its weights in place.
        if _adapts_attention(part):
            copy_weights(part)


def _adapts_attention(part: object) -> bool:
    base = part.get_base_layer() if isinstance(part, BaseTunerLayer) else None
    return isinstance(base, nn.MultiheadAttention)


def _places_in(module: nn.Module) -> Iterator[_Place]:
    for name, child in module._modules.items():
        if isinstance(child, BaseTunerLayer | ModulesToSaveWrapper):
            yield _Place(module, name, child)
        elif child is not None:
            yield from _places_in(child)


def _put(places: Iterable[_Place], layers: Iterable[nn.Module]) -> None:
    for place, layer in zip(places, layers, strict=True):
        setattr(place.parent, place.name, layer)


def _merged(layers: list[Any], called: set[nn.Module], report: _Report) -> list[nn.Module]:
    """A plain module for each of the layers, which stay as they are."""
    active = {layer for layer in called if isinstance(layer, BaseTunerLayer)}
    scratch = _Scratch([each for layer in active for each in layer.get_base_layer().parameters()])
    plain: dict[nn.Module, nn.Module] = {}
    whole = changed = 0
    for layer in dict.fromkeys(layers):
        if isinstance(layer, ModulesToSaveWrapper):
            plain[layer] = layer.modules_to_save[layer.active_adapters[0]]
            whole += 1
        elif layer in active:
            plain[layer], differs = _merged_copy(layer)
            changed += differs
            weights = weights_of(plain[layer])
            replace_weights(
                plain[layer], {key: scratch.keep(each) for key, each in weights.items()}
            )
        else:
            plain[layer] = _unwrapped(layer)
    report(
        f"  Merged the adapter into {len(active)} layers, and took {whole} modules from it whole"
    )
    if idle := len(plain) - len(active) - whole:
        report(f"  {idle} more of its layers are left out, as the policy never calls them to act")
    if not changed:
        report("  Warning: the merged layers equal the base's, as if the adapter were untrained")
    return [plain[layer] for layer in layers]


def _merged_copy(layer: Any) -> tuple[nn.Module, bool]:
    """In float32, since 16 bits would round most of the change away. Says if there is a change."""
    copies = {
        id(weight): nn.Parameter(widened(weight).detach().clone(), requires_grad=False)
        for weight in layer.parameters()
    }
    twin = copy.deepcopy(layer, copies)
    twin.merge()
    before, after = layer.state_dict(keep_vars=True), twin.state_dict(keep_vars=True)
    return _unwrapped(twin), any(not after[name].equal(widened(before[name])) for name in before)


def _unwrapped(layer: Any) -> nn.Module:
    if _adapts_attention(layer):
        layer = copy.deepcopy(layer)
        attention: nn.Module = layer.unload_and_optionally_merge_module(False, False, None)
        return attention
    base: nn.Module = layer.get_base_layer()
    return base


class _Scratch:
    """Room for tensors like these in a nameless file, whose pages the system can drop."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        size = sum(each.numel() * each.element_size() + _ALIGNMENT for each in tensors) + 1
        with (
            explained(f"no room for {size / 1e6:.0f} MB in {tempfile.gettempdir()}; set TMPDIR"),
            tempfile.TemporaryFile() as file,
        ):
            # Writing to a hole that a full disk cannot fill would be a SIGBUS.
            os.posix_fallocate(file.fileno(), 0, size)
            self._map = mmap.mmap(file.fileno(), size)
        self._used = 0

    def keep(self, tensor: Tensor) -> Tensor:
        # Only the parameters have room, and a buffer is no matrix.
        if not isinstance(tensor, nn.Parameter):
            return tensor
        room = torch.frombuffer(
            self._map, dtype=tensor.dtype, count=tensor.numel(), offset=self._used
        )
        self._used += room.nbytes + -room.nbytes % _ALIGNMENT
        return room.view(tensor.shape).copy_(tensor)


def _chunk(policy: PreTrainedPolicy, recipe: Recipe, seed: int) -> Tensor:
    """LeRobot's, for a made-up observation that is already normalised."""
    config = recipe.config
    shapes = {name: config.input_features[name].shape for name in sorted(recipe.features_read())}
    if recipe.takes_any_sizes and hasattr(config, "max_state_dim"):
        shapes[OBS_STATE] = (config.max_state_dim,)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        batch: dict[str, Any] = {name: torch.rand(1, *shape) for name, shape in shapes.items()}
        if recipe.reads_text:
            batch["task"] = ["pick up the cube"]
            batch[OBS_LANGUAGE_TOKENS] = torch.randint(64, (1, 8))
            batch[OBS_LANGUAGE_ATTENTION_MASK] = torch.ones(1, 8, dtype=torch.bool)
        chunk = recipe.original_chunk(policy, recipe.complete(batch))
    policy.reset()
    if not chunk.isfinite().all():
        raise Error("with its adapter, LeRobot gives NaN or infinite actions")
    return chunk
