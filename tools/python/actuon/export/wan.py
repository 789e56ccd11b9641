"""Wan's text encoder and autoencoder, which a policy names and its checkpoint does not hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import huggingface_hub
import torch
from diffusers.models.autoencoders.autoencoder_kl_wan import AutoencoderKLWan, WanRMS_norm
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor, nn
from transformers import UMT5Config, UMT5EncoderModel

from actuon import Error
from actuon.export.configuration import CONFIG, read_json
from actuon.export.errors import explained
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch
from actuon.export.weight_files import mapped, saved_tensors
from actuon.export.weight_places import listed

TEXT_ENCODER, VAE = "text_encoder", "vae"
"""Their folders, in a model that `diffusers` saved."""
VAE_WEIGHTS = "diffusion_pytorch_model.safetensors"

_DECODER = ("decoder", "post_quant_conv")
# That of `functional.normalize`.
_LEAST_LENGTH = 1e-12


@dataclass(frozen=True)
class Wan:
    """A model by that name: in the checkpoint's folder, at a path, or on the Hugging Face Hub.

    A recipe makes the parts in `make_policy`, and registers them with its policy. Its
    `translated_weights` then adds theirs to the checkpoint's.
    """

    pretrained: Pretrained
    name: str

    def text_encoder(self) -> UMT5EncoderModel:
        sizes = UMT5Config.from_dict(read_json(self._folder(TEXT_ENCODER, CONFIG) / CONFIG))
        kind: Any = UMT5EncoderModel
        encoder: UMT5EncoderModel = kind._from_config(sizes, dtype=torch.float32).eval()
        return encoder

    def vae(self) -> Any:
        """Without its decoder, on which no action depends."""
        kind: Any = AutoencoderKLWan
        vae = kind.from_config(read_json(self._folder(VAE, CONFIG) / CONFIG))
        for part in _DECODER:
            setattr(vae, part, None)
        return vae.eval()

    def text_encoder_weights(self, encoder: nn.Module, prefix: str) -> dict[str, Tensor]:
        """For what `text_encoder` gave, whose name in the policy is `prefix`."""
        folder = self._folder(TEXT_ENCODER, "model*.safetensors*")
        return _fitted(saved_tensors(folder), encoder, prefix, folder)

    def vae_weights(self, vae: nn.Module, prefix: str) -> dict[str, Tensor]:
        """The same for what `vae` gave."""
        folder = self._folder(VAE, VAE_WEIGHTS)
        return _fitted(mapped(folder / VAE_WEIGHTS), vae, prefix, folder)

    def _folder(self, part: str, pattern: str) -> Path:
        """Of a part, with the files that match."""
        root = Path(self.pretrained.located(self.name))
        if not root.is_dir():
            place = self.pretrained.checkpoint / self.name / part
            with explained(f"cannot get the {part} of {self.name}; put a copy at {place}"):
                wanted = [f"{part}/{pattern}"]
                root = Path(huggingface_hub.snapshot_download(self.name, allow_patterns=wanted))
        if not any((root / part).glob(pattern)):
            raise Error(f"{self.name}: expected {part}/{pattern} in {root}, found none")
        return root / part


def encoded_task(encoder: nn.Module, batch: Batch, length: int) -> Tensor:
    """Of a traced batch: [1, length, width], with zeros after the task's tokens."""
    tokens, mask = batch[OBS_LANGUAGE_TOKENS], batch[OBS_LANGUAGE_ATTENTION_MASK]
    encoded = encoder(input_ids=tokens, attention_mask=mask.float()).last_hidden_state
    # A fixed task comes without padding.
    return nn.functional.pad(encoded * mask[..., None], (0, 0, 0, length - tokens.shape[1]))


@contextmanager
def tracing_vae() -> Iterator[None]:
    """Within, the autoencoder's norms are spelled as the compiler knows them."""
    with mock.patch.object(WanRMS_norm, "forward", _normalise_channels):
        yield


def _normalise_channels(norm: Any, values: Tensor) -> Tensor:
    """Dividing by the length and multiplying by the root of the count is an RMS norm."""
    rows = values.permute(0, *range(2, values.ndim), 1)
    mean_square = rows.pow(2).mean(-1, keepdim=True) + _LEAST_LENGTH**2 / rows.shape[-1]
    result: Tensor = (rows * mean_square.rsqrt() * norm.gamma.flatten()).permute(
        0, -1, *range(1, values.ndim - 1)
    )
    return result


def _fitted(
    saved: dict[str, Tensor], module: nn.Module, prefix: str, folder: Path
) -> dict[str, Tensor]:
    """Those that the module has a place for. A file may also hold a decoder."""
    places = module.state_dict(keep_vars=True)
    fitting = {name for name in places.keys() & saved if saved[name].shape == places[name].shape}
    settled = {id(places[name]) for name in fitting}
    if lacking := [name for name, place in places.items() if id(place) not in settled]:
        raise Error(
            f"{folder}: expected the weights that its {CONFIG} calls for; these are absent or have "
            f"another shape: {listed(lacking)}"
        )
    return {f"{prefix}.{name}": saved[name] for name in fitting}
