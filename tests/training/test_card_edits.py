import pytest

from rlcap.training.card_edits import with_edits


@pytest.mark.parametrize(
    ("edited", "new", "expected"),
    [
        ("abcd", "aXcdY", "aXcdY"),
        ("1ab2c3d4", "abcd", "1ab2c3d4"),
        ("a1b2cd", "aXcd", "a1X2cd"),  # lines of the user's on both sides of a new score
        ("a1cd", "aXcd", "a1cd"),  # what the user rewrote stays theirs
        ("ad", "abXcd", "ad"),  # and what they took out stays out, with its new rows
        ("ad", "aXcY", "aY"),
        ("", "aXcd", ""),
    ],
)
def test_edits_carry_over_to_a_new_card(edited, new, expected):
    """A letter stands for a line."""
    old, edited, new, expected = (
        "".join(f"{line}\n" for line in text) for text in ("abcd", edited, new, expected)
    )
    assert with_edits(old, edited, new) == expected
