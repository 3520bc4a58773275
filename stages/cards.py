"""Bring each model's card up to date, with the user's edits, also if it came from DVC's cache."""

import checkout  # noqa: F401
from rlcap.training.card_edits import update_cards

update_cards()
