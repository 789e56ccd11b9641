"""A checkpoint that holds a PEFT adapter: its settings, and the base that it was trained on."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from actuon import Error
from actuon.export.configuration import CONFIG, read_json
from actuon.export.errors import explained
from actuon.export.locating import HUB_ID, locate_weights
from actuon.export.training_runs import LAST
from actuon.export.weight_files import ADAPTER_WEIGHTS, PICKLE_CURE, WEIGHTS, has_whole_weights

ADAPTER_CONFIG = "adapter_config.json"
MERGE_CURE = (
    "Load it as LeRobot does, call merge_and_unload and save_pretrained, and set use_peft to false "
    f"in {CONFIG}"
)

_BASE = "base_model_name_or_path"
_COMMON_SETTINGS = {
    *("peft_type", "peft_version", "task_type", "auto_mapping", "inference_mode"),
    *(_BASE, "revision"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"),
    *("modules_to_save", "bias", "r"),
}
# For each method, the settings that need not have their default.
_SETTINGS = {
    "LORA": {
        *_COMMON_SETTINGS,
        *("lora_alpha", "lora_dropout", "lora_bias", "rank_pattern", "alpha_pattern"),
        *("use_rslora", "use_dora", "init_lora_weights", "eva_config"),
    },
    "MISS": {*_COMMON_SETTINGS, "miss_dropout", "mini_r", "init_weights"},
}
# The others, such as PiSSA, take their first values out of the base's weights, which no file shows.
_PLAIN_STARTS = (True, False, "gaussian", "orthogonal", "eva")

_Report = Callable[[str], object]


def uses_adapter(folder: Path, use_peft: bool, report: _Report) -> bool:
    """Where the folder has both kinds of weights, `use_peft` decides, as it does in LeRobot."""
    files = (ADAPTER_CONFIG, ADAPTER_WEIGHTS)
    absent = [name for name in files if not os.path.lexists(folder / name)]
    has_any = len(absent) < len(files)
    if not use_peft and (has_whole_weights(folder) or not has_any):
        if has_any:
            report(f"  Warning: the folder's adapter is not used, as use_peft is false in {CONFIG}")
        return False
    if absent:
        cure = "Copy or download the checkpoint again"
        if (folder / "adapter_model.bin").exists():
            cure = f"It has adapter_model.bin. {PICKLE_CURE}"
        elif has_whole_weights(folder):
            cure += f", or, if its {WEIGHTS} is already merged, set use_peft to false in {CONFIG}"
        raise Error(f"{folder}: expected a PEFT adapter, found no {' or '.join(absent)}. {cure}")
    if has_whole_weights(folder):
        report(f"  Taking the folder's adapter and its base, as use_peft is true in {CONFIG}")
    return True


def adapter_config(folder: Path) -> Any:
    """A configuration of `peft`. That would pass over a setting that it does not know."""
    with explained("an adapter needs peft: pip install 'actuon[export]'"):
        import peft

    path = folder / ADAPTER_CONFIG
    settings = read_json(path)
    method = str(settings.get("peft_type"))
    if method not in _SETTINGS:
        raise Error(
            f"{path}, peft_type: expected one of {', '.join(_SETTINGS)}; got {method}. {MERGE_CURE}"
        )
    kind = peft.PEFT_TYPE_TO_CONFIG_MAPPING[peft.PeftType(method)]
    defaults = {field.name: field.default for field in dataclasses.fields(kind)}
    for name, value in settings.items():
        if name not in _SETTINGS[method] and value and value != defaults.get(name):
            raise Error(f"{path}, {name}: expected it to be unset, got {value!r}. {MERGE_CURE}")
    if (start := settings.get("init_lora_weights", True)) not in _PLAIN_STARTS:
        raise Error(
            f"{path}, init_lora_weights: expected one of {', '.join(map(str, _PLAIN_STARTS))}, "
            f"which leave the base as it is; got {start!r}. {MERGE_CURE}"
        )
    chosen = {name: settings[name] for name in settings.keys() & _SETTINGS[method] - {"eva_config"}}
    if method == "LORA":
        # The saved tensors replace whatever it starts with.
        chosen["init_lora_weights"] = False
    with explained(f"peft cannot read {path}"):
        return kind(**chosen)


def base_of(folder: Path, config: Any, report: _Report) -> Path:
    """The folder with the weights that the adapter in `folder` changes."""
    name = config.base_model_name_or_path
    cure = f"Set {_BASE} in {folder / ADAPTER_CONFIG} to that model's absolute path or Hub id"
    if not name or not isinstance(name, str):
        raise Error(f"the adapter does not name the model that it was trained on. {cure}")
    report(f"  It is an adapter of {name}")
    # A relative path is from where training ran, which is usually above what it saved.
    starts = [Path(), folder, *([] if HUB_ID.fullmatch(name) else folder.parents)]
    found = {path.resolve(): path for start in starts if (path := start / name).is_dir()}
    if len(found) > 1:
        raise Error(f"the adapter's base, {name}, may be {' or '.join(map(str, found))}. {cure}")
    try:
        # Like LeRobot, this reads a revision only for the Hub.
        if found:
            base = locate_weights(found.popitem()[1], None, report)
        else:
            base = locate_weights(name, config.revision, report)
    except Error as error:
        raise Error(f"cannot find the adapter's base: {error}. {cure}") from error
    if (base / ADAPTER_WEIGHTS).exists() and not has_whole_weights(base):
        raise Error(f"the adapter's base, {base}: expected whole weights, found an adapter. {cure}")
    report(f"  Taking the base's weights from {base}")
    if LAST in Path(name).parts:
        report(f"  Warning: if the base was trained further, `{LAST}` is no longer the right step")
    return base
