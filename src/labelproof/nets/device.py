"""Where nets run, and at what precision."""

import re

import torch

from labelproof.core.errors import InputError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The device that the user named. `auto` takes CUDA, then MPS, then the CPU."""
    present = ["cuda"] if torch.cuda.is_available() else []
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())] if present else []
    present += ["mps"] if torch.backends.mps.is_available() else []
    present += ["cpu"]
    wanted = str(name).strip().lower().replace("mps:0", "mps")
    if wanted == "auto":
        return torch.device(present[0])
    if wanted in present:
        return torch.device(wanted)
    known = re.fullmatch(r"cuda(:\d+)?|mps", wanted)
    cause = "is not available to PyTorch on this machine" if known else "is not a device"
    raise InputError(f"{str(name)!r} {cause}. Choose from auto, {', '.join(present)}.")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    found = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(found.get("avx512_bf16") or found.get("amx_bf16"))
