"""Makes a model's reply into one agent's spoken words."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from folkmoot.domain.answers import AnswerError
from folkmoot.domain.messages import Line
from folkmoot.domain.words import phrases, words
from folkmoot.memory.terms import terms
from folkmoot.models.parse import json_object
from folkmoot_services.agent.replies import CUT_OFF

_LABEL = re.compile(
    r"^[ \t]*[*_\[#]*([^\n:：*_\]]{1,80}?)(?: \(.{0,80}\))?[*_\]]*[:：][*_]*\s*",
    re.M,
)
_SALUTATION = re.compile(r"\A(?:Subject:[^\n]*\n+)?(?:Dear|Hi|Hello) [^\n]{1,60}[,:]\s*\n+")
_SIGN_OFF = re.compile(
    r"\n(?:(?:Best|Kind|Warm) (?:regards|wishes)|Regards|Sincerely|Yours \w+|Best|Cheers)"
    r",? *\n.*",
    re.S | re.I,
)
_DIRECTION = re.compile(r"\A(?:\*[^*\n]{1,80}\*|\([^)\n]{1,80}\))\s*(?=\S)")
_TERMS = re.compile(r"\[\w+: [^\]]{0,300}\]\W*\Z")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)[.!?…][\"”']?(?=\s|\Z)|[。！？]")
_OUT_OF_ROLE = re.compile(r"\b(?:an AI|language model|AI assistant)\b|\[[^\]]*\]", re.I)
_ASKS = re.compile(r"\b(?:Ask|and ask)\b(?! for| \w+ (?:for|to)\b)")
_ECHO = 0.5
_COPY = 0.75
_BRIEF = 200


def _forms(name: str) -> set[str]:
    spelt = words(name)
    return {" ".join(spelt), *spelt[:1], *spelt[-1:]}


def clean(text: str, name: str, others: Sequence[str], *, cut_off: bool) -> str:
    """Drop what is not speech: labels, quotes, a letter's frame, others' lines, a broken end."""
    if text.lstrip().startswith(("{", "```")):
        wrapped = (json_object(text) or {}).get("text")
        if not isinstance(wrapped, str):
            raise AnswerError("Reply with spoken words, not with JSON or code.")
        text = wrapped
    if ":" in text or "：" in text:
        text = _own_lines(text, name, others)
    if "\n" in (text := text.strip()):
        text = _SIGN_OFF.sub("", _SALUTATION.sub("", text))
    if "[" in text:
        text = _TERMS.sub("", text)
    text = _DIRECTION.sub("", text).strip()
    if text.startswith(('"', "“")) and len(quotes := re.findall('["“”]', text)) <= 2:
        inner, *after = re.split('["”]', text[1:], maxsplit=1)
        if len(quotes) == 1 or not after[0].strip() or inner.endswith((".", "!", "?")):
            text, cut_off = inner.strip(), cut_off and not after
    if cut_off:
        text = text[: max((end.end() for end in _SENTENCE_END.finditer(text)), default=0)]
        if not text:
            raise AnswerError(CUT_OFF)
    if not text:
        raise AnswerError("Say something, in one to three short sentences.")
    return text


def _own_lines(text: str, name: str, others: Sequence[str]) -> str:
    own = _forms(name)
    theirs = {form for other in others for form in _forms(other)} - own
    kept, start = "", 0
    for label in _LABEL.finditer(text):
        speaker = " ".join(words(label[1]))
        if speaker in own:
            kept, start = kept + text[start : label.start()], label.end()
        elif speaker in theirs:
            if kept := (kept + text[start : label.start()]).strip():
                return kept
            raise AnswerError(f"Speak as {name}, and as nobody else.")
    return kept + text[start:]


def without_copies(text: str, history: Sequence[Line]) -> str:
    """Drop the sentences that were lifted from a recent line, unless that leaves none."""
    heard = [phrases(line.text) for line in history[-8:]]
    ends = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]

    def is_own(sentence: str) -> bool:
        said = phrases(sentence)
        return len(said) < 8 or all(len(said & line) < _COPY * len(said) for line in heard)

    return "".join(filter(is_own, (text[a:b] for a, b in pairwise(ends)))).strip() or text


def first_sentences(text: str) -> str:
    """Keep two sentences and any more that fit, as a small model rambles past what it was asked."""
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    kept = [end for count, end in enumerate(ends) if count < 2 or end <= _BRIEF]
    return text[: kept[-1]] if len(kept) < len(ends) else text


def slips(text: str, name: str, history: Sequence[Line], samples: Sequence[str]) -> int:
    """Count the faults to which small models are prone."""
    spoken = f" {' '.join(words(text))} "
    introduced = re.sub(r" (?:i m|i am|name is|name s|call me) \w+(?: \w+)? ", " ", spoken)
    own_name = any(
        f" {form} " in introduced for form in _forms(name) if len(form) > 1 and not form.isdigit()
    )
    said = phrases(text)
    sources = [phrases(source) for source in (*(line.text for line in history[-8:]), *samples)]
    echo = any(len(said & source) >= _ECHO * min(len(said), len(source)) for source in sources)
    return own_name + echo + bool(_OUT_OF_ROLE.search(text))


def left_out(text: str, goal: str, values: Iterable[object]) -> int:
    """Count what the goal wants and `text` lacks: each short value it quotes, and its question."""
    spoken = f" {' '.join(words(text))} "
    names = (words(value) for value in values if isinstance(value, str) and value in goal)
    unsaid = sum(f" {' '.join(name)} " not in spoken for name in names if len(name) < 5)
    asked = "?" in text and not set(terms(goal)).isdisjoint(terms(text))
    return unsaid + (bool(_ASKS.search(goal)) and not asked)
