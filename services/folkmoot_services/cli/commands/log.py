"""`log`: a society's story, for the whole model or for one agent."""

from typing import Annotated

import typer

from folkmoot.errors import InputError
from folkmoot_services.cli import options as opt


async def log(
    run: opt.RunArgument,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="ID", help="Follow this agent alone.")
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Tell what a society's agents heard, said, thought and answered."""
    from folkmoot.domain.participants import find_agent_id, names_by_id, participants_in
    from folkmoot_services.cli.session import connect
    from folkmoot_services.cli.terminal import out, print_json, safe
    from folkmoot_services.cli.views.agent_path import own_part
    from folkmoot_services.cli.views.society_log import SocietyLogView

    async with connect() as deployment:
        if (await deployment.runs.info(run)).kind != "society":
            raise InputError(f"The run {run} is no society. `folkmoot show {run}` prints it.")
        events = await deployment.runs.events(run)
    if agent is not None:
        names = names_by_id(participants_in(events))
        agent = find_agent_id(agent, names, run)
        if not as_json:
            out.print(safe(names[agent], "bold"))
    view = SocietyLogView(agent)
    for event in events:
        if not as_json:
            view.show(event)
        elif part := own_part(event, agent):
            print_json(part.to_dict())
