"""Chooses among options as from a shuffled deck, so that each of them comes up before any comes up twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar
from zlib import crc32

from numpy.random import RandomState

Option = TypeVar("Option")


@dataclass(frozen=True)
class Dealer:
    """Deals to one case of a search. Each question has a deck of its own, and so the answers are independent."""

    step: str
    seed: int
    index: int

    def dealt(self, question: str, options: Sequence[Option], chance: float = 1.0) -> Option | None:
        """One of the options, with this chance, and otherwise None: the deck has blank cards too."""
        cards = round(len(options) / chance)
        deck, place = divmod(self.index, cards)
        card = shuffled(f"{self.step} {question}", self.seed, deck, cards)[place]
        return options[card] if card < len(options) else None


@lru_cache(maxsize=256)
def shuffled(name: str, seed: int, deck: int, cards: int) -> list[int]:
    rng = RandomState([crc32(name.encode()), seed, deck])  # numpy never changes this stream
    return [int(card) for card in rng.permutation(cards)]
