"""`serve`: runs services until they are told to stop."""

from typing import Annotated

import typer

ORDER = 60


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    services: Annotated[
        list[str],
        typer.Argument(
            metavar="SERVICE...", help="dialogue, oracle, agent, memory, aggregator or society."
        ),
    ],
) -> None:
    """Run some services, for as long as this command does."""
    from folkmoot.settings import load_settings
    from folkmoot_services.cli.serving import serve_until_stopped
    from folkmoot_services.cli.session import run_loop

    run_loop(serve_until_stopped(load_settings(), services))
