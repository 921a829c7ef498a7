"""The plots of a report: outcomes, and values over rounds or turns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from folkmoot.studies import intervals
from folkmoot.studies.analysis import Measure
from folkmoot.studies.drawing import COLOURS, GREY, Plot, canvas, finish, labels, legend, tick_label
from folkmoot.studies.intervals import Interval
from folkmoot.studies.outcome_names import is_score, spread_over_questions
from folkmoot.studies.results import Result

MAX_ROWS = 30

_DOTS = 200
_PLOTS = 12
_MARKED = 30
_BINS = 10

Source = Literal["polls", "offers"]
Series = dict[int, list[float]]
"""The runs' values at each round or turn."""
Lines = dict[str, Series]
"""A plot's lines by name. Where a plot has one value and so one line, the name is empty."""


def outcome_plot(measure: Measure, names: Sequence[str]) -> Plot:
    """Plot a row for each condition: its mean and interval, above a dot for each run's number."""
    estimates, colour = measure.estimates[:MAX_ROWS], COLOURS[0]
    sheet, axes = canvas(measure.name, 0.8 + 0.36 * len(estimates))
    for row, interval in enumerate(estimates):
        if not measure.is_share:
            values = list(measure.values[row].values())[:_DOTS]
            heights = [row + 0.2 + 0.04 * (n % 5) for n in range(len(values))]
            axes.plot(values, heights, ".", color=GREY, markersize=4)
        _draw_interval(axes, row, interval, colour, 2)
        if interval.value is not None:
            fill = "white" if interval.low is None else colour
            axes.plot([interval.value], [row], "o", color=colour, markerfacecolor=fill)
    rows = zip(labels(names, 36), estimates, strict=False)
    _label_rows(axes, [f"{name}  (n={estimate.n:,})" for name, estimate in rows])
    if measure.unit == "share":
        axes.set_xlim(-0.03, 1.03)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    elif measure.unit == "points":
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=" points"))
    return finish(sheet, measure.name)


def _draw_interval(axes: Axes, row: int, interval: Interval, colour: str, width: float) -> None:
    if interval.low is not None and interval.high is not None:
        axes.plot([interval.low, interval.high], [row, row], color=colour, linewidth=width)


def _label_rows(axes: Axes, texts: Sequence[str]) -> None:
    axes.set_yticks(range(len(texts)), texts)
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(tick_label)
    axes.grid(axis="x")


def _bar_plot(title: str, bars: Sequence[tuple[str, Interval]]) -> Plot:
    if len(bars) > MAX_ROWS:
        title += f": the {MAX_ROWS} largest of {len(bars):,}"
        bars = sorted(bars, key=lambda bar: -(bar[1].value or 0))[:MAX_ROWS]
    sheet, axes = canvas(title, 0.8 + 0.28 * len(bars))
    axes.barh(range(len(bars)), [bar.value or 0 for _, bar in bars], 0.6, color=COLOURS[0])
    for row, (_, bar) in enumerate(bars):
        _draw_interval(axes, row, bar, "#222222", 1.2)
    _label_rows(axes, labels([name for name, _ in bars], 28))
    if all(float(bar.value or 0).is_integer() for _, bar in bars):
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return finish(sheet, title)


def series_caution(groups: Sequence[Sequence[Result]], what: Source) -> str | None:
    """Say so if `series_plots` leaves something out."""
    results = (result for group in groups for result in group)
    count = len({point[0] for result in results for point in getattr(result, what)})
    if count > _PLOTS or (count and len(groups) > len(COLOURS)):
        return f"The plots of {what} show at most {_PLOTS} values and {len(COLOURS)} conditions."
    return None


def series_plots(
    groups: Sequence[Sequence[Result]], names: Sequence[str], what: Source
) -> Iterator[Plot]:
    """Plot the mean over each condition's runs. Several lines get a plot for each condition."""
    found = _gather_lines(groups, what)
    unit = "round" if what == "polls" else "turn"
    speakers = _line_names(lines for conditions in found.values() for lines in conditions.values())
    for plot, conditions in spread_over_questions(list(found.items()), itemgetter(0), _PLOTS):
        order = _line_names(conditions.values())
        if what == "offers" and len(speakers) <= len(COLOURS):
            # A speaker has the same colour in every plot.
            order = speakers
        every = [line for lines in conditions.values() for line in lines.values()]
        by_name = {names[condition]: lines for condition, lines in conditions.items()}
        if order == [""]:
            only_lines = {name: lines[""] for name, lines in by_name.items()}
            yield _line_plot(plot, unit, only_lines, list(names), every)
        elif what == "polls" and len(order) > len(COLOURS) and all(map(is_score, order)):
            yield _score_plot(plot, by_name, names)
        else:
            for condition, lines in islice(conditions.items(), len(COLOURS)):
                title = f"{plot} ({names[condition]})" if len(names) > 1 else plot
                yield _line_plot(title, unit, lines, order, every)


def _gather_lines(groups: Sequence[Sequence[Result]], what: Source) -> dict[str, dict[int, Lines]]:
    """Sort the runs' points by plot, and then by condition."""
    found: dict[str, dict[int, Lines]] = defaultdict(lambda: defaultdict(dict))
    for condition, group in enumerate(groups):
        for result in group:
            for plot, line, step, value in getattr(result, what):
                found[plot][condition].setdefault(line, {}).setdefault(step, []).append(value)
    return found


def _line_names(plots: Iterable[Lines]) -> list[str]:
    return list(dict.fromkeys(name for lines in plots for name in lines))


def _score_plot(poll: str, conditions: dict[str, Lines], order: Sequence[str]) -> Plot:
    """Plot how a poll's last scores are spread, as the share of answers in each range."""
    scores = [int(score) for lines in conditions.values() for score in lines]
    lowest, count = min(scores), max(scores) - min(scores) + 1
    width = max(1, round(count / _BINS))
    edges = [lowest - 0.5 + width * n for n in range(count // width)] + [lowest + count - 0.5]
    title = f"{poll}: the scores when last asked"
    sheet, axes = canvas(title, 2.7)
    shown, handles = [name for name in order if name in conditions][: len(COLOURS)], []
    for name, colour in zip(shown, COLOURS, strict=False):
        lines = conditions[name]
        last = max(step for line in lines.values() for step in line)
        counts = [sum(line.get(last, ())) for line in lines.values()]
        heights, _ = np.histogram(list(map(int, lines)), edges, weights=counts)
        handles.append(axes.stairs(heights / (sum(counts) or 1), edges, color=colour, lw=1.5))
    axes.set(xlabel="score", ylabel="share of answers")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    if shown != ["all"]:
        legend(sheet, handles, shown)
    return finish(sheet, title)


def _line_plot(
    title: str, unit: str, lines: Lines, order: list[str], every: Sequence[Series]
) -> Plot:
    """Plot `lines`. `order` fixes their colours and `every` the axes, so that plots compare."""
    steps = sorted({step for line in every for step in line})
    if len(steps) == 1 and unit == "round":
        return _bar_plot(title, [(n, intervals.mean(line[steps[0]])) for n, line in lines.items()])
    sheet, axes = canvas(title, 2.7)
    if len(order) > len(COLOURS):
        # Only the heaviest lines get a colour.
        order = sorted(lines, key=lambda name: -sum(map(sum, lines[name].values())))[: len(COLOURS)]
    samples = [values for line in every for values in line.values()]
    handles = _draw_lines(axes, lines, order, repeated=any(len(values) > 1 for values in samples))
    _scale_axes(axes, unit, steps, [value for values in samples for value in values])
    if list(handles) != ["all"]:
        legend(sheet, list(handles.values()), list(handles))
    return finish(sheet, title)


def _draw_lines(axes: Axes, lines: Lines, order: list[str], *, repeated: bool) -> dict[str, Line2D]:
    """Draw the lines that are in `order` in colour, over the others in grey. Return the former."""
    means = {
        name: {step: intervals.mean(line[step]) for step in sorted(line)}
        for name, line in lines.items()
    }
    for name, line in means.items():
        if name not in order:
            axes.plot(list(line), [mean.value or 0 for mean in line.values()], color=GREY, lw=0.7)
    shown, handles = [name for name in order if name in lines], {}
    for position, name in enumerate(shown):
        # Side by side, so that one line's intervals do not hide another's.
        has_intervals = any(mean.low is not None for mean in means[name].values())
        shift = (position - (len(shown) - 1) / 2) * 0.04 if has_intervals else 0
        points = {step + shift: mean for step, mean in means[name].items()}
        handles[name] = _draw_line(axes, points, COLOURS[order.index(name)], repeated=repeated)
    return handles


def _scale_axes(axes: Axes, unit: str, steps: Sequence[int], values: Sequence[float]) -> None:
    """Make room for all the steps and values, and in a plot by round, for zero."""
    low, high = min(values), max(values)
    if unit == "round":
        low = min(low, 0)
    margin = (high - low) * 0.12 or abs(high) * 0.1 or 1
    axes.set(
        xlabel=unit, xlim=(steps[0] - 0.3, steps[-1] + 0.3), ylim=(low - margin, high + margin)
    )
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    whole = all(float(value).is_integer() for value in values) and high - low > 1
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(tick_label)
    axes.grid(axis="y")


def _draw_line(axes: Axes, means: dict[float, Interval], colour: str, *, repeated: bool) -> Line2D:
    """Draw means with their intervals. If runs were `repeated`, a mean without one is hollow."""
    marker = "o" if len(means) <= _MARKED else ""
    centres = {x: mean.value or 0 for x, mean in means.items()}
    (line,) = axes.plot(list(centres), list(centres.values()), color=colour, marker=marker, ms=4)
    if repeated and marker:
        bare = [x for x, mean in means.items() if mean.low is None]
        axes.plot(bare, [centres[x] for x in bare], "o", color=colour, mfc="white", ms=4)
    if bounded := [(x, mean.low, mean.high) for x, mean in means.items() if mean.low != mean.high]:
        where, lows, highs = zip(*bounded, strict=True)
        axes.vlines(where, lows, highs, color=colour, alpha=0.45)
    return line
