from rlcap.text.endings import bad_ending_share


def test_only_the_last_word_counts():
    broken = ["an otter with a", "an otter on", "an otter and", "an otter holds its"]
    whole = ["an otter with a plum", "an otter looks up", "otters", "an otter outside", ""]
    assert bad_ending_share(caption.split() for caption in broken + whole) == 4 / 9


def test_no_captions_have_no_bad_endings():
    assert bad_ending_share([]) == 0
