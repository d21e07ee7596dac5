"""The example lab: real TFLite versions, an example library and emulated boards."""

from farm.demo.lab import create_lab

__all__ = ["create_lab"]
