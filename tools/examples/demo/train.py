"""Trains the demo's ACT with LeRobot, exports it, and rolls out the original and the bundle."""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import backbone
import torch
from demonstrations import Demonstrations, to_batch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
from simulator import Action, Arm, Observation

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[2] / "build"
STAGES = ("train", "evaluate-checkpoint", "export", "evaluate-bundle")

SEED = 0
BATCH_SIZE = 32
LEARNING_RATE = 2e-3
WARM_UP_STEPS = 100
STATISTICS_SAMPLES = 1000
STEPS_PER_REPORT = 500

EPISODES = 100
REQUIRED_SUCCESSES = 90


def make_config(arm: Arm) -> ACTConfig:
    height, width, channels = arm.image_shape
    return ACTConfig(
        input_features={
            arm.state_feature: PolicyFeature(FeatureType.STATE, (arm.joint_count,)),
            arm.image_feature: PolicyFeature(FeatureType.VISUAL, (channels, height, width)),
        },
        output_features={arm.action_feature: PolicyFeature(FeatureType.ACTION, (arm.joint_count,))},
        chunk_size=10,
        n_action_steps=10,
        vision_backbone=backbone.NAME,
        pretrained_backbone_weights=None,
        dim_model=64,
        n_heads=4,
        dim_feedforward=256,
        n_encoder_layers=2,
        # The expert has one way of doing things, and no sample is seen twice.
        use_vae=False,
        dropout=0.0,
        device="cpu",
        push_to_hub=False,
    )


def train(arm: Arm, checkpoint: Path, steps: int) -> None:
    torch.manual_seed(SEED)
    config = make_config(arm)
    policy = ACTPolicy(config)
    demonstrations = Demonstrations(arm, config.chunk_size, SEED)
    preprocessor, postprocessor = make_pre_post_processors(
        config, dataset_stats=demonstrations.statistics(STATISTICS_SAMPLES)
    )
    optimizer = torch.optim.AdamW(policy.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min((done + 1) / WARM_UP_STEPS, 1 - done / steps)
    )

    policy.train()
    losses = []
    for step in range(1, steps + 1):
        loss, _ = policy.forward(preprocessor(demonstrations.batch(BATCH_SIZE)))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0, foreach=True)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % STEPS_PER_REPORT == 0:
            recent = statistics.fmean(losses[-STEPS_PER_REPORT:])
            print(f"step {step} of {steps}: loss {recent:.4f}", flush=True)

    for part in (policy, preprocessor, postprocessor):
        part.save_pretrained(checkpoint)
    print(f"saved {checkpoint}")


def roll_out(
    name: str, arm: Arm, reset: Callable[[], None], step: Callable[[Observation], Action]
) -> int:
    """Prints how a policy does in closed loop, and returns its number of successes."""
    successes = 0
    millimetres = []
    for seed in range(EPISODES):
        arm.reset(seed)
        reset()
        for _ in range(arm.episode_ticks):
            arm.apply(step(arm.observe()))
        successes += arm.succeeded()
        millimetres.append(1000 * arm.distance_to_target())
    print(
        f"{name}: {successes} of {EPISODES} episodes succeeded; the tip ended "
        f"{statistics.fmean(millimetres):.2f} mm from the target on average, "
        f"{max(millimetres):.2f} mm at most"
    )
    return successes


def require(successes: int) -> None:
    if successes < REQUIRED_SUCCESSES:
        sys.exit(f"expected at least {REQUIRED_SUCCESSES} successes, got {successes}")


def evaluate_checkpoint(arm: Arm, checkpoint: Path) -> None:
    policy = ACTPolicy.from_pretrained(checkpoint, strict=True)
    preprocessor, postprocessor = make_pre_post_processors(policy.config, str(checkpoint))

    def step(observation: Observation) -> Action:
        actions = postprocessor(policy.select_action(preprocessor(to_batch(arm, [observation]))))
        action: Action = actions[0].numpy()
        return action

    require(roll_out("PyTorch", arm, policy.reset, step))

    # The control: what is left of that result when the camera does not show the target.
    arm.reset(EPISODES)
    wrong_frame = {arm.image_feature: arm.observe()[arm.image_feature]}
    roll_out("PyTorch, wrong frame", arm, policy.reset, lambda seen: step(seen | wrong_frame))


def export(checkpoint: Path, bundle: Path) -> None:
    from actuon.export import export_policy

    export_policy(checkpoint, bundle)
    print(f"wrote {bundle}: {bundle.stat().st_size:,} bytes")


def evaluate_bundle(arm: Arm, bundle: Path) -> None:
    import actuon

    policy = actuon.Policy(bundle, backend="cpu", threads=1)
    require(roll_out("Actuon", arm, policy.reset, policy.step))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="what to run")
    parser.add_argument("--steps", type=int, default=2000, help="optimiser steps")
    for flag, default, meaning in (
        ("--checkpoint", BUILD / "demo-checkpoint", "the LeRobot checkpoint's folder"),
        ("--bundle", HERE / "arm.actuon", "the exported bundle"),
        ("--simulator", BUILD / "host/lib/libactuon_arm_binding.so", "the arm's shared library"),
    ):
        parser.add_argument(flag, type=Path, default=default, help=meaning)
    arguments = parser.parse_args()

    if arguments.steps < 1:
        parser.error(f"--steps: expected at least 1, got {arguments.steps}")
    if not arguments.simulator.is_file():
        parser.error(f"--simulator: {arguments.simulator} does not exist; run ./dev build")
    reads_checkpoint = "evaluate-checkpoint" in arguments.stages or "export" in arguments.stages
    has_checkpoint = "train" in arguments.stages or (arguments.checkpoint / "config.json").is_file()
    if reads_checkpoint and not has_checkpoint:
        parser.error(
            f"--checkpoint: {arguments.checkpoint} has no config.json; run the train stage"
        )
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # The order of PyTorch's sums, and so the trained weights, would follow the thread count.
    torch.set_num_threads(1)
    backbone.register()
    arm = Arm(arguments.simulator)

    if "train" in arguments.stages:
        train(arm, arguments.checkpoint, arguments.steps)
    if "evaluate-checkpoint" in arguments.stages:
        evaluate_checkpoint(arm, arguments.checkpoint)
    if "export" in arguments.stages:
        export(arguments.checkpoint, arguments.bundle)
    if "evaluate-bundle" in arguments.stages:
        evaluate_bundle(arm, arguments.bundle)


if __name__ == "__main__":
    main()
