"""Arm NN's GpuAcc with no GPU: Mesa's rusticl on llvmpipe, under qemu-user."""

from pathlib import Path

from farm.debian import Apt, link_to_usr, unpack
from farm.demo.armnn.packages import LIBRARIES, LIBRARY_FOLDER, SUITE
from tests.armnn.real_lab import qemu_target
from tests.lab.compilers import compile_cxx
from tests.lab.host import cached

_PACKAGES = (*LIBRARIES, "libarmnn-gpuacc-backend33", "mesa-opencl-icd", "ocl-icd-libopencl1")
_SHIM = Path(__file__).with_name("software_opencl.cpp")


def opencl_root() -> Path:
    def fill(root: Path) -> None:
        with Apt(SUITE, "arm64") as apt:
            unpack(apt.download_closure(_PACKAGES), root)
        link_to_usr(root)

    return cached("armnn-opencl", fill)


def opencl_shim() -> Path:
    """The libOpenCL.so that Compute Library must find first, so put it in the bundle."""
    loader = opencl_root() / LIBRARY_FOLDER / "libOpenCL.so.1"
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", str(loader)]
    return compile_cxx([_SHIM], "linux-aarch64", flags, "libOpenCL.so")


def gpu_target() -> dict:
    """A target's keys."""
    root = opencl_root()
    driver = root / "etc/OpenCL/vendors/rusticl.icd"
    env = {"RUSTICL_ENABLE": "llvmpipe", "OCL_ICD_VENDORS": str(driver)}
    return {**qemu_target(root, "GpuAcc"), "env": env}
