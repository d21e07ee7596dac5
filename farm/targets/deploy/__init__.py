"""Putting a bundle on a device, sending only what the device lacks."""

from farm.targets.deploy.deployment import Deployment, deploy, root_of

__all__ = ["Deployment", "deploy", "root_of"]
