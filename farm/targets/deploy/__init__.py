"""Putting a bundle on a device, sending only what the device lacks."""

from farm.targets.deploy.deployment import Deployment, deploy

__all__ = ["Deployment", "deploy"]
