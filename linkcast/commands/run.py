from enum import StrEnum
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


class Role(StrEnum):
    INGEST = "ingest"
    SCHEDULER = "scheduler"
    API = "api"


def command(
    role: Annotated[
        list[Role] | None, typer.Option(help="Repeat it for several. [default: all]")
    ] = None,
    config: Config = None,
) -> None:
    """Run the daemon."""
    from linkcast import logs
    from linkcast.daemon import Daemon

    settings = prepare(config)
    logs.configure()
    raise typer.Exit(Daemon(settings, {str(chosen) for chosen in role or Role}).run())
