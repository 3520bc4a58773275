"""Soft Ada, a baseline of Huang et al.: the cascaded network, with a mixture for its gate."""

import torch
from torch import Tensor

from rlcap.models.actions import Mode
from rlcap.models.cascaded import CascadedPolicy
from rlcap.models.policy import VISUAL


class SoftAdaPolicy(CascadedPolicy):
    def adapt(
        self, logits: Tensor, visual: Tensor, sentinel: Tensor, mode: Mode
    ) -> tuple[Tensor, None]:
        """z is the β-weighted mean. Nothing is drawn, so there is no action to reinforce."""
        return torch.lerp(sentinel, visual, logits.softmax(dim=1)[:, VISUAL, None]), None
