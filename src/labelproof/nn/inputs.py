"""From stored rows to what a net takes."""

import numpy as np
import torch
from torch import nn


def as_tensor(x: np.ndarray, device: torch.device | str) -> torch.Tensor:
    """Rows as they are kept on a device: uint8 images, or float32 vectors."""
    # PyTorch shares memory only with writable arrays.
    stored = np.require(x, np.uint8 if x.ndim == 4 else np.float32, ["C", "W"])
    return torch.from_numpy(stored).to(device)


def as_batch(x: np.ndarray | torch.Tensor, device: torch.device | str) -> torch.Tensor:
    """uint8 (n, height, width, channels) as channels-last NCHW in [0, 1]; vectors as float32."""
    rows = as_tensor(x, device) if isinstance(x, np.ndarray) else x.to(device)
    return rows.permute(0, 3, 1, 2).float().div_(255) if rows.ndim == 4 else rows


def even_sample(images: np.ndarray, pixels: int) -> torch.Tensor:
    """A batch on the CPU of evenly spaced images, with about so many pixels in all."""
    return as_batch(images[:: 1 + images[..., 0].size // pixels], "cpu")


class ChannelScale(nn.Module):
    """Standardises each channel of images in [0, 1]."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channels, 1, 1))
        self.std = nn.Buffer(torch.ones(channels, 1, 1))

    def fit(self, images: np.ndarray) -> None:
        std, mean = torch.std_mean(even_sample(images, 2**22), dim=(0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.std.copy_(std.clamp_min(1 / 255)[:, None, None])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - self.mean) / self.std
