"""`CiderReward` as a reward function of TRL's."""

import pickle

import pytest
import torch

import rlcap

REFERENCES = {1: ["a dog runs", "a dog"], 2: ["a cat sleeps", "the cat"], 3: ["the dog sleeps"]}
WORDS = ["<pad>", "a", "dog", "runs", "cat", "sleeps", "the", "<end>"]
END = WORDS.index("<end>")
CAPTIONS, IMAGES = ["a dog", "a dog runs", "a cat sleeps"], [1, 1, 2]
TOKENS = [[1, 2, END], [1, 2, 3, END], [1, 4, 5, 5]]


def test_a_completion_that_was_cut_off_earns_nothing_for_its_end():
    reward = pickle.loads(pickle.dumps(rlcap.CiderReward(REFERENCES)))
    expected = reward(captions=CAPTIONS, images=IMAGES, ended=[True, True, False]).tolist()
    assert expected != reward(CAPTIONS, IMAGES).tolist()
    columns = {"image_id": IMAGES, "images": [None] * 3, "captions": ["x"] * 3, "self": [0] * 3}
    assert reward(completions=CAPTIONS, completion_ids=TOKENS, **columns) == expected

    # None is shorter than another here, so the end's token must be known from before, or given.
    equal = {"completions": CAPTIONS[1:], "completion_ids": TOKENS[1:], "image_id": IMAGES[1:]}
    assert reward(**equal) == expected[1:]
    assert rlcap.CiderReward(REFERENCES, eos_token_id=END)(**equal) == expected[1:]


def test_a_conversation_is_scored_by_its_last_answer():
    reward = rlcap.CiderReward(REFERENCES, id_column="photo")
    parts = [{"type": "image"}, {"type": "text", "text": "a dog runs"}]
    completions = [
        [{"role": "assistant", "content": "the"}, {"role": "assistant", "content": "a dog"}],
        [{"role": "assistant", "content": parts}, {"role": "tool", "content": "the cat"}],
        [{"role": "assistant", "content": None}],
    ]
    expected = reward(["a dog", "a dog runs", ""], IMAGES).tolist()
    assert reward(completions=completions, photo=IMAGES) == expected
    assert reward(completions=["the " * 10**5], photo=[1]) == pytest.approx([0])
    with pytest.raises(rlcap.UserError, match="no column photo"):
        reward(completions=completions, image_id=IMAGES)
    with pytest.raises(TypeError, match="ends"):
        reward(CAPTIONS, IMAGES, ends=[True] * 3)


@pytest.mark.slow
@pytest.mark.xdist_group("trl")  # it takes seconds to import
@pytest.mark.parametrize("is_chat", [False, True])
def test_grpo_logs_the_rewards_of_a_direct_call(is_chat, tmp_path, monkeypatch):
    from datasets import Dataset
    from huggingface_hub import constants
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
    from trl import GRPOConfig, GRPOTrainer

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<end>"
    )
    tokenizer.chat_template = "{% for m in messages %}{{ m['content'] }} {% endfor %}"
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    ids = {"bos_token_id": None, "pad_token_id": 0, "eos_token_id": END}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=8, num_hidden_layers=1, **sizes, **ids))
    prompt = [{"role": "user", "content": "the"}] if is_chat else "the"
    seen = []

    def witness(completion_ids, image_id, **_):
        seen.append((completion_ids, image_id))
        return [0.0] * len(image_id)

    reward = rlcap.CiderReward(REFERENCES)
    trainer = GRPOTrainer(
        model,
        reward_funcs=[reward, witness],
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([{"prompt": prompt, "image_id": i} for i in REFERENCES]),
        args=GRPOConfig(
            output_dir=str(tmp_path),
            max_steps=2,
            num_generations=16,
            per_device_train_batch_size=48,
            max_completion_length=3,
            logging_steps=1,
            save_strategy="no",
            report_to=[],
            use_cpu=True,
            bf16=False,
        ),
    )
    trainer.train()

    logged = [row for row in trainer.state.log_history if "rewards/cider/mean" in row]
    assert len(logged) == len(seen) == 2
    for row, (tokens, images) in zip(logged, seen, strict=True):
        captions = tokenizer.batch_decode(tokens, skip_special_tokens=True)
        direct = reward(captions, images, [each[-1] == END for each in tokens])
        assert row["rewards/cider/mean"] == pytest.approx(direct.mean().item(), abs=1e-5)
        assert row["rewards/cider/std"] == pytest.approx(direct.std().item(), abs=1e-5)
        assert abs(direct.mean() - reward(captions, images).mean()) > 0.01 and row["grad_norm"] > 0
