"""What an encoder sees in a batch of photos."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Features:
    pooled: Tensor  # (photos, dim); the encoder's own summary, or else the regions' mean
    regions: Tensor | None = None  # (photos, regions, dim), zero where padded
    mask: Tensor | None = None  # (photos, regions), True for a real region; None if all are real
    boxes: Tensor | None = None  # (photos, regions, 4): left, top, right, bottom, from 0 to 1

    def __len__(self) -> int:
        return len(self.pooled)

    def to(self, device: torch.device) -> "Features":
        """Move to `device`, and only there widen the store's half precision."""
        regions, mask, boxes = self.regions, self.mask, self.boxes
        return Features(
            send(self.pooled, device).float(),
            None if regions is None else send(regions, device).float(),
            None if mask is None else send(mask, device),
            None if boxes is None else send(boxes, device),
        )


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy to a GPU from pinned memory, for which the host need not wait."""
    if values.is_cpu and device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)
