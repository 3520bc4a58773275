"""The two cascaded agents of Huang et al.: A1 picks what to consult, A2 picks the word."""

import torch
from torch import Tensor, nn

from rlcap.models.actions import Mode, choose
from rlcap.models.layers import lstm_update
from rlcap.models.linear import Linear
from rlcap.models.pointwise import tanh
from rlcap.models.policy import Gate, State, Step
from rlcap.models.updown import UpDownPolicy
from rlcap.settings.networks import AttendingNetwork


class CascadedPolicy(UpDownPolicy):
    memory_parts = 5  # h1, c1, h2, c2 and the sentinel

    def __init__(self, settings: AttendingNetwork, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        self.gate_hidden = Linear(settings.hidden_size, settings.attention_size, bias=False)
        self.gate_output = Linear(settings.attention_size, 2, bias=False)
        self.sentinel_gate = Linear(3 * settings.hidden_size, settings.hidden_size, bias=False)

    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        _, _, h2, c2, sentinel = state.memory
        h1, c1 = self.guide(state, word_term)
        visual, attention = self.attend(state, h1)
        logits = self.gate_output(tanh(self.gate_hidden(h1)))  # Eq. 2: β is their softmax
        adaptive, decision = self.adapt(logits, visual, sentinel, gate)

        inputs = torch.cat([adaptive, h1, h2], dim=1)  # Eq. 7, and LSTM2's previous output
        h2, c2 = lstm_update(self.lstm2(inputs), c2)
        sentinel = self.sentinel_gate(inputs).sigmoid() * tanh(c2)  # Eq. 5-6
        memory = (h1, c1, h2, c2, sentinel)
        return Step(h2, decision, attention), State(state.context, state.photo, memory)

    def adapt(
        self, logits: Tensor, visual: Tensor, sentinel: Tensor, mode: Mode
    ) -> tuple[Tensor, Gate | None]:
        """z, by the hard gate: the attended regions for action 0, and the sentinel for 1."""
        action = choose(logits, mode)
        index = action[None, :, None].expand(1, *visual.shape)
        return torch.stack([visual, sentinel]).gather(0, index).squeeze(0), Gate(action, logits)

    def agent_parameters(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        second = [p for m in (self.lstm2, self.sentinel_gate, self.output) for p in m.parameters()]
        taken = set(second)
        return [p for p in self.parameters() if p not in taken], second
