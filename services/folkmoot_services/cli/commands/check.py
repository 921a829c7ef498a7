"""`check`: validates a scenario, and says what it can cost."""

import typer

from folkmoot_services.cli import options as opt

ORDER = 20


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    scenario: opt.ScenarioArgument,
    assignments: opt.SetOption = None,
    _plugins: opt.PluginOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Validate a scenario; show its graph and what it can cost."""
    from folkmoot.errors import InputError
    from folkmoot.estimate import estimate
    from folkmoot.loading import load
    from folkmoot.models.types import ModelUnavailableError
    from folkmoot.plugins import check_plugins, load_plugins
    from folkmoot.settings import load_settings
    from folkmoot_services.cli.terminal import print_json
    from folkmoot_services.cli.views.outline import print_outline

    checked, settings = load(scenario, assignments or ()).scenario, load_settings()
    load_plugins(settings.plugins)
    check_plugins(checked)
    try:
        found = estimate(checked, settings)
    except ModelUnavailableError as error:
        raise InputError(str(error)) from None
    if as_json:
        print_json({"name": checked.name, "kind": checked.kind, **found.model_dump()})
    else:
        print_outline(checked, found)
