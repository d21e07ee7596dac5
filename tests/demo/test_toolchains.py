from farm.core.platforms import Platform
from farm.demo.toolchains import find_toolchain


def test_armv7_needs_the_hosts_tools(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_toolchain(Platform.LINUX_ARMV7, print) is None


def test_there_is_none_for_android():
    assert find_toolchain(Platform.ANDROID_AARCH64, print) is None
