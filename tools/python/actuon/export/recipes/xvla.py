"""X-VLA: Florence-2's encoder, and a transformer with soft prompts for each domain."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.xvla import modeling_xvla, processor_xvla
from lerobot.policies.xvla.modeling_xvla import XVLAPolicy
from lerobot.utils.constants import OBS_STATE
from torch import Tensor
from torch.overrides import TorchFunctionMode

from actuon import Error
from actuon.export.framing import OwnResize
from actuon.export.loops import repeat
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch, Playback, Recipe

_EMBEDDINGS = (
    "model.vlm.language_model.shared.weight",
    "model.vlm.language_model.encoder.embed_tokens.weight",
)


class Xvla(Recipe):
    reads_text = True
    reads_padding = True
    cameras_are_optional = True
    takes_any_sizes = True
    own_steps = (
        processor_xvla.XVLAImageToFloatProcessorStep,
        processor_xvla.XVLAImageNetNormalizeProcessorStep,
        processor_xvla.XVLAAddDomainIdProcessorStep,
    )

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        if config.domain_feature_key in config.input_features:
            raise Error(
                f"domain_feature_key: expected no input feature, as a bundle keeps one domain's "
                f"weights; got {config.domain_feature_key}. Set it to null, and give the domain_id "
                "of the processor step xvla_add_domain_id"
            )

    def make_policy(self) -> XVLAPolicy:
        # LeRobot adds its empty cameras to the dictionary that it is given.
        features = dict(self.config.input_features)
        policy = XVLAPolicy(
            dataclasses.replace(self.config, input_features=features, dtype="float32")
        )
        model = policy.model
        given = model.action_space.postprocess(torch.zeros(1, model.dim_action)).shape[1:]
        if given != (expected := tuple(self.config.action_feature.shape)):
            raise Error(
                f"action_mode: expected one with the action's {expected[0]} joints, such as auto; "
                f"got {self.config.action_mode}, which gives {given[0]}"
            )
        return policy

    def translated_weights(self, saved: dict[str, Tensor]) -> dict[str, Tensor]:
        if modeling_xvla._is_vendored_florence_state_dict(saved):
            saved = modeling_xvla._remap_vendored_florence_state_dict(saved)
        # Either stands for both, even where the configuration does not tie them.
        found = [saved[name] for name in _EMBEDDINGS if name in saved]
        return dict.fromkeys(_EMBEDDINGS, found[0]) | saved if found else saved

    def features_read(self) -> set[str]:
        if not self.config.use_proprio:
            return set(self.config.image_features)
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def own_resize(self) -> OwnResize | None:
        shape = self.config.resize_imgs_with_padding
        return None if shape is None else OwnResize(Size(*shape), "at the top or left")

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps)

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        with _FramesAreInRange():
            return preprocessor(batch)

    def predict(self, policy: XVLAPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        """LeRobot's `generate_actions`, with a loop that is traced once."""
        model, inputs = policy.model, policy._build_model_inputs(batch)
        seen = model.forward_vlm(inputs["input_ids"], inputs["image_input"], inputs["image_mask"])
        noise = torch.randn(1, model.chunk_size, model.dim_action)

        def refine(action: Tensor, time: Tensor) -> Tensor:
            noisy = noise * time + action * (1 - time)
            state, noisy = model.action_space.preprocess(inputs["proprio"], noisy)
            better: Tensor = model.transformer(
                inputs["domain_id"], action_with_noise=noisy, proprio=state, t=time[None], **seen
            )
            return better

        steps = max(1, int(self.config.num_denoising_steps))
        times = torch.tensor([step / steps for step in range(steps, 0, -1)])
        # The action space changes its argument, which must not be the loop's own value.
        chunk: Tensor = model.action_space.postprocess(
            repeat(refine, torch.zeros_like(noise), times).clone()
        )
        return chunk

    def original_chunk(self, policy: XVLAPolicy, batch: Batch) -> Tensor:
        chunk: Tensor = policy.predict_action_chunk(batch)
        return chunk


class _FramesAreInRange(TorchFunctionMode):
    """The processors look at each frame's extremes. A bundle's frames run from 0 to 1."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in (Tensor.min, Tensor.max) and len(args) == 1 and not kwargs:
            return _Known(float(func is Tensor.max))
        return func(*args, **(kwargs or {}))


@dataclasses.dataclass
class _Known:
    """Stands for a tensor of one element, whose value a trace would not have."""

    value: float

    def item(self) -> float:
        return self.value


RECIPE = Xvla
