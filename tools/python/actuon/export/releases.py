"""How the policies' configurations differ among LeRobot's releases, as one table."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from actuon import Error

OURS = "0.6.1"

_Release = tuple[int, int, int]
_Fields = dict[str, Any]


@dataclass(frozen=True)
class _Added:
    """LeRobot writes every field, so this one dates a file. Its default keeps the old behaviour."""

    field: str
    release: _Release


@dataclass(frozen=True)
class _Default:
    """The value of an absent field, in a file from before `until`, or with None in any file."""

    field: str
    value: object
    until: _Release | None


@dataclass(frozen=True)
class _Unused:
    """A dropped field that had no effect on inference."""

    field: str


@dataclass(frozen=True)
class _Lost:
    """A dropped field whose effect cannot be had now, unless its value is one of `harmless`."""

    field: str
    harmless: tuple[object, ...]
    effect: str
    cure: str


@dataclass(frozen=True)
class _Renamed:
    field: str
    successor: str


@dataclass(frozen=True)
class _Doubt:
    """A change that no field records, and that a file from before `until` may predate."""

    until: _Release
    change: str


_Change = _Added | _Default | _Unused | _Lost | _Renamed | _Doubt

_NEW_PI0 = "Fine-tune lerobot/pi0_base again, with LeRobot 0.5 or later"
_OF_ALL: tuple[_Change, ...] = (
    _Added("pretrained_path", (0, 4, 0)),
    _Added("use_peft", (0, 4, 3)),
    _Added("pretrained_revision", (0, 6, 0)),
)
# 0.5.0 writes the same fields as 0.4.4.
_OF_PALIGEMMA: tuple[_Change, ...] = (
    _Added("use_relative_actions", (0, 5, 1)),
    _Doubt((0, 5, 1), "LeRobot 0.4 padded a frame that is not square with -3, and not with black"),
)
_SAC_TRAINING = (
    "actor_lr",
    "critic_lr",
    "critic_network_kwargs",
    "critic_target_update_weight",
    "discount",
    "grad_clip_norm",
    "num_critics",
    "num_subsample_critics",
    "online_env_seed",
    "policy_update_freq",
    "target_entropy",
    "temperature_init",
    "temperature_lr",
    "use_backup_entropy",
    "use_torch_compile",
    "utd_ratio",
)

_CHANGES: Mapping[str, tuple[_Change, ...]] = {
    "act": (
        _Lost(
            "temporal_ensemble_momentum",
            (None,),
            "averaged the chunks with a moving average that LeRobot no longer has",
            "Remove it, and set temporal_ensemble_coeff for today's ensemble",
        ),
    ),
    "diffusion": (
        _Added("resize_shape", (0, 4, 4)),
        _Added("gradient_checkpointing", (0, 6, 1)),
        _Default("use_separate_rgb_encoder_per_camera", False, None),
        _Default("crop_shape", [84, 84], (0, 4, 4)),
        _Default("horizon", 16, (0, 6, 0)),
        _Default("n_action_steps", 8, (0, 6, 0)),
        _Default("use_group_norm", True, (0, 6, 0)),
        _Default("pretrained_backbone_weights", None, (0, 6, 0)),
    ),
    "vqbet": (
        _Unused("mlp_hidden_dim"),
        _Default("use_group_norm", True, (0, 6, 0)),
        _Default("pretrained_backbone_weights", None, (0, 6, 0)),
    ),
    "gaussian_actor": tuple(map(_Unused, _SAC_TRAINING)),
    "pi0": (
        *_OF_PALIGEMMA,
        _Lost(
            "resize_imgs_with_padding",
            (),
            "belongs to the pi0 that LeRobot 0.4 replaced, which padded frames at the top and left",
            _NEW_PI0,
        ),
        _Lost("adapt_to_pi_aloha", (False,), "converted ALOHA's joints and grippers", _NEW_PI0),
        _Lost("use_delta_joint_actions_aloha", (False,), "was never implemented", "Remove it"),
        _Lost("use_cache", (True,), "hid the cameras and the task from the expert", _NEW_PI0),
        _Lost("proj_width", (1024,), "set another width for the expert's projections", _NEW_PI0),
        _Renamed("num_steps", "num_inference_steps"),
        _Unused("attention_implementation"),
        _Unused("train_state_proj"),
    ),
    "pi05": (
        *_OF_PALIGEMMA,
        _Doubt((0, 5, 1), "LeRobot 0.4 padded the state in the prompt to max_state_dim numbers"),
    ),
    # These have only gained fields, whose defaults keep the old behaviour.
    "tdmpc": (),
    "smolvla": (),
    "multi_task_dit": (),
}


def require_living(policy_type: object) -> None:
    if policy_type == "sac":
        raise Error(
            "policy type: expected gaussian_actor, which replaced sac in LeRobot 0.6; got 'sac'. "
            "Renaming it is not enough, as sac did not scale its inputs and actions in the same "
            "way: train it again as gaussian_actor"
        )


def brought_up_to_date(
    policy_type: str, saved: Mapping[str, Any], report: Callable[[str], object]
) -> _Fields:
    """Fields that mean to our LeRobot what `saved` meant to the one that wrote it."""
    changes = (*_OF_ALL, *_CHANGES.get(policy_type, ()))
    dates = [each.release for each in changes if isinstance(each, _Added) and each.field in saved]
    earliest = max(dates, default=(0, 0, 0))
    fields = dict(saved)
    for change in changes:
        if note := _apply(change, fields, earliest):
            report(f"  {note}")
    return fields


def _apply(change: _Change, fields: _Fields, earliest: _Release) -> str | None:
    """`earliest` is the first release that could have written the fields. Says what it did."""
    match change:
        case _Default(field, value, until) if field not in fields:
            if until is None or earliest < until:
                fields[field] = value
                return f"config.json lacks {field}: taking {json.dumps(value)}, its default then"
        case _Lost(field, harmless, effect, cure) if fields.get(field, ...) not in (..., *harmless):
            expected = " or ".join(map(json.dumps, harmless)) or "no such field"
            raise Error(
                f"{field} in config.json: expected {expected}, got {json.dumps(fields[field])}, "
                f"which {effect}. {cure}"
            )
        case _Unused(field) | _Lost(field) if field in fields:
            del fields[field]
            return f"config.json has {field}: passed over, as it had no effect on the actions"
        case _Renamed(field, successor) if field in fields:
            value = fields.pop(field)
            if fields.setdefault(successor, value) != value:
                raise Error(
                    f"{field} in config.json: expected {fields[successor]}, as in {successor}, "
                    f"which replaced it; got {value}. Remove one of them"
                )
            return f"config.json has {field}: read as {successor}"
        case _Doubt(until, text) if earliest < until:
            return (
                f"Warning: {text}. The bundle follows {OURS}, so if 0.4 trained this policy, "
                "fine-tune it again or test it with care"
            )
    return None
