"""Categories that occur once or twice, and are a common one with a slip in it."""

import re
from collections import Counter
from typing import Any

from nn.training.spellings import folded

RARE = 2  # the most rows that a slip has
ODDS = 20  # the category that it stands for has this many times its rows
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def find_slips(counts: Counter[Any]) -> dict[str, str]:
    """Each rare text, with the common one that it holds among other words, or misses by a letter.

    Codes are passed over, since true ones often differ in a single place.
    """
    texts = [cell for cell in counts if isinstance(cell, str)]
    common: dict[str, str] = {}
    for text in sorted(texts, key=counts.__getitem__):
        if counts[text] >= ODDS and 4 <= len(text) <= 60 and not re.search(r"\d", text):
            common |= dict.fromkeys(_shortened(_letters(text)), text)
    slips = {}
    for text in texts if common else ():
        if counts[text] <= RARE and len(text) <= 200:
            near = [common[key] for key in _shortened(_letters(text)) if key in common]
            near += [
                common[part]
                for part in _parts(text)
                if part in common and _letters(common[part]) == part
            ]
            if meant := [usual for usual in near if counts[usual] >= ODDS * counts[text]]:
                slips[text] = meant[0]
    return slips


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(_TERMINAL_COLOUR.sub("", text)))


def _letters(text: str) -> str:
    return "".join(_words(text))


def _shortened(word: str) -> list[str]:
    """Two words have one of these in common if a letter was lost, added, changed or moved."""
    return [word, *(word[:i] + word[i + 1 :] for i in range(len(word) * (len(word) > 4)))]


def _parts(text: str) -> list[str]:
    """The letters of each run of up to four words."""
    words = _words(text)
    return ["".join(words[i : i + n]) for i in range(len(words)) for n in range(1, 5)]
