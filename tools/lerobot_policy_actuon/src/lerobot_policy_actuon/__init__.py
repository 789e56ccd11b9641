"""Registers the policy type "actuon", so that LeRobot's own commands run a bundle.

Every LeRobot command imports this package, so the policy is left for LeRobot to find by its name,
in `modeling_actuon`.
"""

from lerobot_policy_actuon.configuration_actuon import ActuonConfig

__all__ = ["ActuonConfig"]
