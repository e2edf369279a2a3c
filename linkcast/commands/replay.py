from pathlib import Path
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    recording: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    out: Annotated[Path, typer.Option(file_okay=False, help="A folder for the results.")],
    config: Config = None,
    expect: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="Exit with 1 unless it meets this TOML file."
        ),
    ] = None,
    use_database: Annotated[
        bool, typer.Option(help="Fill the configured database, which must be empty, and keep it.")
    ] = False,
) -> None:
    """Run the whole pipeline over a recording, on the recording's clock."""
    from ingest.recording import Recording
    from linkcast.expectations import Expectations
    from linkcast.offline import replay_store, replay_to_folder
    from linkcast.scorecard import overall_scores, print_scorecard, read_stream

    settings, messages = prepare(config), Recording(recording)
    count, expected = messages.count(), expect and Expectations.load(expect)
    with replay_store(settings, use_database) as store:
        tally = replay_to_folder(store, settings, messages, count, out)
        print_scorecard(store, tally, out)
    if expected:
        differences = list(expected.differences(read_stream(out, "alerts"), overall_scores(out)))
        print(f"Against {expect}:", *(differences or ["as expected"]), sep="\n  ")
        raise typer.Exit(1 if differences else 0)
