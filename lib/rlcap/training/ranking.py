"""The objective of the visual-semantic embedding."""

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.data.batches import Batch
from rlcap.models.embedding import Embedding
from rlcap.models.places import mean_where
from rlcap.settings.runs import RankingRun
from rlcap.training.objective import Loss, Progress


def ranking_loss(
    photos: Tensor, captions: Tensor, photo: Tensor, real: Tensor, run: RankingRun
) -> Loss:
    """Ren et al., Eq. 6: each true pair must beat every other caption and every other photo.

    Captions of the same photo are no negatives of each other. Only `real` captions count.
    """
    similarity = photos @ captions.T  # (photos, captions)
    own = torch.arange(len(photos), device=photo.device)[:, None] == photo
    true = similarity.gather(0, photo[None])[0]  # (captions,)
    # Row i: by how much each wrong caption, and each wrong photo, beats pair i.
    no_rival = own[photo] | ~real
    captions_lead = similarity.index_select(0, photo) - true[:, None]
    photos_lead = (similarity - true).masked_fill(own, -torch.inf).T
    losses = _price(captions_lead.masked_fill(no_rival, -torch.inf), run) + _price(photos_lead, run)
    return Loss(mean_where(real, losses), {"similarity": mean_where(real, true)})


def _price(lead: Tensor, run: RankingRun) -> Tensor:
    if run.negatives == "softmax":
        return functional.pad(run.sharpness * lead, (1, 0)).logsumexp(dim=1)
    return (run.margin + lead).relu().sum(dim=1)


def ranking(embedding: Embedding, run: RankingRun, batch: Batch, progress: Progress) -> Loss:
    photos, captions = embedding.photos(batch.features), embedding.captions(batch.tokens)
    return ranking_loss(photos, captions, batch.photo, batch.real, run)
