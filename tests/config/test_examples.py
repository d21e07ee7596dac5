"""The lab in configs/ and the examples in docs/config.md. They are loaded, never contacted."""

import random
import re
import shutil
from pathlib import Path

from farm.config import When, load_config
from farm.config.schema import (
    BundleSection,
    DeviceSection,
    FarmFile,
    OverrideSection,
    TargetSection,
)
from farm.core.errors import ConfigError

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = (ROOT / "docs/config.md").read_text(encoding="utf-8")


def test_the_example_lab():
    config = load_config(ROOT / "configs/farm.yaml")
    assert config.tflite == ("2.5", "2.7", "2.9")
    assert [(t.name, t.transport, t.platform, len(t.devices)) for t in config.targets] == [
        ("desktop", "local", "linux-x86_64", 1),
        ("phone", "adb", "android-armv7", 1),
        ("rpi4", "ssh", "linux-aarch64", 2),
    ]
    bundles = [t.bundle.path_for(t.platform, "2.7").resolve() for t in config.targets]
    assert {path.parent.parent for path in bundles} == {ROOT / "builds"}


def test_the_examples_in_the_reference_load(load, write):
    """An example that starts with a file's name is there for the later ones to include."""
    configs = []
    for example in re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL):
        if named := re.match(r"# (targets/\S+)", example):
            write(named[1], example)
        else:
            configs.append(load(example))
    loaded = {target.name for config in configs for target in config.targets}
    assert loaded == {"desktop", "rpi4", "rpi5", "phone"}


def test_the_reference_has_every_key():
    sections = [FarmFile, BundleSection, TargetSection, DeviceSection, OverrideSection, When]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if f"`{key}`" not in REFERENCE} == set()


def test_a_damaged_lab_loads_or_gives_a_located_error(tmp_path):
    lab = shutil.copytree(ROOT / "configs", tmp_path / "lab")
    files = sorted([lab / "farm.yaml", *lab.glob("targets/*.yaml")])
    junk = [*"\n\t\r\0 :-,[]{}*&!|>'\"#~@%?é\u2028", "", "<<: ", "\n---\n", "[]", "{}", ": "]
    dice = random.Random(1)
    refused = 0
    for _ in range(300):
        file = dice.choice(files)
        original = file.read_text(encoding="utf-8")
        words = re.findall(r"[\w./-]+|\W", re.sub("#.*", "", original))
        for _ in range(dice.randint(1, 3)):
            words[dice.randrange(len(words))] = dice.choice(junk)
        file.write_text("".join(words), encoding="utf-8")
        try:
            load_config(lab / "farm.yaml")
        except ConfigError as error:
            assert error.file in files and error.line
            refused += 1
        file.write_text(original, encoding="utf-8")
    assert refused > 150
