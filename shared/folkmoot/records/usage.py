"""What a run paid for, by agent and purpose."""

from collections import defaultdict
from collections.abc import Collection

from folkmoot.bus.run_store import RunStore
from folkmoot.bus.stored_runs import read_journals
from folkmoot.domain.base import Json

_SUMS = ("calls", "input_tokens", "output_tokens", "cost")
_KEYS = ("agent", "purpose", "model")


class UsageTally:
    """The sums of a run's calls by agent, purpose and model, as its journals are read."""

    def __init__(self) -> None:
        self._sums: defaultdict[tuple[str, ...], Json] = defaultdict(
            lambda: dict.fromkeys(_SUMS, 0)
        )

    def add(self, journal: dict[str, Json]) -> None:
        for reply in journal.values():
            if "input_tokens" in reply and not reply.get("inherited"):
                row = self._sums[tuple(reply.get(key, "") for key in _KEYS)]
                paid = {"calls": 1} | reply
                for name in _SUMS:
                    row[name] += paid.get(name, 0)

    def rows(self, total: Json) -> list[Json]:
        """Return a row for each agent, purpose and model. The rows add up to `total`."""
        sums = dict(self._sums)
        # Embeddings are charged to the run but not journalled, as they are cached by themselves.
        rest = remainder(total, sums.values())
        if rest["input_tokens"] > 0:
            sums["", "embedding", ""] = {name: max(amount, 0) for name, amount in rest.items()}
        return [dict(zip(_KEYS, key, strict=True)) | row for key, row in sorted(sums.items())]


async def usage_rows(runs: RunStore, run: str) -> list[Json]:
    """Return a row for each agent, purpose and model. The rows add up to the run's usage."""
    total, tally = (await runs.info(run)).usage, UsageTally()
    async for journal in read_journals(runs, [run, *await runs.children(run)]):
        tally.add(journal)
    return tally.rows(total)


def summed(rows: Collection[Json]) -> Json:
    return {name: sum(row.get(name, 0) for row in rows) for name in _SUMS}


def remainder(total: Json, rows: Collection[Json]) -> Json:
    """Return the part of `total` that the rows do not account for."""
    return {name: total[name] - amount for name, amount in summed(rows).items()}


def grouped(rows: list[Json], key: str) -> list[Json]:
    """Add rows up by `agent`, `purpose` or `model`, the heaviest first."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    sums = ({key: name, **summed(group)} for name, group in groups.items())
    return sorted(sums, key=lambda row: -row["input_tokens"] - row["output_tokens"])
