from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    config: Config = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Also say which format this topic holds.")
    ] = None,
) -> None:
    """Test the settings, Postgres and Kafka, and sample each source. Exits with 1 on a failure."""
    from linkcast import checks
    from linkcast.terminal import printable

    failed = False
    for verdict, subject, text in checks.run(prepare(config), topic or ()):
        print(printable(f"{verdict:<4}  {subject}: {text}"))
        failed |= verdict == "FAIL"
    raise typer.Exit(int(failed))
