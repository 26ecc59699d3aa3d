"""Devices and their arithmetic. Torch takes seconds to import, so it is asked only what nothing else can tell."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..core.console import note
from ..core.errors import PorebenchError, one_line

if TYPE_CHECKING:
    import torch

Precision = Literal["auto", "fp32", "bf16"]
_OTHER_BUILD = "to use the GPU, install a build of torch that supports it"
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # NVIDIA, Jetson, ROCm, and any GPU in WSL


def choose_device(name: str = "auto") -> str:
    """`name`, checked. `auto` is a GPU only if the installed torch can run on it."""
    if name == "cpu" or (name == "auto" and "torch" not in sys.modules and not has_gpu_driver()):
        return "cpu"
    import torch

    if name == "auto":
        if gpus := usable_gpus():
            return "cuda" if gpus[0] == "cuda:0" else gpus[0]
        if torch.cuda.is_available():
            note(f"Using the CPU, since {_why_unusable(0)}; {_OTHER_BUILD}")
        return "cpu"
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise PorebenchError(f"unknown --device {name!r}; use cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise PorebenchError(f"torch finds no device {name} on this machine; use --device cpu")
    if problem := _why_unusable(int(index or 0)):
        raise PorebenchError(f"--device {name}: {problem}; {_OTHER_BUILD}, or use --device cpu")
    return name


def has_gpu_driver() -> bool:
    """Whether the system has a driver through which torch might reach a GPU."""
    import ctypes

    if any(Path(file).exists() for file in _DRIVER_FILES):
        return True
    try:  # NVIDIA's device files can be missing until its library is first used
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def usable_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [f"cuda:{index}" for index in range(count) if not _why_unusable(index)]


def _why_unusable(index: int) -> str | None:
    """Judged without running a kernel, which would take memory on every GPU that is asked."""
    import torch

    if not torch.cuda.is_available():  # torch counts GPUs even where their driver is too old for it
        return f"torch {torch.__version__} cannot start CUDA with this machine's driver"
    try:
        major, minor = torch.cuda.get_device_capability(index)
    except RuntimeError as error:
        return f"torch cannot start cuda:{index} ({one_line(error)[:120]})"
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # A binary (sm) runs on later GPUs of its own generation, and PTX (compute) on all later ones.
    for kind, built_major, built_minor in builds:
        if (int(built_major), int(built_minor)) <= (major, minor) and (kind == "compute" or int(built_major) == major):
            return None
    if not builds:  # ROCm names its architectures otherwise
        return None
    return f"torch {torch.__version__} has no kernels for cuda:{index}, of compute capability {major}.{minor}"


def choose_precision(precision: Precision, device: str) -> Precision:
    """`auto` is bf16 only where the hardware computes it: emulation is slower than fp32."""
    if precision != "auto":
        return precision
    import torch

    if device.startswith("cuda"):
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def autocast(device: str, precision: Precision) -> torch.autocast:
    import torch

    # CUDA graphs cannot capture autocast's cache of converted weights.
    return torch.autocast(device.partition(":")[0], torch.bfloat16, precision == "bf16", cache_enabled=False)


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """Make `device` current, with cuDNN kernels that give the same result each time and round as told."""
    if not device.startswith("cuda"):
        yield
        return
    import torch

    flags = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
    with torch.cuda.device(device), flags:
        yield
