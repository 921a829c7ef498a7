"""`run`, `resume` and `watch`: the commands that follow runs."""

from typing import Annotated

import typer

from folkmoot.errors import InputError
from folkmoot_services.cli import options as opt

MAX_REPEAT = 100_000


async def run(
    scenario: opt.ScenarioArgument,
    seed: opt.SeedOption = None,
    assignments: opt.SetOption = None,
    repeat: Annotated[
        int,
        typer.Option(min=1, max=MAX_REPEAT, metavar="N", help="Run N at once, seeds counting up."),
    ] = 1,
    detach: Annotated[bool, typer.Option("--detach", help="Print run ids and leave.")] = False,
    max_tokens: opt.MaxTokens = None,
    max_calls: opt.MaxCalls = None,
    max_cost: opt.MaxCost = None,
    plugins: opt.PluginOption = None,
    as_json: opt.JsonOption = False,
    verbose: opt.VerboseOption = False,
) -> int:
    """Run a scenario and show it live."""
    import secrets

    from folkmoot.bus.scenario_entries import Origin
    from folkmoot.deployment.trace_link import trace_link
    from folkmoot.domain.design_warnings import design_warnings
    from folkmoot.loading.scenarios import load
    from folkmoot.runtime.deploying import label_of
    from folkmoot_services.cli.follow import follow
    from folkmoot_services.cli.session import check_priced, connect, find_scenario
    from folkmoot_services.cli.terminal import note, print_json, warn

    source = await find_scenario(scenario)
    loaded = load(source, assignments or (), opt.as_limits(max_tokens, max_calls, max_cost))
    for warning in design_warnings(loaded.scenario):
        warn(warning)
    first = next(s for s in (seed, loaded.scenario.seed, secrets.randbelow(10**6)) if s is not None)
    async with connect(plugins) as deployment:
        if detach and deployment.embedded:
            raise InputError(
                "--detach needs services that outlive this command. "
                "Start `folkmoot up` first, or set FOLKMOOT_REDIS_URL."
            )
        deployment.check_plugins(loaded.scenario)
        check_priced(deployment, max_cost)
        seeds, origin = range(first, first + repeat), Origin(deployed=label_of(source))
        runs = await deployment.publish(loaded.document, seeds, origin=origin)
        if repeat == 1 and (link := await trace_link(deployment, runs[0])):
            note(f"Trace: {link}")
        if detach:
            for run_id in runs:
                if as_json:
                    print_json({"run": run_id})
                else:
                    print(run_id)
            return 0
        return await follow(deployment, runs, as_json=as_json, verbose=verbose, owned=True)


async def resume(
    runs: opt.RunsArgument,
    max_tokens: opt.MaxTokens = None,
    max_calls: opt.MaxCalls = None,
    max_cost: opt.MaxCost = None,
    plugins: opt.PluginOption = None,
    as_json: opt.JsonOption = False,
    verbose: opt.VerboseOption = False,
) -> int:
    """Carry paused runs on, and follow them."""
    from folkmoot_services.cli.follow import follow
    from folkmoot_services.cli.session import as_budget, check_priced, connect

    budget = as_budget(max_tokens, max_calls, max_cost)
    runs = list(dict.fromkeys(runs))
    async with connect(plugins) as deployment:
        check_priced(deployment, max_cost)
        for each in runs:
            await deployment.control.top_level(each)
        for each in runs:
            await deployment.resume(each, budget)
        return await follow(deployment, runs, as_json=as_json, verbose=verbose, owned=True)


async def watch(
    run: opt.RunArgument, as_json: opt.JsonOption = False, verbose: opt.VerboseOption = False
) -> int:
    """Follow a run from its first event until it ends or pauses."""
    from folkmoot_services.cli.follow import follow
    from folkmoot_services.cli.session import connect

    async with connect() as deployment:
        await deployment.until_taken(run)
        await deployment.runs.meta(run)
        return await follow(deployment, [run], as_json=as_json, verbose=verbose, owned=False)
