"""Soft Ada, a baseline of Huang et al.: the cascaded network, with a mixture for its gate."""

import torch
from torch import Tensor

from rlcap.models.actions import Mode
from rlcap.models.cascaded import CascadedPolicy
from rlcap.models.policy import VISUAL, State


class SoftAdaPolicy(CascadedPolicy):
    def adapt(
        self, state: State, h1: Tensor, logits: Tensor, mode: Mode
    ) -> tuple[Tensor, None, Tensor]:
        """z is the β-weighted mean. Nothing is drawn, so there is no action to reinforce."""
        visual, attention = self.attend(state, h1)
        share = logits.softmax(dim=1)[:, VISUAL, None]
        return torch.lerp(state.memory[-1], visual, share), None, attention
