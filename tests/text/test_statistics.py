from rlcap.text.statistics import caption_statistics


def test_only_the_last_word_counts():
    broken = ["an otter with a", "an otter on", "an otter and", "an otter holds its"]
    whole = ["an otter with a plum", "an otter looks up", "otters", "an otter outside", ""]
    assert caption_statistics(broken + whole)["bad_endings"] == 4 / 9


def test_all_four_figures():
    found = caption_statistics(["a dog", "a dog", "a cat with a", ""], training={"a dog", "a cat"})
    assert found == {"words": 2, "distinct": 0.75, "copied": 0.5, "bad_endings": 0.25}
