"""The objective of the visual-semantic embedding."""

import torch
from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.embedding import Embedding
from rlcap.models.places import mean_where
from rlcap.settings.runs import RankingRun
from rlcap.training.objective import Loss, Progress


def ranking_loss(
    photos: Tensor, captions: Tensor, photo: Tensor, real: Tensor, margin: float
) -> Loss:
    """Ren et al., Eq. 6: each true pair must beat every other caption and every other photo.

    Captions of the same photo are no negatives of each other. Only `real` captions count.
    """
    similarity = photos @ captions.T  # (photos, captions)
    own = torch.arange(len(photos), device=photo.device)[:, None] == photo
    true = similarity.gather(0, photo[None])[0]  # (captions,)
    # Row i: the photo of pair i against all captions. Column j: caption j against all photos.
    wrong_captions = (margin - true[:, None] + similarity.index_select(0, photo)).relu()
    wrong_photos = (margin - true + similarity).relu()
    hinges = (wrong_captions * (~own[photo] & real)).sum(dim=1) + (wrong_photos * ~own).sum(dim=0)
    return Loss(mean_where(real, hinges), {"similarity": mean_where(real, true)})


def ranking(embedding: Embedding, run: RankingRun, batch: Batch, progress: Progress) -> Loss:
    photos, captions = embedding.photos(batch.features), embedding.captions(batch.tokens)
    return ranking_loss(photos, captions, batch.photo, batch.real, run.margin)
