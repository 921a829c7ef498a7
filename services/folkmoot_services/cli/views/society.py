"""A society: a progress bar while it runs, then a table of each phase's results by round."""

from collections.abc import Sequence

from rich.table import Table

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.society.phases.feed import ACTIONS
from folkmoot.domain.society.scenario import Society
from folkmoot.domain.validation import parse_scenario
from folkmoot_services.cli.terminal import out, safe, table
from folkmoot_services.cli.views.base import View
from folkmoot_services.cli.views.society_log import SocietyLogView
from folkmoot_services.cli.views.society_progress import SocietyProgress
from folkmoot_services.cli.views.society_results import figure, result_names, wide_scores

_BAR = 20
_COUNTED = {"talk": "talks", "poll": "answers"}
"""The heading of a column for `n`, in the tables of the kinds of phase that show one."""


class SocietyView(View):
    """The view of a society. Any phase that has results gets a table."""

    def __init__(self, started: ev.RunStarted, *, verbose: bool, live: bool) -> None:
        super().__init__(started, verbose=verbose, live=live)
        self._log = SocietyLogView() if verbose else None
        self._progress = SocietyProgress() if live and not verbose else None
        self._phases: dict[str, list[ev.PhaseClosed]] = {}
        self._declared: list[str] = []
        """The names in the scenario's own `outcome`."""
        self._wide_scores: set[str] = set()
        self._shown = False

    def _adopt(self, document: Json) -> None:
        """Take the scenario that holds from here on."""
        society = parse_scenario(document)
        assert isinstance(society, Society)
        self._declared = list(society.outcome)
        self._wide_scores |= wide_scores(society)
        if self._progress:
            self._progress.plan(society)

    def show(self, event: ev.Event) -> None:
        if isinstance(event, ev.Setup):
            self._adopt(event.scenario)
        if self._progress:
            self._progress.notice(event)
        if self._log and not isinstance(event, ev.NewsArrived):
            self._log.show(event)
        match event:
            case ev.PhaseClosed():
                self._phases.setdefault(event.phase, []).append(event)
            case ev.TalkEnded(reason="failed", detail=why) | ev.AnswerMissed(reason=why):
                self.missing[why] += 1
            case ev.ChainAnswered(fault=str(why)):
                self.missing[why] += 1
            case ev.PollAnswered() if event.missing:
                why = event.detail or f"`folkmoot show {event.child}` says why."
                self.missing[why] += len(event.missing)
        super().show(event)

    def show_outcome(self, outcome: Json) -> None:
        super().show_outcome({name: outcome[name] for name in self._declared if name in outcome})
        self.aside(f"`folkmoot log {self.started.run} --agent ID` shows an agent's path")

    def close(self) -> None:
        """Print the tables here, so that a paused or failed run shows what it has."""
        if self._progress:
            self._progress.close()
        if self._shown:
            return
        self._shown = True
        for name, rows in self._phases.items():
            self._show_phase(name, rows)
        self.show_arms()
        self.show_missing()

    def _show_phase(self, name: str, rows: Sequence[ev.PhaseClosed]) -> None:
        kind = rows[0].kind
        if kind == "broadcast" and not any(row.n for row in rows):
            self.aside(f"Nobody heard the broadcast {name}. Check its `when` and `agents`.")
        if any(row.results or row.missing or row.skipped or row.kind == "poll" for row in rows):
            out.print(safe(f"\n{name}", "bold cyan"))
            for names in _split_into_tables(kind, result_names(rows, self._wide_scores)):
                out.print(_by_round(rows, names))
        if any(row.kind == "feed" and "capped" in row.results for row in rows):
            self.aside("Agents who are `capped` had more posts than the `candidates` ranked.")


def _split_into_tables(kind: str, names: list[str]) -> list[list[str]]:
    """Return the results for each of a phase's tables. A feed has too many for one."""
    if kind != "feed":
        return [names]
    actions = [name for name in names if name in (*ACTIONS, "capped")]
    return [actions, [name for name in names if name not in actions]]


def _count_columns(rows: Sequence[ev.PhaseClosed]) -> dict[str, str]:
    """Return the headings of the counts that are worth a column, by their keys in the event."""
    columns = {"n": _COUNTED[rows[0].kind]} if rows[0].kind in _COUNTED else {}
    for key in ("missing", "skipped"):
        if any(getattr(row, key) for row in rows):
            columns[key] = key
    return columns


def _is_rate(rows: Sequence[ev.PhaseClosed], name: str) -> bool:
    """Whether a result is always a share, which can be drawn as a bar."""
    values = (row.results[name] for row in rows if name in row.results)
    return all(isinstance(value, float) and 0 <= value <= 1 for value in values)


def _by_round(rows: Sequence[ev.PhaseClosed], names: Sequence[str]) -> Table:
    counts = _count_columns(rows)
    is_rate = len(names) == 1 and _is_rate(rows, names[0])
    result = table(["round", *names, *counts.values()], [])
    for column in result.columns:
        column.justify = "right"
    if is_rate:
        result.add_column(overflow="fold")
    for row in rows:
        cells = [safe(row.round), *(safe(figure(row.results.get(name))) for name in names)]
        cells += [safe(figure(getattr(row, key)), "dim") for key in counts]
        if is_rate:
            cells.append(safe("█" * round(_BAR * row.results.get(names[0], 0)), "cyan"))
        result.add_row(*cells)
    return result
