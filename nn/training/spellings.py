"""Texts that people mean as the same: they differ in letter case, spaces or Unicode form."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def tidied(text: str) -> str:
    """`text` as it reads: composed, with single spaces, and without invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def folded(text: str) -> str:
    """What all spellings of `text` have in common."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHIC)
    return tidied(text.casefold())


def near_duplicates(texts: Iterable[object]) -> list[list[str]]:
    """The groups of different `texts` that fold to the same. What is no text is passed over."""
    groups = defaultdict(list)
    for text in dict.fromkeys(texts):
        if isinstance(text, str):
            groups[folded(text)].append(str(text))
    return [group for group in groups.values() if len(group) > 1]


# The byte-order mark, soft hyphen, zero-width space, word joiner and marks of direction.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u00ad\u200b\u2060\u200e\u200f"))
_TYPOGRAPHIC = str.maketrans("‘’“”‐–—−", "''\"\"----")  # what autocorrection puts in
