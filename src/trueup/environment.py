"""What a result was measured on."""

import os
import platform
import sys
from functools import cache
from pathlib import Path

_LIBRARIES = ("trueup", "numpy", "numba", "torch", "jax")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _machine() -> dict[str, str]:
    cpu = platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        with cpuinfo.open() as lines:
            cpu = next((line.partition(":")[2].strip() for line in lines if "model name" in line), cpu)
    return {
        "system": f"{platform.system()} {platform.release()}",
        "cpu": cpu,
        "cores": str(usable_cores()),
        "python": platform.python_version(),
    }


def describe() -> dict[str, str]:
    """The machine, and the versions of the numerical libraries that this process has loaded."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    if (cuda := sys.modules.get("torch.cuda")) and cuda.is_initialized():
        loaded["gpu"] = cuda.get_device_name()
    return _machine() | {name: str(version) for name, version in loaded.items() if version}
