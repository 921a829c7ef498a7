"""The errors that Folkmoot raises on purpose. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable

Place = tuple[str | int, ...]


class FolkmootError(Exception):
    """Something that the user can put right; shown without a traceback."""


class InputError(FolkmootError):
    """A file, a setting or an argument is wrong."""


class UnknownRunError(InputError):
    """No run has this id."""

    def __init__(self, run: str) -> None:
        super().__init__(f"There is no run {run[:80]!r}. `folkmoot ls` lists the runs.")


class UnknownStudyError(UnknownRunError):
    """No stored run belongs to a study with this id."""

    def __init__(self, study: str) -> None:
        InputError.__init__(
            self, f"No run of a study {study[:80]!r} is stored. `folkmoot ls` lists the runs."
        )


class UnknownScenarioError(InputError):
    """No scenario has this name."""


class ScenarioError(InputError):
    """A scenario is wrong at `place`, a path of keys. `source` is its file and line, if known."""

    def __init__(self, problem: str, place: Place = (), source: str = "") -> None:
        self.problem, self.place, self.source = problem, place, source
        parts = (source, ".".join(map(str, place)), problem)
        super().__init__(": ".join(filter(None, parts)))


class UnavailableError(FolkmootError):
    """Redis, a service or a program that is needed cannot be reached or started."""


class DiskFullError(UnavailableError):
    """Redis takes no writes, since its disk has no room for them."""


class DependencyError(FolkmootError):
    """Something that a run needs, such as a model, is down or missing. The run pauses for it."""

    reason = "model_error"
    """The pause's reason. Programs read it, so a missing plugin or MCP server gives it too."""


class ToolError(Exception):
    """Raise this in a tool that has done nothing. The agent is told its text, and so is the log."""


class MissingPluginError(InputError, DependencyError):
    """This process has not loaded a plugin that a scenario names."""


def suggest(word: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `known` to `word`, or else lists them."""
    names = list(known)
    if near := difflib.get_close_matches(str(word)[:100], names[:2000], n=1):
        return f"Did you mean {near[0]!r}?"
    if not names:
        return "None is defined."
    shown = [*names[:30], "..."] if len(names) > 30 else names
    return f"Use one of: {', '.join(shown)}."
