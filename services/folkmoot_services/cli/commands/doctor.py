"""`doctor`: checks the set-up."""

import typer

ORDER = 90


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor() -> None:
    """Check Redis, the model and the settings. It downloads nothing and pays for no call."""
    from folkmoot.settings import load_settings
    from folkmoot_services.cli.checkup import check_up
    from folkmoot_services.cli.session import run_loop
    from folkmoot_services.cli.terminal import out, safe, table

    findings = run_loop(check_up(load_settings()))
    rows = (
        (safe("ok", "green") if f.ok else safe("FAIL", "bold red"), f.subject, f.text)
        for f in findings
    )
    report = table(("", "", ""), rows)
    report.show_header = False
    out.print(report)
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
