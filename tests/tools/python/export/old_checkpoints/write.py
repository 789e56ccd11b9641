"""Has LeRobot 0.3.3 write these checkpoints, each with an episode that it played.

pip install --target /tmp/old --no-deps lerobot==0.3.3 draccus==0.10.0 imageio jsonlines pyserial
pip install --target /tmp/old deepdiff
PYTHONPATH=/tmp/old python tests/tools/python/export/old_checkpoints/write.py
"""

import math
from pathlib import Path

import backbone
import numpy as np
import torch
import torchvision
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config
from safetensors.numpy import save_file

from actuon.export.draws import recording
from actuon.export.samples import smooth_frame

JOINTS, TICKS = 3, 7
STATE = {"observation.state": PolicyFeature(FeatureType.STATE, (JOINTS,))}
ENVIRONMENT = {"observation.environment_state": PolicyFeature(FeatureType.ENV, (4,))}


def cameras(*names):
    return {f"observation.{name}": PolicyFeature(FeatureType.VISUAL, (3, 16, 20)) for name in names}


SETTINGS = {
    "act": {
        "input_features": STATE | ENVIRONMENT | cameras("images.left_wrist", "images.top"),
        "normalization_mapping": {
            "VISUAL": NormalizationMode.MEAN_STD,
            "STATE": NormalizationMode.MEAN_STD,
            "ENV": NormalizationMode.MIN_MAX,
            "ACTION": NormalizationMode.MEAN_STD,
        },
        "vision_backbone": backbone.NAME,
        "pretrained_backbone_weights": None,
        "chunk_size": 4,
        "n_action_steps": 3,
        "dim_model": 12,
        "n_heads": 2,
        "dim_feedforward": 10,
        "n_encoder_layers": 1,
        "n_vae_encoder_layers": 1,
        "latent_dim": 2,
    },
    "diffusion": {
        "input_features": cameras("images.wrist_left", "images.front") | STATE,
        "vision_backbone": backbone.NAME,
        "crop_shape": (14, 17),
        "spatial_softmax_num_keypoints": 2,
        "n_action_steps": 3,
        "down_dims": (8, 8),
        "kernel_size": 3,
        "n_groups": 2,
        "diffusion_step_embed_dim": 4,
        "num_inference_steps": 3,
    },
    "vqbet": {
        "input_features": cameras("image") | STATE,
        "vision_backbone": backbone.NAME,
        "crop_shape": (14, 17),
        "spatial_softmax_num_keypoints": 2,
        "n_obs_steps": 2,
        "action_chunk_size": 3,
        "vqvae_n_embed": 4,
        "vqvae_embedding_dim": 6,
        "vqvae_enc_hidden_dim": 6,
        "gpt_block_size": 8,
        "gpt_input_dim": 8,
        "gpt_hidden_dim": 8,
        "gpt_output_dim": 8,
        "gpt_n_layer": 1,
        "gpt_n_head": 2,
    },
    "tdmpc": {
        "input_features": STATE | ENVIRONMENT,
        "horizon": 2,
        "state_encoder_hidden_dim": 8,
        "latent_dim": 6,
        "mlp_dim": 8,
        "q_ensemble_size": 2,
        "cem_iterations": 2,
        "max_std": 0.5,
        "n_gaussian_samples": 9,
        "n_pi_samples": 2,
        "n_elites": 3,
    },
}


def make_statistics(feature):
    if feature.type is FeatureType.VISUAL:
        mean, deviation = 0.4 + torch.rand(3, 1, 1) / 5, 0.15 + torch.rand(3, 1, 1) / 5
    else:
        mean, deviation = 3 * torch.randn(feature.shape), 1 + 3 * torch.rand(feature.shape)
    return {
        "mean": mean,
        "std": deviation,
        "min": mean - 2 * deviation,
        "max": mean + 3 * deviation,
    }


def randomise(policy):
    for name, weight in policy.named_parameters():
        if "normalize" in name:
            continue
        if weight.ndim > 1:
            weight.normal_(std=1 / math.sqrt(weight[0].numel()))
        else:
            weight.add_(0.1 * torch.randn_like(weight))
    if policy.name == "vqbet":
        model = policy.vqbet.action_head.vqvae_model
        model.discretized.fill_(True)
        for layer in model.vq_layer.layers:
            layer._codebook.embed.normal_(std=0.5)


def play(policy, statistics):
    random, episode = np.random.default_rng(0), {}
    for tick in range(TICKS):
        batch = {}
        for name, feature in policy.config.input_features.items():
            if feature.type is FeatureType.VISUAL:
                value = smooth_frame(*feature.shape[1:], random)
                batch[name] = (torch.from_numpy(value).permute(2, 0, 1) / 255)[None]
            else:
                drawn = torch.normal(statistics[name]["mean"], statistics[name]["std"])
                value, batch[name] = drawn.numpy(), drawn[None]
            episode[f"{tick}/{name}"] = value
        with recording() as noise:
            episode[f"{tick}/action"] = policy.select_action(batch)[0].numpy().copy()
        episode |= {f"{tick}/draw {index:02}": draw for index, draw in enumerate(noise)}
    return episode


def main():
    setattr(torchvision.models, backbone.NAME, backbone.Backbone)
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (JOINTS,))}
    for policy_type, settings in SETTINGS.items():
        torch.manual_seed(0)
        config = make_policy_config(policy_type, output_features=outputs, device="cpu", **settings)
        features = config.input_features | outputs
        statistics = {name: make_statistics(feature) for name, feature in features.items()}
        policy = get_policy_class(policy_type)(config, statistics).eval()
        with torch.no_grad():
            randomise(policy)
        folder = Path(__file__).with_name(policy_type)
        policy.save_pretrained(folder)
        save_file(play(policy, statistics), folder / "episode.safetensors")


if __name__ == "__main__":
    main()
