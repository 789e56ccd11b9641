"""Runs a trained LeRobot policy from one bundle file, without PyTorch."""
