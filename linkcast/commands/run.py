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
    from linkcast import daemon, logs
    from linkcast.cli import FAILED

    settings = prepare(config)
    logs.configure()
    if not daemon.run(settings, [str(chosen) for chosen in role or Role]):
        raise typer.Exit(FAILED)
