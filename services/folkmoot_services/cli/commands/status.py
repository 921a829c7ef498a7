"""`status`: processes, queues, runs, spending and dead letters."""

from typing import Annotated

import typer

from folkmoot.errors import InputError
from folkmoot_services.cli import options as opt


async def status(
    retry: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Retry a dead letter, or `all`.")
    ] = None,
    clear: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Delete a dead letter, or `all`.")
    ] = None,
    as_json: opt.JsonOption = False,
) -> int:
    """Show workers, queues, runs, spending and dead letters."""
    from folkmoot.admin.dead_letters import clear_dead_letters, retry_dead_letters
    from folkmoot.admin.status import status as status_of
    from folkmoot_services.cli.session import connect
    from folkmoot_services.cli.terminal import print_json
    from folkmoot_services.cli.views.status import print_retries, print_status

    if retry and clear:
        raise InputError("Give --retry or --clear, not both.")
    named = retry or clear or []
    ids = None if "all" in named else named
    async with connect() as deployment:
        if retry:
            results = await retry_dead_letters(deployment, ids)
            print_retries(results, as_json=as_json, embedded=deployment.embedded)
            return int(any("error" in result for result in results))
        if clear:
            count = await clear_dead_letters(deployment, ids)
            if as_json:
                print_json({"cleared": count})
            else:
                print(f"Dead letters cleared: {count}.")
        elif as_json:
            print_json(await status_of(deployment))
        else:
            print_status(await status_of(deployment))
    return 0
