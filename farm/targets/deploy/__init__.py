"""Putting a bundle on a device, sending only what the device lacks."""

from farm.targets.deploy.deployment import Deployment, already_whole, deploy, root_of

__all__ = ["Deployment", "already_whole", "deploy", "root_of"]
