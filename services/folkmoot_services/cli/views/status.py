"""The state of a deployment: its workers, queues, runs, spending and dead letters."""

from collections import Counter

from folkmoot.deployment.deployment import SERVICES
from folkmoot.domain.base import Json
from folkmoot_services.cli.terminal import caution, counted, note, out, print_json, safe, table


def print_status(status: Json) -> None:
    """Print what `status` shows."""
    _print_totals(status)
    _print_queues(status["queues"], status["workers"])
    if status["dead_letters"]:
        _print_dead_letters(status["dead_letters"], total=status["dead"])
    if status["workers"]:
        for warning in status["warnings"]:
            caution(warning)
    else:
        note("No service is running. `folkmoot up` starts them, and `folkmoot run` has its own.")


def _print_totals(status: Json) -> None:
    spend, workers = status["spend"], status["workers"]
    cost = f", costing {spend['cost']:,.4f}" if spend["cost"] else ""
    embedded = sum(worker["embedded"] for worker in workers)
    for name, value in (
        ("Redis", f"{status['redis']}, namespace {status['namespace']}"),
        ("Workers", f"{len(workers)} ({embedded} inside commands)" if embedded else len(workers)),
        ("Runs", ", ".join(f"{count:,} {state}" for state, count in status["runs"].items())),
        ("Spent", f"{spend['tokens']:,} tokens in {spend['calls']:,} calls{cost}"),
        ("Dead", counted(status["dead"], "letter")),
    ):
        out.print(safe(f"{name:<9}", "bold") + safe(value), soft_wrap=True)


def _print_queues(queues: list[Json], workers: list[Json]) -> None:
    serving = Counter(service for worker in workers for service in worker["services"])
    rows = []
    for queue in queues:
        service = queue["queue"].partition(":")[0]
        count = serving[service if service in SERVICES else "dialogue"]
        stuck = not count and (queue["lag"] or queue["pending"])
        cells = safe(count, "red" if stuck else ""), f"{queue['lag']:,}", f"{queue['pending']:,}"
        rows.append((queue["queue"], *cells))
    out.print("", table(("Queue", "Workers", "Lag", "Pending"), rows))
    for queue in queues:
        if "error" in queue:
            note(queue["error"])


def _print_dead_letters(letters: list[Json], total: int) -> None:
    rows = [(d["id"], d["stream"].rpartition(":")[2], d["run"], d["error"]) for d in letters]
    out.print("", table(("Dead letter", "Queue", "Run", "Error"), rows))
    more = f"These are the newest {len(letters)}. " if total > len(letters) else ""
    note(f"{more}Use --retry ID or --clear ID; `all` stands for every one.")


def print_retries(results: list[Json], *, as_json: bool, embedded: bool) -> None:
    """Print what became of each dead letter that was retried."""
    for result in results:
        if as_json:
            print_json(result)
        elif "run" in result:
            out.print(safe(f"{result['id']} goes on as the run {result['run']}."))
        else:
            out.print(safe(f"{result['id']} stays. {result['error']}"))
    runs = " ".join(dict.fromkeys(result["run"] for result in results if "run" in result))
    if not results:
        note("There are no dead letters.")
    elif runs and embedded:
        note(f"No services outlive this command. To go on: folkmoot resume {runs}")
