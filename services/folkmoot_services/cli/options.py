"""Arguments and options that several commands share."""

from typing import Annotated

import typer

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A file, or a built-in's or deployed name.")
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]
RunsArgument = Annotated[list[str], typer.Argument(metavar="RUN...", help="Run ids.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Also show why speakers were chosen or refused.")
]
SeedOption = Annotated[int | None, typer.Option("--seed", min=0, metavar="N", help="The seed.")]
FirstSeedOption = Annotated[
    int | None,
    typer.Option("--seed", min=0, metavar="N", help="The first seed; the others count up."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change a value, as in limits.turns=6."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
PluginOption = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin",
        metavar="MODULE",
        help="Load tools, steps and phases from a module or a .py file.",
    ),
]
MaxTokens = Annotated[
    int | None, typer.Option("--max-tokens", min=1, metavar="N", help="Pause at this many tokens.")
]
MaxCalls = Annotated[
    int | None, typer.Option("--max-calls", min=1, metavar="N", help="Pause at this many calls.")
]
MaxCost = Annotated[
    float | None, typer.Option("--max-cost", min=0, metavar="X", help="Pause at this cost.")
]


def as_limits(tokens: int | None, calls: int | None, cost: float | None) -> dict[str, float]:
    """Return the budget options that were given, as changes to a scenario."""
    given = {"limits.tokens": tokens, "limits.calls": calls, "limits.cost": cost}
    return {path: value for path, value in given.items() if value is not None}
