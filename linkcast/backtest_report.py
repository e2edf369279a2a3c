"""A backtest's tables and plots."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np
from plotly.graph_objects import Figure, Scatter

from forecaster.comparison import OURS, Comparison
from linkcast.backtest import Result
from linkcast.console.page import Table, write_page
from linkcast.text import rfc3339
from netmodel.rates import bit_rate
from netmodel.settings import HOUR, format_duration

_MOVED_LINKS = 3  # shown for each outage
_COLOURS = {
    OURS: "#0072b2",
    "baseline": "#e69f00",
    "last week": "#009e73",
    "persistence": "#cc79a7",
}


def tables(result: Result) -> Iterator[Table]:
    trials = result.comparison.trials
    first, last = trials[0].forecast, trials[-1].forecast
    title = (
        f"{len(trials)} forecasts of {format_duration(len(first.point) * first.step)}, "
        f"from {rfc3339(first.start)} to {rfc3339(last.start)}"
    )
    header = "Method", "Points", "p90 APE", "p90 under", "p90 over", "Too low", "Under q0.9"
    yield Table(title, header, list(_score_rows(result.comparison)))
    if result.outages:
        names = "Out from", "For", "Links", "p90 APE", "Moved to", "Before", "Predicted", "Actual"
        yield Table("Outages and drains", names, list(_outage_rows(result)))


def write(out: Path, result: Result) -> None:
    comparison, first = result.comparison, result.comparison.trials[0].forecast
    leads = (np.arange(1, len(first.point) + 1) * first.step / HOUR).tolist()
    origins = [rfc3339(trial.forecast.start) for trial in comparison.trials]
    by_link = zip(first.keys, *(comparison.p90_ape(m, 2) for m in comparison.errors), strict=True)
    worst_first = sorted(by_link, key=lambda row: -(row[1] or 0))
    parts = [
        *tables(result),
        _errors(comparison, 1, leads, "p90 APE by lead time", "hours ahead"),
        _errors(comparison, 0, origins, "p90 APE by origin", "UTC"),
        _busiest_link(comparison),
        Table(
            "p90 APE by link",
            ["Link", *comparison.errors],
            [[link, *map(_percent, errors)] for link, *errors in worst_first],
        ),
    ]
    note = (
        "Each forecast uses only the history before its origin, and all methods are scored on "
        "the same points. The baseline is what answers before a model has been trained."
    )
    write_page(out, "linkcast backtest", parts, note)


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def _score_rows(comparison: Comparison) -> Iterator[list[str]]:
    for method in comparison.errors:
        if s := comparison.scores(method):
            figures = s.p90_ape, s.p90_under, s.p90_over, s.under_share, s.coverage
            yield [method, f"{s.points:,}", *map(_percent, figures)]


def _outage_rows(result: Result) -> Iterator[list[str]]:
    for outage in result.outages:
        lasted, links = format_duration(outage.end - outage.start), ", ".join(outage.links)
        head = [rfc3339(outage.start), lasted, links, _percent(outage.p90_ape)]
        gained = sorted(outage.moved, key=lambda moved: moved.before_bps - moved.actual_bps)
        cells = [
            [m.link, *map(bit_rate, (m.before_bps, m.predicted_bps, m.actual_bps))]
            for m in gained[:_MOVED_LINKS]
        ]
        for place, row in enumerate(cells or [["nothing moved", "", "", ""]]):
            yield ([""] * len(head) if place else head) + row


def _errors(comparison: Comparison, axis: int, x: object, title: str, unit: str) -> Figure:
    lines = [
        Scatter(x=x, y=comparison.p90_ape(method, axis), name=method, line_color=_COLOURS[method])
        for method in comparison.errors
    ]
    y_axis = {"tickformat": ".0%", "rangemode": "tozero"}
    return Figure(lines).update_layout(title=title, xaxis_title=unit, yaxis=y_axis)


def _busiest_link(comparison: Comparison) -> Figure:
    """Each forecast is drawn until the next one begins."""
    trials = comparison.trials
    column = int(np.nansum([trial.actual for trial in trials], (0, 1)).argmax())
    ends = [*(trial.forecast.start for trial in trials[1:]), np.inf]
    rows = []
    for trial, end in zip(trials, ends, strict=True):
        forecast = trial.forecast
        times = forecast.start + forecast.step * np.arange(len(forecast.point))
        layers = trial.actual, forecast.point, forecast.quantile(0.9)
        drawn = np.column_stack([times, *(layer[:, column] for layer in layers)])[times < end]
        rows += [drawn, np.array([drawn[-1, 0], np.nan, np.nan, np.nan])]
    times, *series = np.vstack(rows).T
    names = {"actual": "#555555", "forecast": _COLOURS[OURS], "0.9 quantile": "#56b4e9"}
    lines = [
        Scatter(x=list(map(rfc3339, times)), y=values, name=name, line={"color": c, "width": 1.2})
        for (name, c), values in zip(names.items(), series, strict=True)
    ]
    title = f"The busiest link, {escape(trials[0].forecast.keys[column])}"
    y_axis = {"tickformat": "~s", "ticksuffix": "bit/s", "rangemode": "tozero"}
    return Figure(lines).update_layout(title=title, yaxis=y_axis)
