"""Reads a checkpoint's saved processors, and refuses any step that a bundle cannot reproduce."""

import importlib
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lerobot.processor import PolicyProcessorPipeline, ProcessorStep, ProcessorStepRegistry
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action
from safetensors.torch import load_file

from actuon import Error
from actuon.export.configuration import read_json, require_known
from actuon.export.errors import explained
from actuon.export.pretrained import Pretrained
from actuon.export.sources import portable_path

PREPROCESSOR = "policy_preprocessor.json"
POSTPROCESSOR = "policy_postprocessor.json"

# These keep nothing between ticks, so one trace captures all that they do.
_ANYWHERE = ("rename_observations_processor", "to_batch_processor", "device_processor")
# The state that relative actions keep is that of the chunk's own observation.
_PREPROCESSOR_STEPS = (*_ANYWHERE, "normalizer_processor", "relative_actions_processor")
_POSTPROCESSOR_STEPS = (*_ANYWHERE, "unnormalizer_processor", "absolute_actions_processor")

# These are not traced: the bundle's text section does their work.
NEWLINE_STEPS = ("smolvla_new_line_processor", "pi0_new_line_processor")
STATE_STEP = "pi05_prepare_state_tokenizer_processor_step"
FAST_STATE_STEP = "pi0_fast_prepare_state_tokenizer_processor_step"
TOKENIZER_STEP = "tokenizer_processor"
TEXT_STEPS = (*NEWLINE_STEPS, STATE_STEP, FAST_STATE_STEP, TOKENIZER_STEP)

# It does nothing to an observation, and making it would run code from the Hub.
TRAINING_STEP = "action_tokenizer_processor"

# The same steps, as LeRobot 0.3 and 0.5.1 named them.
_FORMER_NAMES = {
    "rename_processor": "rename_observations_processor",
    "delta_actions_processor": "relative_actions_processor",
}


def has_processors(folder: Path) -> bool:
    """Whether it has either. A link that leads nowhere counts, and is refused when it is read."""
    paths = (folder / PREPROCESSOR, folder / POSTPROCESSOR)
    return any(path.exists() or path.is_symlink() for path in paths)


def load_preprocessor(
    folder: Path, text: Pretrained | None = None, own_steps: Sequence[type[ProcessorStep]] = ()
) -> PolicyProcessorPipeline:
    """`text` is for a policy that reads text, and finds its tokenizer."""
    traced = (*_PREPROCESSOR_STEPS, *map(name_of, own_steps))
    if text is None:
        return _load(folder / PREPROCESSOR, traced)
    # LeRobot registers a policy's own steps when it imports them.
    for policy_type in ("pi0", "pi05", "pi0_fast"):
        importlib.import_module(f"lerobot.policies.{policy_type}.processor_{policy_type}")
    return _load(folder / PREPROCESSOR, (*traced, *TEXT_STEPS), text)


def load_postprocessor(
    folder: Path, own_steps: Sequence[type[ProcessorStep]] = ()
) -> PolicyProcessorPipeline:
    return _load(
        folder / POSTPROCESSOR,
        (*_POSTPROCESSOR_STEPS, *map(name_of, own_steps)),
        to_transition=policy_action_to_transition,
        to_output=transition_to_policy_action,
    )


def name_of(step: ProcessorStep | type[ProcessorStep]) -> str:
    """Its name in LeRobot's registry."""
    return str(step._registry_name)


def _load(
    path: Path, supported: Sequence[str], text: Pretrained | None = None, **converters: Any
) -> PolicyProcessorPipeline:
    if not path.is_file():
        raise Error(f"{path} is missing. Copy it from where training saved the checkpoint")
    with explained(f"cannot load {path}"):
        saved = read_json(path)
        entries = [
            _checked(entry, f"{path.name}, step {index}", supported, text)
            for index, entry in enumerate(saved["steps"])
            if entry.get("registry_name") != TRAINING_STEP
        ]
        pipeline = PolicyProcessorPipeline.from_config(saved | {"steps": entries}, **converters)
    for step, entry in zip(pipeline.steps, entries, strict=True):
        if "state_file" in entry:
            with explained(f"cannot read {entry['state_file']}, which {path} names"):
                step.load_state_dict(load_file(path.parent / entry["state_file"]))
    return pipeline


def _checked(
    entry: Mapping[str, Any], place: str, supported: Sequence[str], text: Pretrained | None
) -> dict[str, Any]:
    """A step's entry as our LeRobot is to read it, on the CPU."""
    # The name is checked first because LeRobot imports any class that a step names.
    name = entry.get("registry_name") or entry["class"]
    name = _FORMER_NAMES.get(name, name)
    if name not in supported:
        raise Error(
            f"{place}: the processor step {name} ({_origin(name)}) is not supported; expected one "
            f"of {', '.join(supported)}"
        )
    settings = dict(entry.get("config", {}))
    known = inspect.signature(ProcessorStepRegistry.get(name)).parameters
    require_known(settings, known, f"{place}, {name}")
    if name == TOKENIZER_STEP and text is not None:
        settings["tokenizer"] = text.tokenizer(settings.get("tokenizer_name"))
    if "processor_name" in settings and text is not None:
        settings["processor_name"] = text.processor_place(settings["processor_name"])
    if name == "device_processor":
        settings["device"] = "cpu"
        cast = settings.get("float_dtype")
        if cast not in (None, "float32", "float"):
            raise Error(f"{place}: {name} casts to {cast}; expected float32")
    return {**entry, "registry_name": name, "config": settings}


def _origin(name: str) -> str:
    if name not in ProcessorStepRegistry.list():
        return "not in LeRobot's registry"
    step = ProcessorStepRegistry.get(name)
    file = portable_path(inspect.getfile(step), step.__module__)
    return f"{step.__module__}.{step.__qualname__} at {file}:{inspect.getsourcelines(step)[1]}"
