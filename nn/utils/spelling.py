"""Different spellings of one text, and the check that keeps them from becoming separate classes.

The table encoder applies it to categories, and `fit` and the classifiers to labels.
"""

import math
import re
import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
Distinct = Callable[[list[str]], bool]  # whether some similar texts are known to differ

GAP_WORDS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"}
TOTALS = {"total", "totals", "grand total", "subtotal", "sum"}
RARE = 2  # the most rows that a misspelling is taken to have
ODDS = 20  # the right spelling has at least this many times its rows

# The byte-order mark, soft hyphen, zero-width space, word joiner and marks of direction.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u00ad\u200b\u2060\u200e\u200f"))
_TYPOGRAPHIC = str.maketrans("‘’“”‐–—−", "''\"\"----")  # what autocorrection puts in
_MARKUP = re.compile(r"\x1b\[[\d;]*m|</?[a-z][^<>]*>|&nbsp;")  # terminal colours and HTML


def tidied(text: str) -> str:
    """`text` as it reads: composed, with single spaces, and without invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def caseless(text: str) -> str:
    """`tidied(text)` in lower case, with plain quotes and dashes, and no full-width letters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHIC)
    return tidied(text.casefold())


def unpadded(text: str) -> str:
    """`caseless(text)`, and the code 02139 as 2139, which is what a spreadsheet makes of it."""
    text = caseless(text)
    return str(code[1]) if (code := re.fullmatch(r"0*([1-9]\d*|0)(\.0+)?", text)) else text


def _skeleton(text: str) -> str:
    """Without markup, accents and stray punctuation. What tells A+ from A* or <5 from >5 stays."""
    letters = unicodedata.normalize("NFD", unpadded(text))
    bare = re.sub(r"[\u0300-\u036f\x00-\x1f]", "", _MARKUP.sub("", letters))
    bare = re.sub(r"^([*_]{1,3})(.+)\1$", r"\2", bare).strip(".,;'\"` ") or letters
    return re.sub(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])", "", bare)


def grouped(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    """The `items`, in a list for each value of `key`."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def shown(cells: Sequence[object], most: int = 3) -> str:
    """The first few `cells` for a message, with long ones cut short."""
    short = reprlib.Repr()
    short.maxstring = 70
    rest = [f"and {len(cells) - most} more"] * (len(cells) > most)
    return ", ".join([*map(short.repr, cells[:most]), *rest])


def gap_words(texts: Iterable[str]) -> list[str]:
    """Those of `texts` that usually stand for a missing value. Na is sodium."""
    return [text for text in texts if text != "Na" and caseless(text) in GAP_WORDS]


def find_mistake(counts: Mapping[str, float], distinct: Distinct) -> str | None:
    """What suggests that some texts are no classes of their own, given the rows that each has."""
    if alike := [g for g in grouped(counts, _skeleton) if len(g) > 1 and not distinct(g)]:
        return f"{shown(alike)}, which look like spellings of one thing: spell them alike"
    if rare := _misspellings(counts, distinct):
        return f"rare texts that look like misspellings of common ones, {shown(rare)}: mend them"
    if totals := [x for x, n in counts.items() if n == 1 and caseless(x).rstrip(":") in TOTALS]:
        return f"{shown(totals)} in one row: drop that row if it only adds up the others"
    return None


def require_clean_labels(counts: Mapping[str, int], known: Collection[str] = ()) -> None:
    """Refuse text labels that would make a class of a misspelling or of a missing value.

    `counts` has the rows of each label. The classes that a model has already are `known`, and are
    not doubted. Nor are single characters, where there are enough of them to be an alphabet.
    """
    trusted = {str(label) for label in known}
    rows: dict[str, float] = {str(label): n for label, n in counts.items()}
    if len(characters := {x for x in rows.keys() | trusted if len(x) == 1}) > 10:
        trusted |= characters
    rows |= dict.fromkeys(sorted(trusted), math.inf)
    if gaps := gap_words(label for label in rows if label not in trusted):
        mistake: str | None = f"{shown(gaps)}, which stands for a missing label: drop those rows"
    else:
        mistake = find_mistake(rows, trusted.issuperset)
    if mistake:
        raise ValueError(
            f"y holds {mistake}. If every label is meant as it is, pass the classes as numbers: "
            "np.unique(y, return_inverse=True)[1]."
        )


def _misspellings(counts: Mapping[str, float], distinct: Distinct) -> list[tuple[str, str]]:
    """Each rare text, with the common one that it holds among other words, or misses by a letter.

    Texts with digits are passed over, since true codes often differ in a single place.
    """
    common: dict[str, str] = {}
    for text in sorted(counts, key=counts.__getitem__):
        if counts[text] >= ODDS and 4 <= len(text) <= 60 and not re.search(r"\d", text):
            common |= dict.fromkeys(_deletions("".join(_words(text))), text)
    found = []
    for text in counts if common else ():
        if counts[text] <= RARE and len(text) <= 200:
            words = _words(text)
            runs = ["".join(words[i : i + n]) for i in range(len(words)) for n in range(1, 5)]
            near = [common[key] for key in _deletions("".join(words)) if key in common]
            near += [common[x] for x in runs if x in common and "".join(_words(common[x])) == x]
            near = [x for x in near if counts[x] >= ODDS * counts[text] and not distinct([text, x])]
            found += [(text, usual) for usual in near[:1]]
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _MARKUP.sub("", caseless(text)))


def _deletions(word: str) -> list[str]:
    """Two words have one of these in common if a letter was lost, added, changed or moved."""
    return [word, *(word[:i] + word[i + 1 :] for i in range(len(word) * (len(word) > 4)))]
