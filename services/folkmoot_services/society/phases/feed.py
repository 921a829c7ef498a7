"""The feed phase: each agent sees its timeline and acts once. The board changes when all have."""

from collections import Counter
from collections.abc import Iterator, Sequence

from folkmoot.domain import events as ev
from folkmoot.domain.anonymity import SOMEONE
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import ExpressionError, template
from folkmoot.domain.memory import MEMORY_TOKENS, Experience
from folkmoot.domain.messages import Answered, Reply, Request
from folkmoot.domain.scripted_requests import script_action
from folkmoot.domain.seeds import shuffled
from folkmoot.domain.society.board import Post, Share
from folkmoot.domain.society.feed_request import Act, LegalAction
from folkmoot.domain.society.phases.feed import Feed, SeededPost
from folkmoot.domain.words import shorten
from folkmoot.prompting.templates import built_in
from folkmoot.slicing import paced
from folkmoot_services.society.runner import PhaseRunner, RequestKey
from folkmoot_services.society.timelines import Timeline, Timelines, quoted

_QUERY_TOKENS = 200
_DONE = {"post": "posted", "reply": "replied", "repost": "reposted", "like": "liked"}


class FeedRunner(PhaseRunner[Feed], spec=Feed):
    """The runner of a feed. Each model agent is a task."""

    def prepare(self) -> int:
        spec, round_ = self.spec, self.started.round
        everyone = len(self.members)
        self.members = [a for a in self.members if self.state.agents[a].driver == "model"]
        self._external = everyone - len(self.members)
        self.forms_memories = spec.remember
        first = self.machine.scenario.rounds_of(spec)[0]
        self._seeds = [post for post in reversed(spec.posts) if (post.round or first) == round_]
        """Those still to be put on the board, the next one last."""
        self._timelines = Timelines(self.state, spec, round_)
        self._shown: dict[str, Timeline] = {}
        """Saves ranking again when a reply comes. After a restart, it is ranked again."""
        self._acts: dict[str, tuple[int, ev.FeedActed]] = {}
        self._first_seen: dict[str, list[Post]] = {}
        self._has_followed = False
        return len(self.members)

    def keys(self, task: int) -> Sequence[RequestKey]:
        return [self.key("feed", 0, self.members[task])]

    def plan(self) -> ev.Event | None:
        return self._seeded(self._seeds[-1]) if self._seeds else super().plan()

    def _seeded(self, post: SeededPost) -> ev.FeedSeeded:
        if not (text := template(post.text).evaluate(self.public_scope)):
            raise ExpressionError(f"The post `{post.text[:120]}` is empty. Give it words.")
        return ev.FeedSeeded(
            **self.where, agent=post.author, text=text, name=post.id, likes=post.likes
        )

    def _timeline(self, agent: str) -> Timeline:
        if agent not in self._shown:
            self._shown[agent] = self._timelines.of(agent)
        return self._shown[agent]

    def _legal_actions(self, agent: str, shares: Sequence[Share]) -> tuple[LegalAction, ...]:
        """Return what the agent can do, in a seeded order. With nothing else, it can skip."""
        legal = []
        for action in shuffled(self.spec.actions, self.state.seed, self.key("actions", 0, agent)):
            if action in ("post", "skip"):
                legal.append(LegalAction(action))
                continue
            for number, share in enumerate(shares, 1):
                author = share.post.author
                if action != "follow" or (author and not self.state.ties.follows(agent, author)):
                    legal.append(LegalAction(action, number))
        return tuple(legal) or (LegalAction("skip"),)

    def request(self, key: RequestKey) -> Request:
        agent, scope = key.agent, self.scope(key.agent)
        shares = self._timeline(agent).shares
        room = self.spec.tokens_for_a_post(self.state.scenario)
        lines = [self._timelines.line(share, agent, room) for share in shares]
        listed = "\n".join(f"{number}. {line}" for number, (line, _) in enumerate(lines, 1))
        ask = template(self.spec.ask).evaluate(scope)
        query = shorten(" ".join(share.post.text for share in shares) or ask, _QUERY_TOKENS)
        fields = self.machine.for_agent(str(key), self.state.agents[agent], query)
        fields["sampling"] = self.spec.sampling.over(fields["sampling"])
        request = Act(
            **fields,
            setting=template(self.state.scenario.setting).evaluate(scope),
            left_out=("task",) if any(is_cut for _, is_cut in lines) else (),
            timeline=built_in(__package__, "feed").evaluate({"timeline": listed}),
            posts=len(shares),
            ask=ask,
            actions=self._legal_actions(agent, shares),
        )
        if self.spec.key not in self.state.agents[agent].answers:
            return request
        scope["posts"] = [self._timelines.described(share, agent) for share in shares]
        return script_action(request, self.state.agents[agent].answers[self.spec.key], scope)

    def receive(self, key: RequestKey, reply: Reply) -> Iterator[ev.Event]:
        if not isinstance(reply, Answered):
            return
        agent, timeline = key.agent, self._timeline(key.agent)
        legal = {str(action): action for action in self._legal_actions(agent, timeline.shares)}
        chosen = legal.get(reply.answers.get("action", ""))
        if reply.fault or chosen is None:
            reason = reply.fault or "That action is not a legal one."
            yield ev.AnswerMissed(question=self.spec.key, agent=agent, reason=reason)
            return
        saw = tuple(share.post.id for share in timeline.shares)
        yield ev.FeedActed(
            **self.where,
            agent=agent,
            action=chosen.action,
            saw=saw,
            post=saw[chosen.post - 1] if chosen.post else None,
            text=reply.answers["text"],
            capped=timeline.is_capped,
            **reply.marks,
        )

    def apply(self, event: ev.Event) -> None:
        board = self.state.board
        match event:
            case ev.FeedSeeded():
                board.seed(self.machine.seq, event)
                self._seeds.pop()
            case ev.FeedActed(agent=agent):
                self._acts[agent] = self.machine.seq, event
                posts = (board.posts[shown] for shown in event.saw)
                self._first_seen[agent] = [post for post in posts if agent not in post.viewers]
                self._settle(agent)
            case ev.AnswerMissed(agent=str(agent)):
                self.missing += 1
                self._settle(agent)
            case ev.TiesChanged():
                self._has_followed = True

    def _settle(self, agent: str) -> None:
        self._shown.pop(agent, None)
        self.settle(self.key("feed", 0, agent))
        if len(self._acts) + self.missing == len(self.members):
            self._acts = {a: self._acts[a] for a in self.members if a in self._acts}
            self.state.board.add(self._acts.values())

    def memories(self, task: int) -> Iterator[Experience]:
        agent = self.members[task]
        if agent not in self._acts:
            return
        for post in self._first_seen[agent]:
            yield _memory(agent, post.author or SOMEONE, "posted", post.text)
        act = self._acts[agent][1]
        if act.action in _DONE:
            text = act.text or self.state.board.posts[act.post or 0].text
            yield _memory(agent, agent, _DONE[act.action], text)

    def conclude(self) -> ev.Event:
        acts = [act for _, act in self._acts.values()]
        board, ties = self.state.board, self.state.ties
        follows = dict.fromkeys(
            ties.tie(act.agent, board.posts[act.post or 0].author or "")
            for act in paced(acts)
            if act.action == "follow"
        )
        if follows and not self._has_followed:
            return ev.TiesChanged(**self.where, dropped=(), added=tuple(follows), skipped=0)
        results: dict[str, float] = dict.fromkeys(self.spec.actions, 0)
        results.update(Counter(act.action for act in acts).items())
        results.update(board.measures())
        if capped := sum(act.capped for act in acts):
            results["capped"] = capped
        return self.closed(len(acts), results, self._external)

    def values_by_agent(self) -> Iterator[tuple[str, Json]]:
        named = self.state.board.named
        for agent, (_, act) in self._acts.items():
            did = {action: act.action == action for action in self.spec.actions}
            saw = {name: {"reach": agent in cascade.reached} for name, cascade in named.items()}
            yield agent, {self.spec.key: {**did, **saw}}


def _memory(agent: str, source: str, action: str, text: str) -> Experience:
    content = quoted(text, MEMORY_TOKENS)
    return Experience(agents=(agent,), source=source, action=action, content=content)
