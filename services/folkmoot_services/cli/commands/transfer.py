"""`export` and `import`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from folkmoot_services.cli import options as opt

ORDER = 54


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    markdown = "markdown"
    graphml = "graphml"


def register(app: typer.Typer) -> None:
    app.command()(export)
    app.command("import")(import_)


def export(
    run: opt.RunArgument,
    form: Annotated[
        Format, typer.Option("--format", help="jsonl holds the whole run, for `import`.")
    ] = Format.jsonl,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write a run out: whole, as a table, as a document or as a graph."""
    from folkmoot.records.export import export_to
    from folkmoot_services.cli.session import with_system

    with_system(lambda system: export_to(system, run, form.value, out))


def import_(
    file: Annotated[Path, typer.Argument(help="What `export --format jsonl` wrote.")],
) -> None:
    """Restore an exported run, and print its id."""
    from folkmoot.records.archive import import_archive, read_archive
    from folkmoot_services.cli.session import with_system
    from folkmoot_services.cli.terminal import note

    tree = read_archive(file)
    if not with_system(lambda system: import_archive(system, tree)):
        note("This run is here already.")
    print(tree[0].run)
