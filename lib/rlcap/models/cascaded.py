"""The two cascaded agents of Huang et al.: A1 picks what to consult, A2 picks the word."""

import torch
from torch import Tensor, nn

from rlcap.models.actions import Mode, choose
from rlcap.models.layers import lstm_update
from rlcap.models.linear import Linear
from rlcap.models.pointwise import tanh
from rlcap.models.policy import VISUAL, Gate, State, Step
from rlcap.models.updown import UpDownPolicy
from rlcap.runtime.device import is_host
from rlcap.settings.networks import AttendingNetwork


class CascadedPolicy(UpDownPolicy):
    memory_parts = 5  # h1, c1, h2, c2 and the sentinel

    def __init__(self, settings: AttendingNetwork, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        self.gate_hidden = Linear(settings.hidden_size, settings.attention_size, bias=False)
        self.gate_output = Linear(settings.attention_size, 2, bias=False)
        self.sentinel_gate = Linear(3 * settings.hidden_size, settings.hidden_size, bias=False)

    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        _, _, h2, c2, _ = state.memory
        h1, c1 = self.guide(state, word_term)
        logits = self.gate_output(tanh(self.gate_hidden(h1)))  # Eq. 2: β is their softmax
        adaptive, decision, attention = self.adapt(state, h1, logits, gate)

        inputs = torch.cat([adaptive, h1, h2], dim=1)  # Eq. 7, and LSTM2's previous output
        h2, c2 = lstm_update(self.lstm2(inputs), c2)
        sentinel = self.sentinel_gate(inputs).sigmoid() * tanh(c2)  # Eq. 5-6
        memory = (h1, c1, h2, c2, sentinel)
        return Step(h2, decision, attention), State(state.context, state.photo, memory)

    def adapt(
        self, state: State, h1: Tensor, logits: Tensor, mode: Mode
    ) -> tuple[Tensor, Gate | None, Tensor]:
        """z, by the hard gate: the attended regions for action 0, and the sentinel for 1.

        A CPU attends for the rows that look, and leaves the others' weights at zero.
        """
        gate, sentinel = Gate(choose(logits, mode), logits), state.memory[-1]
        if not is_host(h1.device):
            visual, attention = self.attend(state, h1)
            index = gate.action[None, :, None].expand(1, *visual.shape)
            return torch.stack([visual, sentinel]).gather(0, index).squeeze(0), gate, attention
        rows = (gate.action == VISUAL).nonzero().squeeze(1)
        if len(rows) == len(h1):
            visual, attention = self.attend(state, h1)
            return visual, gate, attention
        visual, attention = self.attend(State(state.context, state.photo[rows], ()), h1[rows])
        weights = attention.new_zeros(len(h1), attention.size(1)).index_copy(0, rows, attention)
        return sentinel.index_copy(0, rows, visual), gate, weights

    def agent_parameters(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """LSTM1, the attention and the word vectors are neither's, since both agents read them."""
        first = nn.ModuleList([self.gate_hidden, self.gate_output])  # Eq. 2
        second = nn.ModuleList([self.lstm2, self.sentinel_gate, self.output])  # Eq. 5-8
        return list(first.parameters()), list(second.parameters())
