"""The terms by which a text is found: its stemmed words, in any script."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

from folkmoot.domain.words import words

_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been being but by can could d did do does for from had
        has have he her hers him his how i if in into is it its ll m me my of on or our re s she
        should so some t than that the their them then there these they this those to us ve was we
        were what when where which who whom whose why will with would you your""",
    )
)
_SCRIPTS = {"LATIN": "english", "CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic"}
_SCRIPTS |= {"DEVANAGARI": "hindi", "TAMIL": "tamil", "ARMENIAN": "armenian"}
_LABEL = re.compile(r"([^\n!?]{1,80}?)(?:: |：)")
_NAME = re.compile(r"([^\W\d_]+)(?:['’]s\b)?")
_LONGEST = 40


def terms(text: str) -> list[str]:
    """Where words are not spaced they are taken to be characters, and pairs of them."""
    spelt = words(text)
    found = [_stem(word[:_LONGEST]) for word in spelt if word not in _COMMON]
    if not text.isascii():
        found += (a + b for a, b in pairwise(spelt) if len(a + b) == 2 and min(a, b) >= "\u0e00")
    return found or spelt


def speaker_of(text: str) -> set[str]:
    """Return the parts of the name in `Ann Lee: ...` or `Ann thought: ...`, in lower case."""
    label = _LABEL.match(text)
    names = {
        name.casefold() for name in _NAME.findall(label[1] if label else "") if not name.islower()
    }
    return names - _COMMON


def split_names(query: str, is_speaker: Callable[[str], bool]) -> tuple[set[str], str]:
    """Return the speakers that a query names, and what it asks about them."""
    names = set(filter(is_speaker, map(str.casefold, _NAME.findall(query))))
    rest = _NAME.sub(lambda word: "" if word[1].casefold() in names else word[0], query)
    return names, " ".join(rest.split()) if names and set(words(rest)) - _COMMON else query


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    language = _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0])
    if language == "english" and not word.isascii():
        word = "".join(
            c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)
        )
    # A stemmer has state, and texts are read in more than one thread.
    return str(snowballstemmer.stemmer(language).stemWord(word)) if language else word
