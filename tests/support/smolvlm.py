"""A SmolVLM of a few thousand random weights, in the files that the real one has."""

import atexit
import json
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch.nn import functional

from rlcap.models.model import new_network
from rlcap.settings.networks import PretrainedNetwork

SPECIAL = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<image>"]
SPECIAL += ["<end_of_utterance>"]
SIDE, WIDTH = 32, 16  # a photo becomes 4 tokens


def write(folder, texts=None, width=WIDTH, pieces=300, special=SPECIAL):
    """Its tokenizer is trained on `texts`. Without any, it has just the two words a and b."""
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration

    if texts is None:
        tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1}, unk_token="b"))
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=pieces, initial_alphabet=alphabet, show_progress=False
        )
        tokenizer.train_from_iterator(texts, trainer)
    tokenizer.add_special_tokens(special)
    sizes = {"intermediate_size": 2 * width, "num_hidden_layers": 2, "initializer_range": 0.3}
    text = {"model_type": "llama", "hidden_size": width, "vocab_size": tokenizer.get_vocab_size()}
    heads, key_heads = (4, 2) if width == WIDTH else (width, 1)
    text |= {"head_dim": 4, "num_attention_heads": heads, "num_key_value_heads": key_heads}
    vision = {"hidden_size": 8, "num_attention_heads": 2, "image_size": SIDE, "patch_size": 8}
    config = Idefics3Config(
        text_config=sizes
        | text
        | {"pad_token_id": None, "eos_token_id": None, "bos_token_id": None},
        vision_config=sizes | vision,
        scale_factor=2,
        image_token_id=tokenizer.token_to_id("<image>"),
        pad_token_id=None,
        tie_word_embeddings=False,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    scale = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(scale))
    return folder


@cache
def _two_words(width):
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return write(folder, width=width)


def of_two_words(width):
    """A policy for checks in float64. transformers' own norms would round to float32."""
    settings = PretrainedNetwork("pretrained", model=str(_two_words(width)), rank=2, prompt="a")
    policy = new_network(settings, width, 0)
    for module in policy.modules():
        if hasattr(module, "variance_epsilon"):
            weight, epsilon = module.weight.double(), module.variance_epsilon
            module.forward = partial(
                functional.rms_norm, normalized_shape=[width], weight=weight, eps=epsilon
            )
    return policy
