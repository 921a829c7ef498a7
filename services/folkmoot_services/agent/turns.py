"""Proposes a turn: the move, its fields, then the words. In one call, where that can be done."""

from folkmoot.calls import Calls
from folkmoot.domain.answers import AnswerError, read_fields, read_value
from folkmoot.domain.base import Json, Sampling
from folkmoot.domain.expressions import UNDECIDED, ExpressionError, show, template
from folkmoot.domain.messages import Offered, Proposal, Speak
from folkmoot.domain.protocol import compute_let
from folkmoot.domain.question import Slot
from folkmoot.models.types import Completion
from folkmoot_services.agent import replies, speech
from folkmoot_services.agent.chains import run_chain, with_notes
from folkmoot_services.agent.prompter import Prompter

_WORDS = Slot(description="the words that you say aloud")
_SMALL_TRIES = 3


async def speak(request: Speak, calls: Calls) -> Proposal:
    turn = _Turn(request, Prompter(request, calls))
    try:
        return await turn.propose()
    except AnswerError as error:
        return Proposal(run=request.run, key=request.key, fault=str(error))
    except ExpressionError as error:
        return Proposal(run=request.run, key=request.key, error=str(error))


class _Turn:
    def __init__(self, request: Speak, prompter: Prompter) -> None:
        assert request.agent is not None
        self.request, self.agent, self.prompter = request, request.agent, prompter

    async def propose(self) -> Proposal:
        name, drafted = await self._choose()
        move = self.request.moves[name]
        chain: Json = {}
        await run_chain(self.prompter, move.chain, self.request.seed, chain)
        if drafted is None or move.chain:
            drafted = await self._fill(move, chain)
        fields = read_fields(move.slots, drafted)
        text = ""
        if self._in_one_go(move) and "text" in drafted:
            text = self._clean(read_value("text", _WORDS, drafted["text"]), cut_off=False)
        elif not move.scripted:
            text = await self._word(move, chain, fields)
        run, key = self.request.run, self.request.key
        return Proposal(run=run, key=key, move=name, fields=fields, text=text, chain=chain)

    def _in_one_go(self, move: Offered) -> bool:
        """Whether the words can be asked for before the move's values are known."""
        return not (self.prompter.small or move.scripted or move.fresh_goal or move.chain)

    async def _complete(
        self, step: str, task: str, slots: dict[str, Slot] | None, sampling: Sampling
    ) -> Completion:
        refusal = self.request.refusal
        return await self.prompter.complete(
            step, "turn", task, slots=slots, sampling=sampling, refusal=refusal
        )

    async def _choose(self) -> tuple[str, Json | None]:
        """Return the move, and the values that came with it if they were asked for."""
        moves = self.request.moves
        if len(moves) == 1:
            return next(iter(moves)), None
        choice = Slot(options=tuple(moves))
        slots = {"move": choice}
        keys = _keys(moves)
        if not self.prompter.small:
            for (name, field), key in keys.items():
                slot = moves[name].slots[field]
                users = " or ".join(user for (user, _), used in keys.items() if used == key)
                note = "; ".join(filter(None, (slot.description, f"counts only for {users}")))
                slots[key] = slot.model_copy(update={"description": note})
            if any(map(self._in_one_go, moves.values())):
                slots["text"] = _WORDS
        listed = "\n".join(f"- {name}: {move.goal}".rstrip(": ") for name, move in moves.items())
        task = self.prompter.text("choose", moves=listed)
        reply = await self._complete("move", task, slots, Sampling())
        found = replies.values(reply, "move" if len(slots) == 1 else None)
        name = read_value("move", choice, found.get("move"))
        if self.prompter.small:
            return name, None
        fields = {f: found.get(keys[name, f], found.get(f)) for f in moves[name].slots}
        return name, fields | {"text": found.get("text")}

    async def _fill(self, move: Offered, chain: Json) -> Json:
        if not move.slots:
            return {}
        slots = move.slots | ({"text": _WORDS} if self._in_one_go(move) else {})
        goal = self._goal(move, chain, None) if move.chain else move.goal
        task = self._task(move, chain, goal, {})
        reply = await self._complete("fields", task, slots, move.sampling)
        found = replies.values(reply, next(iter(slots)) if len(slots) == 1 else None)
        return {name: found.get(name) for name in slots}

    def _goal(self, move: Offered, chain: Json, fields: Json | None) -> str:
        if move.fresh_goal is None:
            return move.goal
        if fields is None:
            fresh = dict.fromkeys((*move.slots, *move.let), UNDECIDED)
        else:
            fresh = fields | compute_let(move.let, self.request.scope | fields)
        return str(template(move.fresh_goal).evaluate(self.request.scope | chain | fresh))

    def _task(self, move: Offered, chain: Json, goal: str, fields: Json) -> str:
        """Add to the goal whatever has been settled or found out that it does not quote."""
        quoted = template(move.fresh_goal or "").names
        terms = show({name: value for name, value in fields.items() if name not in quoted})
        task = self.prompter.text("act", goal=goal, terms=terms)
        return with_notes(self.prompter, task, chain, quoted)

    async def _word(self, move: Offered, chain: Json, fields: Json) -> str:
        goal = self._goal(move, chain, fields)
        task = self._task(move, chain, goal, fields)
        if not self.prompter.small:
            return await self._say("words", task, move)
        values = fields | compute_let(move.let, self.request.scope | fields)
        drafts: list[tuple[int, int, str]] = []
        for attempt in range(_SMALL_TRIES):
            try:
                text = await self._say(f"words.{attempt}", task, move)
            except AnswerError:
                if attempt == _SMALL_TRIES - 1 and not drafts:
                    raise
                continue
            text = speech.first_sentences(speech.without_copies(text, self.request.history))
            slips = speech.slips(text, self.agent.name, self.request.history, self.agent.voice)
            lacking = speech.left_out(text, goal, values.values())
            drafts.append((2 * slips + lacking, attempt, text))
            if not slips + lacking:
                break
            if lacking or (goal and attempt):
                self.prompter.hide_transcript()
        return min(drafts)[2]

    async def _say(self, step: str, task: str, move: Offered) -> str:
        reply = await self._complete(step, task, None, move.sampling)
        return self._clean(replies.content(reply), cut_off=reply.finish == "length")

    def _clean(self, text: str, *, cut_off: bool) -> str:
        return speech.clean(text, self.agent.name, self.request.others, cut_off=cut_off)


def _keys(moves: dict[str, Offered]) -> dict[tuple[str, str], str]:
    """Give each move's fields a key in one flat object: their own name, unless bounds clash."""
    keys = {}
    for name, move in moves.items():
        for field, slot in move.slots.items():
            clash = any(other.slots.get(field, slot) != slot for other in moves.values())
            keys[name, field] = f"{name}_{field}" if clash else field
    return keys
