"""`report.html`: one file that needs no network and no script."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import jinja2

from folkmoot.bus.run_store import RunInfo, RunStore
from folkmoot.domain.adjustments import describe_adjustments
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.events import Event, latest_setup
from folkmoot.domain.forks import Fork, forks_in
from folkmoot.errors import UnknownRunError
from folkmoot.records.arm_tables import arm_tables
from folkmoot.records.survey_tables import survey_tables
from folkmoot.records.tables import Table
from folkmoot.records.usage import grouped, remainder, summed
from folkmoot.slicing import in_slices
from folkmoot.studies import findings, summary
from folkmoot.studies.analysis import Analysis
from folkmoot.studies.audit import Audit, audit_of
from folkmoot.studies.drawing import Plot, plain, styled
from folkmoot.studies.folder import Manifest
from folkmoot.studies.fork_comparison import SIDES, Comparison, compare_with_source
from folkmoot.studies.network_plot import network_plot
from folkmoot.studies.plots import MAX_ROWS, outcome_plot, series_caution, series_plots
from folkmoot.studies.results import COUNTS, Result, read_result
from folkmoot.studies.run_tables import outcome_table, standing
from folkmoot.studies.stored import read_study
from folkmoot.studies.transcripts import news_table, transcript
from folkmoot.version import VERSION

_PLOTTED = 24
_TABULATED = 200
_SAMPLES = 6
_SAMPLE_LINES, _RUN_LINES = 60, 500
_SPENDERS = 12
_SCENARIO_CHARACTERS = 200_000
_FROM_STORED_RUNS = (
    "This report has the study's runs that are stored now. "
    "Runs that were removed, or that have not started, are not in it."
)
_OPTIONAL_PARTS: Json = dict.fromkeys(("findings", "audit", "conditions", "fork", "comparison"), ())

Logs = Sequence[tuple[str, Sequence[Event]]]
"""Runs' events, each with a title."""


async def study_report(runs: RunStore, study_id: str) -> str:
    """Return the report of a study from its stored runs, without its folder."""
    manifest, results = await read_study(runs, study_id)
    audit = await asyncio.to_thread(audit_of, manifest, results)
    return await study_page(runs, manifest, audit, _FROM_STORED_RUNS)


async def study_page(runs: RunStore, manifest: Manifest, audit: Audit, remark: str = "") -> str:
    titles = summary.titles(audit.analysis)
    logs = [found async for found in _sample_logs(runs, audit.analysis, titles)]
    # Drawing takes seconds, in which a gateway has others to serve.
    return await asyncio.to_thread(_study_page, manifest, audit, logs, remark)


def _study_page(manifest: Manifest, audit: Audit, logs: Logs, remark: str) -> str:
    analysis = audit.analysis
    names, titles, results = summary.labels(analysis), summary.titles(analysis), analysis.results
    counted = [[result for result in group if result.counted] for group in analysis.groups]
    measures = analysis.leading_measures(_TABULATED)
    seeds = [result.seed for result in results]
    ended = sum(result.ended for result in results)
    lead = f"A study of {len(results):,} {'run' if len(results) == 1 else 'runs'}"
    if analysis.paths:
        lead += f", varying {' and '.join(analysis.paths)}"
    lead += "." if ended == len(results) else f". Unfinished: only {ended:,} have ended."
    spent = [analysis.tally(position) | {"condition": name} for position, name in enumerate(names)]
    if audit.variants:
        spent.append(summed([r.usage for r in audit.results]) | {"condition": "(the audit)"})
    with styled():
        return _page(
            manifest.conditions[0].scenario,
            [*results, *audit.results],
            study=True,
            lead=f"{lead} {remark}".strip(),
            findings=findings.sentences(audit)[:_TABULATED],
            audit=findings.audit_table(audit),
            surveys=[(title, list(survey_tables(log))) for title, log in logs],
            cautions=[*findings.cautions(audit), *_limits(analysis), *_series_cautions(counted)],
            runs=summary.runs_tables(analysis),
            outcome_plots=[outcome_plot(m, names) for m in analysis.distinct_measures(_PLOTTED)],
            outcomes=[
                summary.outcomes_table(analysis, measures),
                summary.differences_table(analysis, measures),
            ],
            has_single_scores=len(analysis.main_measures()) < len(analysis.measures),
            polls=list(series_plots(counted, titles, "polls")),
            offers=list(series_plots(counted, titles, "offers")),
            networks=_networks(logs),
            news=[(title, news_table(log)) for title, log in logs],
            samples=[transcript(title, log, _SAMPLE_LINES) for title, log in logs],
            costs=[_usage_table("condition", spent)],
            facts={
                "Study": manifest.id,
                "Seeds": f"{min(seeds)} to {max(seeds)}, the same in each condition",
                "Folkmoot": " and ".join(dict.fromkeys((manifest.version, VERSION))),
            },
            conditions=summary.conditions_table(analysis),
        )


def _limits(analysis: Analysis) -> Iterator[str]:
    if (count := len(analysis.distinct_measures())) > _PLOTTED:
        yield f"Of {count:,} outcomes, {_PLOTTED} are plotted, some from each question."
    if (count := len(analysis.main_measures())) > _TABULATED:
        yield f"Of {count:,} outcomes, {_TABULATED} are in the tables. `study --json` has them all."
    if (count := len(analysis.conditions)) > MAX_ROWS:
        yield f"Of {count:,} conditions, the first {MAX_ROWS} are plotted."


def _series_cautions(groups: Sequence[Sequence[Result]]) -> Iterator[str]:
    return filter(None, (series_caution(groups, "polls"), series_caution(groups, "offers")))


async def run_report(runs: RunStore, run: str) -> str:
    info = await runs.info(run)
    result, events = await read_result(runs, info), await runs.events(run, upto=info.seq)
    fork = next(reversed(await in_slices(forks_in, events)), None)
    comparison = await compare_with_source(runs, fork, result, events) if fork else None
    return await asyncio.to_thread(_run_page, info, result, events, fork, comparison)


def _run_page(
    info: RunInfo,
    result: Result,
    events: Sequence[Event],
    fork: Fork | None,
    comparison: Comparison | None,
) -> str:
    setup = latest_setup(events)
    arms, survey = arm_tables(events), list(survey_tables(events))
    outcome = {
        name: value
        for name, value in result.outcome.items()
        if not (survey or (arms and name.startswith(f"{BY_ARM}.")))
    }
    groups = [[comparison.source], [result]] if comparison else [[result]]
    names = SIDES if comparison else ["all"]
    facts = {"Run": info.run, "Study": info.study, "Condition": info.condition}
    facts |= {"Seed": str(info.seed), "Started": info.started_at}
    facts |= {"Folkmoot": getattr(events[0], "version", VERSION), "Trace": info.trace_id}
    cautions = [result.detail, *describe_adjustments([result.usage]), *_series_cautions(groups)]
    with styled():
        return _page(
            setup.scenario,
            [result],
            study=False,
            lead=f"The {info.kind} {info.run} {standing(result)}.",
            fork=fork,
            comparison=comparison,
            surveys=[("", survey)],
            cautions=list(filter(None, cautions)),
            runs=[Table("Counts", COUNTS, [[f"{result.counts[name]:,}" for name in COUNTS]])],
            outcomes=[outcome_table([{} if comparison else outcome], ["value"]), *arms],
            polls=list(series_plots(groups, names, "polls")),
            offers=list(series_plots(groups, names, "offers")),
            networks=_networks([("Ties" if info.kind == "society" else "Turn taking", events)]),
            news=[("", news_table(events))],
            samples=[transcript("", events, _RUN_LINES)],
            costs=[],
            facts={name: value for name, value in facts.items() if value},
        )


async def _sample_logs(
    runs: RunStore, analysis: Analysis, names: Sequence[str]
) -> AsyncIterator[tuple[str, list[Event]]]:
    """Take each condition's first run, never a chosen one. One that was removed is passed over."""
    for name, group in list(zip(names, analysis.groups, strict=True))[:_SAMPLES]:
        for result in [result for result in group if result.ended][:_SAMPLES]:
            try:
                await runs.meta(result.run)
            except UnknownRunError:
                continue
            title = f"{name}, seed {result.seed}" if analysis.paths else f"Seed {result.seed}"
            yield title, await runs.events(result.run)
            break


def _networks(logs: Logs) -> list[Plot]:
    return [plot for title, events in logs if (plot := network_plot(events, title))]


def _usage_table(key: str, rows: Sequence[Json]) -> Table:
    cells = [
        (
            row[key] or "(none)",
            *(f"{row[name]:,}" for name in ("calls", "input_tokens", "output_tokens")),
            f"{row['cost']:,.4f}" if row["cost"] else "-",
        )
        for row in rows
    ]
    return Table(f"By {key}", (key, "calls", "tokens in", "tokens out", "cost"), cells)


def _costs(results: Sequence[Result]) -> Iterator[Table]:
    total = summed([result.usage for result in results])
    for key in ("purpose", "agent"):
        rows = grouped([row for r in results for row in r.spending.get(key, ())], key)[:_SPENDERS]
        rest = remainder(total, rows)
        if rest["calls"] > 0:
            rows.append(rest | {key: "(the others)"})
        yield _usage_table(key, [*rows, total | {key: "(in all)"}])


def _page(scenario: Json, results: Sequence[Result], **parts: Any) -> str:
    text = json.dumps(scenario, ensure_ascii=False, indent=2)
    if len(text) > _SCENARIO_CHARACTERS:
        whole = "study.json" if parts["study"] else "The run's first event"
        text = f"{text[:_SCENARIO_CHARACTERS]}\n… {whole} has the rest."
    models = sorted({model for result in results for model in result.usage.get("models", ())})
    parts["facts"] |= {"Models": ", ".join(models) or "none was called"}
    parts["costs"] += _costs(results)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("folkmoot.studies"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html").render(
        name=scenario.get("name", "untitled"),
        description=scenario.get("description", ""),
        scenario=text,
        **_OPTIONAL_PARTS | parts,
    )
    return plain(page)
