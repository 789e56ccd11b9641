"""Trains a demo policy with LeRobot, exports it, and rolls out the original and the bundle."""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import backbone
import torch
from demonstrations import Demonstrations, to_batch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from models import MODELS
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


def train(arm: Arm, config: PreTrainedConfig, checkpoint: Path, steps: int) -> None:
    torch.manual_seed(SEED)
    policy = get_policy_class(config.type)(config)
    demonstrations = Demonstrations(arm, config, SEED)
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
    name: str, arm: Arm, reset: Callable[[int], None], step: Callable[[Observation], Action]
) -> int:
    """Prints how a policy does in closed loop, and returns its number of successes."""
    successes = 0
    millimetres = []
    for seed in range(EPISODES):
        arm.reset(seed)
        reset(seed)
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
    policy_class = get_policy_class(PreTrainedConfig.from_pretrained(checkpoint).type)
    policy = policy_class.from_pretrained(checkpoint, strict=True)
    preprocessor, postprocessor = make_pre_post_processors(policy.config, str(checkpoint))

    def reset(seed: int) -> None:
        torch.manual_seed(seed)
        policy.reset()

    def step(observation: Observation) -> Action:
        actions = postprocessor(policy.select_action(preprocessor(to_batch(arm, [observation]))))
        action: Action = actions[0].numpy()
        return action

    require(roll_out("PyTorch", arm, reset, step))

    # The control: what is left of that result when the camera does not show the target.
    arm.reset(EPISODES)
    wrong_frame = {arm.image_feature: arm.observe()[arm.image_feature]}
    roll_out("PyTorch, wrong frame", arm, reset, lambda seen: step(seen | wrong_frame))


def export(checkpoint: Path, bundle: Path) -> None:
    from actuon.export import export_policy

    export_policy(checkpoint, bundle)
    print(f"wrote {bundle}: {bundle.stat().st_size:,} bytes")


def evaluate_bundle(arm: Arm, bundle: Path) -> None:
    import actuon

    policy = actuon.Policy(bundle, backend="cpu", threads=1)
    require(roll_out("Actuon", arm, lambda seed: policy.reset(seed=seed), policy.step))


class HelpFormatter(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
    """Gives the defaults, and keeps the example's lines."""


def parse_arguments() -> argparse.Namespace:
    chooser = argparse.ArgumentParser(add_help=False)
    chooser.add_argument(
        "--policy", choices=MODELS, default="act", help="which to make; it sets the defaults below"
    )
    model = MODELS[chooser.parse_known_args()[0].policy]

    parser = argparse.ArgumentParser(
        description=__doc__,
        parents=[chooser],
        epilog="example:\n  .venv/bin/python tools/examples/demo/train.py --policy diffusion",
        formatter_class=HelpFormatter,
    )
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="what to run")
    parser.add_argument("--steps", type=int, default=model.steps, help="optimiser steps")
    for flag, default, meaning in (
        ("--checkpoint", BUILD / model.checkpoint_name, "the LeRobot checkpoint's folder"),
        ("--bundle", HERE / model.bundle_name, "the exported bundle"),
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
        train(arm, MODELS[arguments.policy].make_config(arm), arguments.checkpoint, arguments.steps)
    if "evaluate-checkpoint" in arguments.stages:
        evaluate_checkpoint(arm, arguments.checkpoint)
    if "export" in arguments.stages:
        export(arguments.checkpoint, arguments.bundle)
    if "evaluate-bundle" in arguments.stages:
        evaluate_bundle(arm, arguments.bundle)


if __name__ == "__main__":
    main()
