"""`study` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from folkmoot_services.cli import options as opt


async def study(
    scenario: opt.ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study's folder.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=A,B", help="Values to compare. Several make a grid."),
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Seeds for each condition; at first 5.")
    ] = None,
    seed: opt.FirstSeedOption = None,
    assignments: opt.SetOption = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Repeat it under changes that should not matter.")
    ] = False,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=A,B", help="More changes to audit: wordings, or models."),
    ] = None,
    primary: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTCOME", help="A main outcome. The rest get wider intervals."),
    ] = None,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=256, metavar="N", help="Runs at once.")
    ] = None,
    max_tokens: opt.MaxTokens = None,
    max_calls: opt.MaxCalls = None,
    max_cost: opt.MaxCost = None,
    plugins: opt.PluginOption = None,
    as_json: opt.JsonOption = False,
) -> int:
    """Run a grid of conditions and seeds, and compare the outcomes.

    Writes runs.csv and report.html. The same command again goes on where it stopped.
    A budget is for the whole study.
    """
    from folkmoot.studies.design import Plan, check_design, manifest_for
    from folkmoot.studies.folder import Folder
    from folkmoot_services.cli.session import as_budget, connect, find_scenario
    from folkmoot_services.cli.studying import conduct
    from folkmoot_services.cli.terminal import note

    budget = as_budget(max_tokens, max_calls, max_cost)
    plan = Plan(
        await find_scenario(scenario),
        assignments or (),
        vary=vary or (),
        seed=seed,
        repeat=repeat,
        audit=audit,
        also=also or (),
        primary=primary or (),
    )
    design, folder = check_design(plan), Folder(out)
    for sentence in design.left_out:
        note(sentence)
    with folder.locked():
        manifest = manifest_for(folder, plan, design, budget)
        repeat = repeat or manifest.repeat
        async with connect(plugins) as deployment:
            return await conduct(deployment, folder, manifest, repeat, parallel, as_json)


async def report(
    run: opt.RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it; RUN.html if left out.")
    ] = None,
) -> None:
    """Write one run's report, as one HTML file."""
    from folkmoot.studies.folder import writing
    from folkmoot.studies.report import run_report
    from folkmoot_services.cli.session import connect
    from folkmoot_services.cli.terminal import note

    async with connect() as deployment:
        page = await run_report(deployment.runs, run)
    with writing(path := out or Path(f"{run}.html")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, "utf-8", errors="replace")
    note(f"Wrote {path}.")
