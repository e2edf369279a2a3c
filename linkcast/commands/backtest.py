from pathlib import Path
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    since: Annotated[
        str | None, typer.Option("--from", help="The first origin. [default: 7 days before --to]")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--to", help="A time, or -2d. [default: the end of the history]")
    ] = None,
    origins: Annotated[int, typer.Option(min=1, max=1000, help="How many forecasts.")] = 33,
    trainings: Annotated[int, typer.Option(min=1, help="How many models, evenly spaced.")] = 1,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The HTML report.")] = Path(
        "backtest.html"
    ),
    config: Config = None,
) -> None:
    """Score forecasts on the stored history, beside simple rules."""
    import time

    from linkcast import backtest, backtest_report
    from linkcast.connect import connect
    from linkcast.terminal import print_table
    from linkcast.text import parse_time

    settings, now = prepare(config), time.time()
    start, end = (parse_time(text, now) if text else None for text in (since, until))
    out.parent.mkdir(parents=True, exist_ok=True)
    with connect(settings) as store:
        history, first = backtest.stored_history(store, settings, start, end)
    result = backtest.run(history, settings, first, origins, trainings)
    for table in backtest_report.tables(result):
        print_table(*table)
    backtest_report.write(out, result)
    print(f"The report is in {out}.")
