"""Which device a run uses."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from unlearnbench.contracts.plugin import Precision
from unlearnbench.cpu_products import fast_products
from unlearnbench.errors import UnlearnbenchError


def choose_device(name: str = "auto") -> str:
    """CUDA if there is one, else the CPU; or the device named, if it exists."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    count = torch.cuda.device_count()
    known = ["cpu", *(["cuda"] if count else []), *(f"cuda:{index}" for index in range(count))]
    if name.lower() not in known:
        raise UnlearnbenchError(f"There is no device '{name}' on this machine. Use auto, {', '.join(known)}.")
    return name.lower()


def _has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bf16 matrices itself. Emulated, they are far slower than fp32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def settled_precision(precision: Precision, device: str) -> Precision:
    if precision == "auto":
        return "bf16" if _has_bfloat16(device) else "fp32"
    return precision


def computing_in(precision: Precision, device: str) -> torch.autocast:
    """Inside, matrix products and convolutions run in `precision`. Weights stay in fp32."""
    enabled = settled_precision(precision, device) == "bf16"
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=enabled)


@contextmanager
def repeatable_fp32(device: str) -> Iterator[None]:
    """By default cuDNN rounds convolutions to TF32 and may pick algorithms that differ from run to run."""
    with (
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        fast_products(device),
    ):
        yield


def describe_device(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    return f"{os.process_cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}"
