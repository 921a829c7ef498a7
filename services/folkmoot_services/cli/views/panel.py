"""A panel: each answer as it comes, or a progress bar where there are too many to read."""

from rich.progress import BarColumn, MofNCompleteColumn, TimeRemainingColumn

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import ExpressionError, show
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.participants import names_by_id, participants
from folkmoot.domain.validation import parse_scenario
from folkmoot.records.survey_tables import survey_tables
from folkmoot_services.cli.terminal import out, progress_bar, safe
from folkmoot_services.cli.views.base import View
from folkmoot_services.cli.views.society_results import is_wide_score
from folkmoot_services.cli.views.tools import describe_tool_event

_READABLE = 25
_BAR = 30
_CLOSINGS = {"quorum": ", which met the quorum", "deadline": " before the deadline"}


class PanelView(View):
    """The view of a panel: the question, the answers and what they come to."""

    def __init__(self, started: ev.RunStarted, *, verbose: bool, live: bool) -> None:
        super().__init__(started, verbose=verbose, live=live)
        self._in_full = True
        self._bar = progress_bar(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self._task = self._bar.add_task("", start=False)

    def _name(self, agent: str) -> str:
        return self._names.get(agent, agent)

    def show(self, event: ev.Event) -> None:
        super().show(event)
        match event:
            case ev.RunStarted() | ev.RunForked():
                panel = parse_scenario(event.scenario)
                assert isinstance(panel, Panel)
                self._panel, self._names = panel, names_by_id(participants(panel, self.started))
            case ev.PollOpened():
                self._open(event)
            case ev.AnswerGiven(agent=str(agent)):
                self._bar.advance(self._task)
                if self._in_full:
                    self._show_answer(agent, event)
            case ev.AnswerMissed(agent=str(agent)):
                self._bar.advance(self._task)
                if self._in_full:
                    self.aside(f"{self._name(agent)} is missing. {event.reason}")
                else:
                    self.missing[event.reason] += 1
            case ev.ToolEvent() if self.verbose:
                self.aside(describe_tool_event(event, self._name(event.agent)))
            case ev.MoveRefused():
                self.aside(f"{self._name(event.agent)} was refused: {event.reason}")
            case ev.PollClosed():
                self.close()
            case ev.RunEnded() if self._panel.questions:
                self.show_missing()
                self.show_tables(survey_tables([self.started, event]))
                self.show_arms()

    def _open(self, event: ev.PollOpened) -> None:
        panel, voters = self._panel, event.voters
        self._question = panel.question or dict(panel.asked)[event.poll]
        try:
            question = panel.render_public(self._question.ask)
        except ExpressionError:
            question = self._question.ask
        out.print(safe(question, "italic"))
        self._in_full = self.verbose or len(voters) <= _READABLE
        if panel.select:
            self.aside(f"Asking the {len(voters):,} of {len(self._names):,} who fit best")
        if self.live and not self._in_full:
            self._bar.reset(self._task, total=len(voters))
            self._bar.start()

    def _show_answer(self, agent: str, event: ev.AnswerGiven) -> None:
        question, name = self._question, self._name(agent)
        if not question.is_free_text:
            said = show(question.in_words(event.answer))
            out.print(safe(f"{name}: ", "bold cyan") + safe(said, "not bold default"))
        else:
            out.print(safe(f"\n{name}", "bold cyan"))
            out.print(safe(event.answer))
        if self.verbose and event.probabilities:
            self.aside(", ".join(f"{text} {p:.0%}" for text, p in event.probabilities.items()))
        if self.verbose and event.chain:
            self.aside(show(event.chain))

    def show_outcome(self, outcome: Json) -> None:
        if "answers" not in outcome:
            return
        given, missing = len(outcome["answers"]), len(outcome["missing"])
        why = _CLOSINGS.get(outcome["closed_by"], "")
        out.print(safe(f"{given:,} of {given + missing:,} answered{why}."))
        self.show_missing()
        if "tally" in outcome:
            self._show_vote(outcome)
        elif "mean" in outcome:
            out.print(safe(f"Mean: {show(_rounded(outcome['mean'])) or 'none'}", "bold"))
        elif outcome.get("answer"):
            out.print(safe("\nThe panel's answer", "bold green"))
            out.print(safe(outcome["answer"]))
        elif given and not self._in_full:
            self.aside(f"`folkmoot show {self.started.run} --verbose` lists the answers")
        self.show_arms()

    def _show_vote(self, outcome: Json) -> None:
        tally = outcome["tally"]
        if self._panel.question and is_wide_score(self._panel.question):
            tally = {point: votes for point, votes in tally.items() if votes}
        total, width = sum(tally.values()) or 1, max(map(len, tally), default=0)
        digits = len(f"{total:,}")
        for option, votes in tally.items():
            figures = f"  {option:<{min(width, 40)}}  {votes:>{digits},}  {votes / total:>4.0%}  "
            out.print(safe(figures) + safe("█" * round(_BAR * votes / total), "cyan"))
        if outcome["winner"] is not None:
            out.print(safe(f"Winner: {outcome['winner']}", "bold"))
        elif outcome["tied"]:
            out.print(safe(f"Tied: {', '.join(outcome['tied'])}", "bold"))

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _rounded(mean: float | Json | None) -> object:
    if isinstance(mean, dict):
        return {name: _rounded(value) for name, value in mean.items()}
    return None if mean is None else round(mean, 4 if abs(mean) >= 0.01 else 12)
