"""Caption one split with one variant, and score the captions."""

from pathlib import Path
from statistics import fmean
from typing import Any

from rlcap.config import NONE, Evaluation, Variant
from rlcap.data.batches import Dataset
from rlcap.data.prepared import Prepared
from rlcap.data.store import FeatureStore
from rlcap.decoding.decode import Search
from rlcap.device import choose_device
from rlcap.errors import UserError
from rlcap.files import write_json
from rlcap.metrics.endings import bad_ending_share
from rlcap.metrics.scorers import score
from rlcap.models.model import load_model


def evaluate_variant(
    variant: Variant,
    settings: Evaluation,
    prepared: Path,
    features: Path,
    captions_file: Path,
    metrics_file: Path,
) -> None:
    device = choose_device()
    data, store = Prepared(prepared), FeatureStore(features)
    slots = {"policy": variant.run, "critic": variant.critic, "embedding": variant.embedding}
    models = {role: load_model(Path(path), device) for role, path in slots.items() if path != NONE}
    vocabulary, length = models["policy"].vocabulary, models["policy"].max_length
    for model in models.values():
        model.check_fits(vocabulary, store.encoder, features)
    search = Search(variant.decoder, length, **{role: m.get(role) for role, m in models.items()})

    examples = data.examples([settings.split])
    dataset = Dataset(examples, store, vocabulary, length, search.policy.needs_regions, device)
    if len(dataset) == 0:
        raise UserError(f"{features}: holds no photo of the {settings.split} split")
    captions = [vocabulary.decode(tokens) for tokens in search.over(dataset).tolist()]
    pairs = list(zip(dataset.examples, captions, strict=True))
    write_json(captions_file, [{"image_id": e.id, "caption": caption} for e, caption in pairs])

    candidates = {str(example.id): caption for example, caption in pairs}
    references = {str(example.id): example.captions for example in dataset.examples}
    metrics: dict[str, Any] = {"dataset": data.name, "split": settings.split, "images": len(pairs)}
    metrics |= score(candidates, references, settings.metrics, settings.jars)
    metrics["words"] = fmean(len(caption.split()) for caption in captions)
    metrics["bad_endings"] = bad_ending_share(caption.split() for caption in captions)
    write_json(metrics_file, metrics)
