"""What an encoder sees in a batch of photos."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Features:
    pooled: Tensor  # (photos, dim); the mean of the regions where there are any
    regions: Tensor | None = None  # (photos, regions, dim), zero where padded
    mask: Tensor | None = None  # (photos, regions), True for a real region; None if all are real
    boxes: Tensor | None = None  # (photos, regions, 4): left, top, right, bottom, from 0 to 1

    def __len__(self) -> int:
        return len(self.pooled)

    def to(self, device: torch.device) -> "Features":
        """Move to `device`, and only there widen the store's half precision."""
        regions, mask, boxes = self.regions, self.mask, self.boxes
        return Features(
            self.pooled.to(device).float(),
            None if regions is None else regions.to(device).float(),
            None if mask is None else mask.to(device),
            None if boxes is None else boxes.to(device),
        )
