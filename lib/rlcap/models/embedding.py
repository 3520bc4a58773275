"""The visual-semantic embedding of Ren et al.: photos and captions on one unit sphere."""

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from rlcap.data.features import Features
from rlcap.models.layers import PhotoNetwork
from rlcap.models.linear import Linear, Words
from rlcap.runtime.device import is_host
from rlcap.settings.networks import Network
from rlcap.text.vocabulary import PAD


class Embedding(PhotoNetwork):
    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        self.words = Words(vocabulary_size, settings.word_size)
        self.project = Linear(feature_size, settings.hidden_size)
        self.gru = nn.GRU(settings.word_size, settings.hidden_size)
        # Small inputs keep the GRU's gates open, so that the first words reach its last state.
        nn.init.uniform_(self.words.weight, -0.1, 0.1)

    def photos(self, features: Features) -> Tensor:
        """f_e(v), normalised."""
        return functional.normalize(self.project(self.read(features).pooled), dim=1)

    def captions(self, tokens: Tensor) -> Tensor:
        """h'_T(S), normalised: the GRU's state after a caption's last token."""
        lengths = (tokens != PAD).sum(dim=1)
        if not is_host(tokens.device):  # packing needs the lengths on the host
            states, _ = self.gru(self.dropout(self.words(tokens.T)))
            ends = (lengths - 1).clamp(min=0)[None, :, None].expand(1, *states.shape[1:])
            return functional.normalize(states.gather(0, ends)[0], dim=1)
        packed = pack_padded_sequence(tokens, lengths, batch_first=True, enforce_sorted=False)
        _, last = self.gru(packed._replace(data=self.dropout(self.words(packed.data))))
        return functional.normalize(last[0], dim=1)

    def similarity(self, features: Features, photo: Tensor, tokens: Tensor) -> Tensor:
        """Eq. 7, the reward: the cosine between each whole caption and its photo."""
        return (self.photos(features)[photo] * self.captions(tokens)).sum(dim=1)
