"""YAML files in, frozen and validated values out. Every mistake is a located ConfigError."""

from farm.config.builds import BuildSpec
from farm.config.config import Config
from farm.config.durations import parse_duration
from farm.config.loading import find_config, find_state, load_config
from farm.config.models import ModelSource
from farm.config.naming import default_name, written_name
from farm.config.overrides import CaseSettings, When
from farm.config.reading import Section, read_yaml
from farm.config.specs import (
    AdbSpec,
    BundleSpec,
    DeviceSpec,
    DockerSpec,
    LocalSpec,
    SshSpec,
    Target,
)
from farm.config.tolerances import Tolerance

__all__ = [
    "AdbSpec",
    "BuildSpec",
    "BundleSpec",
    "CaseSettings",
    "Config",
    "DeviceSpec",
    "DockerSpec",
    "LocalSpec",
    "ModelSource",
    "Section",
    "SshSpec",
    "Target",
    "Tolerance",
    "When",
    "default_name",
    "find_config",
    "find_state",
    "load_config",
    "parse_duration",
    "read_yaml",
    "written_name",
]
