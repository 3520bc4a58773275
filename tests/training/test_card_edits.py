import pytest

from rlcap.training.card_edits import with_edits

OLD = "# Model\n\nOf epoch 8, step 1,072.\n\n| cider | 0.502 |\n| words | 9.1 |\n\nTake care.\n"


def retrained(text):
    return text.replace("8, step 1,072", "3, step 27").replace("0.502", "0.111")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("care.\n", "care.\n\nLicence: CC BY.\n"),
        ("# Model", "---\nlicense: mit\n---\n# Kites"),
        ("1,072.", "1,072. It took a night."),
        ("| cider |", "| CIDEr on our kites |"),
        ("| words | 9.1 |\n", ""),
        ("| cider | 0.502 |\n| words | 9.1 |\n\n", ""),
        (OLD, ""),
    ],
)
def test_editing_and_training_again_may_come_in_either_order(old, new):
    edited = OLD.replace(old, new)
    assert edited != OLD and with_edits(OLD, edited, retrained(OLD)) == retrained(edited)


def test_a_part_that_was_taken_out_gets_no_new_rows():
    edited = OLD.replace("| cider | 0.502 |\n| words | 9.1 |\n\n", "")
    assert with_edits(OLD, edited, OLD.replace("| words", "| bleu | 0.3 |\n| words")) == edited
