"""Containers as devices, through the docker package."""
