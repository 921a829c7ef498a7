"""The closed list that the oracle chooses from, and how a loose reply is read against it."""

from collections import Counter, defaultdict

from folkmoot.domain.answers import AnswerError, match_option
from folkmoot.domain.messages import Choose, Seat
from folkmoot.domain.seeds import stream
from folkmoot.domain.words import words

_LONGEST_REPLY = 2000
_LEAD_INS = frozenset(["next", "speaker", "answer", "choice"])


def _spelt(text: str) -> str:
    return " ".join(words(text))


class Roster:
    def __init__(self, request: Choose, *, may_close: bool) -> None:
        self._seats, self._may_close = request.seats, may_close
        uses = Counter(_spelt(seat.name) for seat in request.seats)
        self._labels = {
            seat.id: seat.name if uses[_spelt(seat.name)] == 1 else f"{seat.name} ({seat.id})"
            for seat in request.seats
        }
        self.end = "END"
        while _spelt(self.end) in {*uses, *map(_spelt, self._labels)}:
            self.end += " NOW"
        # Models favour the top of a list, so it goes to whoever has spoken least.
        seats = [seat for seat in request.seats if seat.id in request.candidates]
        stream(request.seed, "roster").shuffle(seats)
        self._candidates = [seat.id for seat in sorted(seats, key=lambda seat: seat.turns)]

    @property
    def options(self) -> tuple[str, ...]:
        names = tuple(self._labels[agent] for agent in self._candidates)
        return (*names, self.end) if self._may_close else names

    def label(self, agent: str | None, otherwise: str) -> str:
        return self._labels.get(agent or "", otherwise)

    def describe(self, *, briefly: bool) -> str:
        """List everyone at the table; `briefly`, only the candidates."""
        if briefly:
            about = {seat.id: seat.about for seat in self._seats}
            return "\n".join(f"{self._labels[a]}: {about[a]}" for a in self._candidates)
        return "\n".join(
            f"- {self._labels[seat.id]} (turns so far: {seat.turns}) {seat.about}".rstrip()
            for seat in self._seats
        )

    def read(self, reply: object) -> str | None:
        """Return the candidate whom `reply` names, or None for the end. Raise AnswerError else."""
        text = str(reply)[:_LONGEST_REPLY] if isinstance(reply, str | int) else ""
        # The end counts only as the whole answer: "in the end" is no decision.
        if self._may_close and [w for w in words(text) if w not in _LEAD_INS] == words(self.end):
            return None
        named = self._named(text.strip())
        if len(named) == 1 and (agent := named.pop()) in self._candidates:
            return agent
        raise AnswerError("The choice must be exactly one of those offered.")

    def _named(self, text: str) -> set[str]:
        """Match against everyone, so that the name of one who may not speak fits nobody else."""
        if exact := {agent for agent, label in self._labels.items() if label == text}:
            return exact
        if text in self._labels:
            return {text}
        whole: defaultdict[str, set[str]] = defaultdict(set)
        parts: defaultdict[str, set[str]] = defaultdict(set)
        for seat in self._seats:
            for form in (self._labels[seat.id], seat.name, seat.id):
                whole[_spelt(form)].add(seat.id)
            for form in _ends_of_name(seat):
                parts[form].add(seat.id)
        forms, spoken = parts | whole, _spelt(text)
        if spoken in forms:
            return set(forms[spoken]) if spoken else set()
        # The list has no letters or numbers, so a lone one in a sentence points at nobody.
        telling = [form for form in forms if len(form.encode()) > 1 and not form.isdigit()]
        found = match_option(text, telling) if len(spoken) > 1 else None
        return set(forms[found]) if found and f" {found} " in f" {spoken} " else set()


def _ends_of_name(seat: Seat) -> set[str]:
    pieces = seat.name.split()
    return {_spelt(pieces[0]), _spelt(pieces[-1])} - {"the", "mr", "mrs", "ms", "dr"}
