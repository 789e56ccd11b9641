"""A robot for lerobot-rollout, and a Push-T for lerobot-eval, which both log what they are told."""

import gymnasium

from lerobot_robot_simulated.arm import SimulatedArm, SimulatedArmConfig

__all__ = ["SimulatedArm", "SimulatedArmConfig"]

gymnasium.register("gym_pusht/LoggedPushT-v0", "lerobot_robot_simulated.pusht:LoggedPushT")
