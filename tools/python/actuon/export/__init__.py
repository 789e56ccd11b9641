"""Turns a LeRobot checkpoint into a bundle. Needs the extra `actuon[export]`."""

from actuon.export.policy import export_policy

__all__ = ["export_policy"]
