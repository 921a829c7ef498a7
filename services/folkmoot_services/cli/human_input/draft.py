"""A person's turn as it is typed: `/MOVE NAME=VALUE words` on one line, or piece by piece."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from folkmoot.domain.base import Json
from folkmoot.domain.events import PersonAwaited
from folkmoot.domain.questions.answers import read_value
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.questions.question import ANSWER
from folkmoot.domain.words import words

_MOVE = re.compile(r"/(\w+)(?:\s+|$)")
_FIELD = re.compile(r"""(\w+)=(?:"([^"]*)"|'([^']*)'|(\S+))\s*""")


@dataclass(frozen=True, slots=True)
class Choice:
    """A move as a person is offered it."""

    goal: str = ""
    fields: Mapping[str, ResolvedField] = field(default_factory=dict)
    needs_words: bool = True


def choices_of(wait: PersonAwaited, scripted: Collection[str] = ()) -> dict[str, Choice]:
    return {
        name: Choice(
            goal=move.get("goal") or move.get("ask") or "",
            fields={key: ResolvedField(**spec) for key, spec in move.get("fields", {}).items()},
            needs_words=not wait.call and "ask" not in move and name not in scripted,
        )
        for name, move in wait.moves.items()
    }


def menu(choices: Mapping[str, Choice]) -> list[str]:
    lines = []
    for number, (name, choice) in enumerate(choices.items(), 1):
        head = f"{number}. {name}" if len(choices) > 1 else name
        if choice.goal or choice.fields or len(choices) > 1:
            lines.append(f"  {head}: {choice.goal}" if choice.goal else f"  {head}")
        lines += [f"       {key}: {spec.describe()}" for key, spec in choice.fields.items()]
    return lines


class Draft:
    """A turn that is being typed. With `awaited`, `choices` are the legal moves, else all."""

    def __init__(self, choices: Mapping[str, Choice], *, awaited: bool) -> None:
        self._choices, self._awaited = choices, awaited
        self.move = next(iter(choices)) if awaited and len(choices) == 1 else None
        self.fields: Json = {}
        self.text = ""

    def take_line(self, line: str) -> None:
        """Take as much of a turn as one line holds."""
        rest = self._take_move(line)
        choice = self._choices.get(self.move or "", Choice())
        rest = self._take_fields(rest, words_follow=choice.needs_words)
        if not rest:
            return
        is_lone_value = not choice.needs_words and len(choice.fields) == 1 and not self.fields
        if is_lone_value:
            self.fields, self.text = dict.fromkeys(choice.fields, rest), ""
        else:
            self.text = rest

    def _take_move(self, line: str) -> str:
        """Take a `/MOVE` at the start, or a line that only picks a move. Return the rest."""
        if named := _MOVE.match(line):
            self.move = self._pick(named[1]) or named[1]
            return line[named.end() :]
        if self._awaited and self.move is None and (picked := self._pick(line)):
            self.move = picked
            return ""
        return line

    def _take_fields(self, line: str, *, words_follow: bool) -> str:
        """Take each `NAME=VALUE` at the start. Return the rest."""
        known = {name for choice in self._choices.values() for name in choice.fields}
        field_starts = tuple(f"{name}=" for name in known)
        while (given := _FIELD.match(line)) and given[1] in known:
            value, line = given[2] or given[3] or given[4] or "", line[given.end() :]
            # Where no words are spoken, a value runs on to the next field.
            while not words_follow and line and not line.startswith(field_starts):
                more, _, line = line.partition(" ")
                value = f"{value} {more}"
            self.fields[given[1]] = value
        return line

    def take_reply(self, line: str) -> None:
        """Take the answer to `question`. Raise AnswerError if it does not fit."""
        if self.move is None or (_MOVE.match(line) and not self._missing_field()):
            self.take_line(line)
        elif name := self._missing_field():
            if _MOVE.match(line) or line.startswith(f"{name}="):
                self.take_line(line)
            else:
                self.fields[name] = read_value(name, self._choices[self.move].fields[name], line)
        elif self.fields or self._choices[self.move].fields:
            self.text = line
        else:
            self.take_line(line)

    @property
    def question(self) -> str | None:
        """What is still to be asked. The run itself refuses a move that is not offered."""
        if not self._awaited:
            return None
        if self.move is None:
            return f"move (1-{len(self._choices)})"
        if name := self._missing_field():
            return "your answer" if name == ANSWER else name
        choice = self._choices.get(self.move)
        return "your words" if choice and choice.needs_words and not self.text else None

    def _missing_field(self) -> str | None:
        fields = self._choices.get(self.move or "", Choice()).fields
        return next((name for name in fields if name not in self.fields), None)

    def _pick(self, text: str) -> str | None:
        """Return the move that `text` names, by its name, its number or its words."""
        names = list(self._choices)
        if text in names:
            return text
        numbered = {str(n): name for n, name in enumerate(names, 1)} if self._awaited else {}
        spelt = (name for name in names if words(name) == words(text))
        return numbered.get(text.rstrip(".")) or next(spelt, None)
